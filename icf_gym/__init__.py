"""The Gymnasium environment for interactive recommendation. Importing it registers the ids."""

import lazy_loader

from icf_gym.registration import register_environments

__version__ = "0.3.0"

# The names in __init__.pyi are loaded on first use, so that importing costs little beyond Gymnasium.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
_NEED_EXTRAS = {"SB3VecEnv", "collect"}
_MODULES = {"data", "envs", "evaluation", "models", "toolkit", "wrappers"}
__all__ = sorted(set(_names) - _NEED_EXTRAS - _MODULES)

register_environments()
