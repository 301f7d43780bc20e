"""The environment as text, for language models."""
