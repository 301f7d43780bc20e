"""Wrappers for single and vector environments."""
