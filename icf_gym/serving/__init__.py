"""Live recommendations from a fitted agent."""
