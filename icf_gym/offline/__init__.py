"""Logged episodes for offline RL, as Minari data sets."""
