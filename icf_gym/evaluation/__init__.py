"""Running agents through the environments, and making sense of what they did."""
