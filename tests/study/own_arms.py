"""A researcher's own agents, as the stored studies name them. Neither declares a version."""

import numpy as np

import icf_gym


class Bold(icf_gym.BeliefAgent):
    """Its model is not among its settings."""

    def __init__(self, boldness=0.5):
        super().__init__()
        self.boldness = boldness

    def optimism(self):
        return self.boldness


class Weighted(icf_gym.Agent):
    def __init__(self, weights):
        self.weights = weights

    def act(self, allowed):
        return self.best(np.resize(self.weights, allowed.shape[1]), allowed)
