"""The pieces of `auto`. Each wraps an agent with scores, and gives it one more skill."""
