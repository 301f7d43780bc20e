"""Agents that learn by reinforcement, on Stable-Baselines3. They need the `rl` extra."""

from icf_gym.toolkit import needs_extra

with needs_extra("rl"):
    from icf_agents.rl.dqn import DQN
    from icf_agents.rl.nicf import NICF
    from icf_agents.rl.ppo import PPO

__all__ = ["DQN", "NICF", "PPO"]
