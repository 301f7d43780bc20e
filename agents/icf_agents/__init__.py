"""The agents that ship with icf-gym, listed in __init__.pyi. `icf_gym.make_agent` finds each by its name."""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted(set(_names) - {"DQN", "NICF", "PPO"})  # those need the rl extra
