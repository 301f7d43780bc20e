"""Wrappers: taste drift, belief features as observation, and the Stable-Baselines3 adapter."""
