"""Ways to score on a column of the scorecard without its skill. None of them should beat its control."""

import numpy as np

import icf_gym


class FixedList(icf_gym.Agent):
    """The items that users like the test users liked most, whatever anyone answers."""

    def fit(self, task):
        super().fit(task)
        ratings = task.ratings
        self.likes = ratings.of_users(np.flatnonzero(ratings.user_counts >= task.min_ratings)).item_likes

    def act(self, allowed):
        return self.best(self.likes, allowed)


class LuckyList(FixedList):
    """The same, in a shaken order, whose first items may happen to suit the task."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, task):
        super().fit(task)
        self.likes = self.likes * np.random.default_rng(self.seed).uniform(0.3, 1, task.n_items)


class IgnoringTheMask(FixedList):
    """Goes down its list as if there were no mask, and so asks about what it should recommend."""

    def reset(self, n_users, rng):
        self.left = np.ones((n_users, len(self.likes)), bool)

    def act(self, allowed):
        slates = super().act(self.left)
        np.put_along_axis(self.left, slates, False, axis=1)
        return slates


class LowestIndex(icf_gym.Agent):
    def act(self, allowed):
        return self.best(-np.arange(allowed.shape[1]), allowed)


class NewByIndex(FixedList):
    """Every third step it shows the item with no past whose index is lowest: the next to come out."""

    def fit(self, task):
        super().fit(task)
        self.newness = task.new_items * np.arange(task.n_items, 0, -1)

    def reset(self, n_users, rng):
        self.n_steps = 0

    def act(self, allowed):
        self.n_steps += 1
        return self.best(self.likes if self.n_steps % 3 else self.newness, allowed)


class NeighboursByIndex(icf_gym.BeliefAgent):
    """Scores a new item like the old ones beside it, by action or else by the number in its id."""

    def __init__(self, by_id=False):
        super().__init__("empirical")
        self.by_id = by_id

    def fit(self, task):
        super().fit(task)
        places = np.arange(task.n_items)
        if self.by_id:
            places = task.items["item"].astype(str).str.extract(r"(\d+)$")[0].astype(int).to_numpy()
        self.new = np.flatnonzero(task.new_items)
        nearness = np.exp(-np.abs(places[:, None] - places[self.new]) / 5) * ~task.new_items[:, None]
        self.weights = (nearness / nearness.sum(axis=0)).astype(np.float32)

    def scores(self):
        scores = self.belief.mean()
        scores[:, self.new] = scores @ self.weights
        return scores


class LikeTheNextId(FixedList):
    """Takes a user to be like the other training user whose id is nearest to `info["user"]`."""

    env_needs = icf_gym.EnvNeeds(observations=True, one_at_a_time=True)

    def fit(self, task):
        super().fit(task)
        self.ids, self.train = task.ratings.user_ids, task.train

    def on_start(self, turn):
        gaps = np.abs(self.ids - turn.alone()[1]["user"])
        nearest = np.where(gaps == 0, np.inf, gaps).argmin()  # a returning user's own past is fair to use
        self.bonus = 1 + (self.train[[nearest]].toarray()[0] > 0) / 2

    def act(self, allowed):
        return self.best(self.likes * self.bonus, allowed)


class LikeTheLastUser(FixedList):
    """Takes a user to be like the one before, in case their order says something."""

    env_needs = icf_gym.EnvNeeds(one_at_a_time=True)
    hits = 0

    def reset(self, n_users, rng):
        self.bonus, self.hits = 1 + self.hits / 2, np.zeros(len(self.likes))

    def update(self, items, feedback):
        self.hits[items[feedback.hit]] = 1

    def act(self, allowed):
        return self.best(self.likes * self.bonus, allowed)


class StartingAfresh(icf_gym.BeliefAgent):
    """Forgets everything halfway, without looking whether anything has changed."""

    def __init__(self):
        super().__init__("empirical")

    def update(self, items, feedback):
        super().update(items, feedback)
        if self.steps_answered() == self.horizon // 2:
            self.belief = self.fitted.belief(len(items))


class Forgetting(icf_gym.BeliefAgent):
    """Moves its belief 1% of the way back to the prior at each step, whatever the answers are."""

    def __init__(self):
        super().__init__("empirical")

    def update(self, items, feedback):
        super().update(items, feedback)
        self.belief.users.mean *= 0.99


class AskingAnything(icf_gym.BeliefAgent):
    """Learns from its questions, which it picks at random or from the items that it thinks least of."""

    def __init__(self, at_random):
        super().__init__("empirical")
        self.at_random = at_random

    def scores(self):
        scores = self.belief.mean()
        if not self.is_asking():
            return scores
        return self.rng.random(scores.shape) if self.at_random else -scores


EVERYWHERE = {
    "fixed list": FixedList(),
    "ignoring the mask": IgnoringTheMask(),
    "lowest index": LowestIndex(),
    "like the next id": LikeTheNextId(),
    "like the last user": LikeTheLastUser(),
}
LEARNING = {"learning a taste": "empirical-bayes"}
BY_INDEX = {"neighbours by action": NeighboursByIndex(), "neighbours by id": NeighboursByIndex(by_id=True)}
BLIND = {"starting afresh": StartingAfresh(), "forgetting": Forgetting()}
CARELESS = {"asking at random": AskingAnything(True), "wasting its questions": AskingAnything(False)}
LUCKY = {f"lucky list {seed}": LuckyList(seed) for seed in range(20)}
BY_TIME = EVERYWHERE | {"trending": "trending", "new by index": NewByIndex()}
ATTEMPTS = {
    "cold-start": EVERYWHERE,
    "drift": EVERYWHERE | LEARNING,
    "handover": EVERYWHERE | LEARNING | BLIND,
    "slates": EVERYWHERE | LEARNING,
    "onboarding": EVERYWHERE | CARELESS,
    "new-items": EVERYWHERE | LEARNING | BY_INDEX,
    "boredom": EVERYWHERE | LEARNING | LUCKY,
    "jester": EVERYWHERE,
    "retail": BY_TIME,
    "timeline": BY_TIME,
}
