"""A batch of episodes in progress, on the real environment: natively, or one environment at a time.

What was shown, and truly answered, is read from the innermost environment when an episode ends. What was
paid, and when it ended, is the outermost wrapper's word.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from icf_gym.agent.turn import EnvNeeds, Turn
from icf_gym.data.features import FeatureColumns, columns_of
from icf_gym.data.ratings import Ratings
from icf_gym.data.scale import Feedback
from icf_gym.envs.base import checked_actions
from icf_gym.envs.maker import EnvMaker, class_of, has_vector_form
from icf_gym.envs.past import past_ratings
from icf_gym.envs.variants.warm_start import WARM_KEYS
from icf_gym.errors import InputError
from icf_gym.results.records import Trace
from icf_gym.wrappers.belief_features import BeliefFeatures

_MOST_STEPS_EACH = 100  # how many of a wrapper's steps may pass for each of the environment's


class Batch(Turn):
    def __init__(self, maker: EnvMaker, n_users: int, needs: EnvNeeds) -> None:
        self.n_users, self._keeps_observations = n_users, needs.observations
        self._rules, self._scale = maker.scenario.rules, maker.scenario.ratings.scale
        self._shape = n_users, self._rules.slate_size
        self._scenario, self._is_stock = maker.scenario, maker.is_stock

    def start(self, users: np.ndarray, seeds: Sequence[int]) -> None:
        """Begin an episode with each user. The seeds are for whatever is random in the wrappers."""
        self.playing, self.is_over = np.ones(self.n_users, bool), False
        self.trace = Trace.blank(self.n_users, self._rules.horizon, self._rules.slate_size)
        self.truncated = np.zeros(self.n_users, bool)
        self._n_steps = 0

    @property
    def observations(self) -> Any:
        if not self._keeps_observations:
            raise InputError(
                "This agent reads turn.observations, which are kept only on request. "
                "Set env_needs = icf_gym.EnvNeeds(observations=True) on its class."
            )
        return self._stacked_observations()

    def revealed(self) -> tuple[np.ndarray, Feedback] | None:
        if not self._rules.n_revealed:
            return None
        items, rating, rated = map(self._from_info, WARM_KEYS)
        return items, self._scale.feedback(rating, rated)

    def is_answered(self) -> bool:
        return not self._rules.one_list or self._n_steps <= self._rules.questions

    def past(self) -> Ratings | None:
        if self._scenario.timeline is None:
            return None
        return past_ratings(list(self._from_info("past")), self._scenario.ratings)

    @abstractmethod
    def rewards_of(self, user: int) -> np.ndarray:
        """What each step of a finished episode paid."""

    @abstractmethod
    def _stacked_observations(self) -> Any: ...

    @abstractmethod
    def _from_info(self, key: str) -> np.ndarray: ...

    @abstractmethod
    def step(self, actions: Any) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def _finish(self, users: np.ndarray, core: Any, envs: np.ndarray) -> None:
        """Record these users' episodes, which were played in those environments of `core`."""
        for name, values in core.episodes.shown(envs)._asdict().items():
            getattr(self.trace, name)[users] = values
        self.playing[users] = False
        self.is_over = not self.playing.any()

    def _as_actions(self, slates: np.ndarray) -> np.ndarray:
        return slates[:, 0] if slates.shape == (self.n_users, 1) == self._shape else slates


def batch_of(maker: EnvMaker, needs: EnvNeeds, n_users: int) -> Batch:
    if needs.observation:
        maker = maker.with_keywords(observation=needs.observation)
    only_observe = all(
        has_vector_form(own) and issubclass(class_of(own), BeliefFeatures) for own in needs.wrappers
    )
    if needs.one_at_a_time or not (maker.is_native and only_observe):
        return SingleEnvs(maker, n_users, needs)
    return NativeEnvs(maker.under(needs.wrappers), n_users, needs)


class NativeEnvs(Batch):
    def __init__(self, maker: EnvMaker, n_users: int, needs: EnvNeeds) -> None:
        super().__init__(maker, n_users, needs)
        is_unread = maker.is_stock and (not needs.observations or needs.wrappers)
        cheapest = {"observation": "history", "copy": False} if is_unread else {}
        self._env: Any = maker.make_vec(n_users, **cheapest)

    def start(self, users: np.ndarray, seeds: Sequence[int]) -> None:
        super().start(users, seeds)
        seed = None if self._is_stock else seeds[0]
        self._observations, self._info = self._env.reset(seed=seed, options={"users": users})
        self._rewards: list[np.ndarray] = []
        self._has_leavers = False

    @property
    def allowed(self) -> np.ndarray:
        return _as_flags(self._info["action_mask"]).copy()

    @property
    def user_features(self) -> FeatureColumns:
        marked = self._info.get("user_features", {})
        return {name: column for name, column in marked.items() if f"_{name}" in marked}

    def _stacked_observations(self) -> Any:
        return self._observations

    def answers(self) -> tuple[np.ndarray, Feedback]:
        items, rating, rated = (self._info[key].reshape(self._shape) for key in ("item", "rating", "rated"))
        if self._stepped is not None:
            items, rated = items.clip(0), rated & self._stepped[:, None]
        if items.size == 1:  # numbers are several times faster than arrays of one
            feedback = self._scale.feedback(rating.item(), rated.item())
            return items, Feedback(*[np.array(part, ndmin=2) for part in feedback])
        return items, self._scale.feedback(rating, rated)

    def step(self, actions: Any) -> None:
        self._n_steps += 1
        actions = self._as_actions(actions)
        if not self._is_stock:
            episodes = self._env.unwrapped.episodes
            slates = checked_actions(actions, self._env.action_space.shape or (), episodes.n_items)
            episodes.offered[:] = np.take_along_axis(self.allowed, slates.reshape(self._shape), axis=1)
        self._observations, rewards, terminated, truncated, self._info = self._env.step(actions)
        self._stepped = self.playing.copy() if self._has_leavers else None
        self._rewards.append(rewards)
        ended = (terminated | truncated) & self.playing
        if np.count_nonzero(ended):
            users, n_steps = np.flatnonzero(ended), self._n_steps
            self.trace.reward[users, :n_steps] = np.array(self._rewards).T[users]
            self.trace.played[users, :n_steps] = 1
            self.truncated[users] = ~terminated[users]
            self._finish(users, self._env.unwrapped, users)
            self._has_leavers = True

    def close(self) -> None:
        self._env.close()

    def rewards_of(self, user: int) -> np.ndarray:
        return self.trace.reward[user, self.trace.played[user] > 0]

    def _from_info(self, key: str) -> np.ndarray:
        return self._info[key]


class SingleEnvs(Batch):
    """Unlike `SyncVectorEnv`, it leaves an environment alone once its episode has ended."""

    def __init__(self, maker: EnvMaker, n_users: int, needs: EnvNeeds) -> None:
        super().__init__(maker, n_users, needs)
        self._tasks: list[Any] = [
            _TaskSide(maker.make()) if needs.wrappers else maker.make() for _ in range(n_users)
        ]
        self._envs = [EnvMaker.wrapped(env, needs.wrappers) for env in self._tasks]
        self.cores: list[Any] = [env.unwrapped for env in self._envs]
        self._has_own_wrappers = bool(needs.wrappers)
        self._picks_items = self._envs[0].action_space == self.cores[0].action_space
        if self.cores[0].scenario.rules != self._rules:
            raise _changes_the_task()
        if not needs.observations and not self._picks_items:
            raise InputError(
                f"An Agent picks items, but a wrapper has made the actions {self._envs[0].action_space}. "
                "To rule items out, change info['action_mask']."
            )

    def start(self, users: np.ndarray, seeds: Sequence[int]) -> None:
        super().start(users, seeds)
        self._users, self._observations, self._infos = users, [], []
        for env, seed, user in zip(self._envs, seeds, users.tolist(), strict=True):
            observation, info = env.reset(seed=seed, options={"user": user})
            self._observations.append(observation)
            self._infos.append(info)
        self._left = list(range(self.n_users))
        self._clocks = [core.episodes.steps.data for core in self.cores]
        self._ledgers: list[tuple[list[int], list[float]]] = [([], []) for _ in self._left]

    @property
    def allowed(self) -> np.ndarray:
        masks = np.concatenate(_entries(self._infos, "action_mask"))
        return _as_flags(masks.reshape(self.n_users, -1))

    @property
    def user_features(self) -> FeatureColumns:
        return columns_of([info.get("user_features", {}) for info in self._infos])

    def _stacked_observations(self) -> Any:
        space = self._envs[0].observation_space
        stacked: Any = create_empty_array(space, self.n_users)
        return concatenate(space, self._observations, stacked)

    def infos(self) -> list[dict[str, Any]]:
        return self._infos

    def alone(self) -> tuple[Any, dict[str, Any]]:
        info = self._infos[0]
        if not self._is_stock and "action_mask" in info:  # it is held to this mask, so it may not change it
            info = info | {"action_mask": np.array(info["action_mask"])}
        return self._observations[0], info

    def answers(self) -> tuple[np.ndarray, Feedback]:
        items, rating, rated = (np.zeros(self._shape, kind) for kind in (np.intp, float, bool))
        infos = [self._infos[user] for user in self._stepped]
        for key, values in {"item": items, "rating": rating, "rated": rated}.items():
            values[self._stepped] = np.array(_entries(infos, key)).reshape(len(infos), -1)
        return items.clip(0), self._scale.feedback(rating, rated)

    def step(self, actions: Any) -> None:
        if isinstance(actions, np.ndarray):
            shape = self._shape if self._rules.slate_size > 1 else (self.n_users,)
            actions = checked_actions(self._as_actions(actions), shape, self.cores[0].episodes.n_items)
            actions = actions.tolist() if len(shape) == 1 else actions
        self._n_steps += 1
        self._stepped, self._left = self._left, []
        observations, infos = self._observations, self._infos
        most_steps = _MOST_STEPS_EACH * self._rules.horizon
        is_held_to_mask = self._picks_items and not self._is_stock
        for user in self._stepped:
            offered = self._offered(user, actions[user]) if is_held_to_mask else None
            if offered is not None:
                self.cores[user].episodes.offered[0] = offered
            observation, reward, terminated, truncated, infos[user] = self._envs[user].step(actions[user])
            if offered is not None:
                self.cores[user].episodes.offered[0] = True
            if self._keeps_observations:  # letting one go frees its memory, still in cache, for the next
                observations[user] = observation
            if self._has_own_wrappers:
                reward = self._tasks[user].paid(terminated or truncated)
            steps, rewards = self._ledgers[user]
            steps.append(self._clocks[user][0])
            rewards.append(reward)
            if terminated or truncated:
                self.truncated[user] = not terminated
                self._settle(user)
            elif len(steps) < most_steps:
                self._left.append(user)
            else:
                raise InputError("A wrapper keeps the episode from ending. Pass on terminated and truncated.")

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def rewards_of(self, user: int) -> np.ndarray:
        return np.array(self._ledgers[user][1], float)

    def _from_info(self, key: str) -> np.ndarray:
        return np.array(_entries(self._infos, key))

    def _offered(self, user: int, action: Any) -> Any:
        """Which places of the slate the task's wrappers allow, or None if all of them."""
        info = self._tasks[user].info if self._has_own_wrappers else self._infos[user]
        mask = info.get("action_mask")
        if mask is None or (type(action) is int and 0 <= action < len(mask) and mask[action]):
            return None  # the usual case, kept quick
        items = checked_actions(action, self.cores[0].action_space.shape, len(mask))
        return np.asarray(mask)[items] != 0

    def _settle(self, user: int) -> None:
        core, (steps, rewards) = self.cores[user], self._ledgers[user]
        if core.present_users()[0] != self._users[user] or steps != sorted(steps):
            raise InputError(
                "A wrapper has changed the user. It must pass reset's options on, and not reset within step."
            )
        at, horizon = np.maximum(steps, 1) - 1, self._rules.horizon
        self.trace.reward[user] = np.bincount(at, np.array(rewards, float), horizon)
        self.trace.played[user] = np.bincount(at, minlength=horizon)
        self._finish(np.array([user]), core, np.zeros(1, np.intp))


def _as_flags(masks: np.ndarray) -> np.ndarray:
    return masks.view(bool) if masks.itemsize == 1 else masks != 0


def _entries(infos: list[dict[str, Any]], key: str) -> list[Any]:
    try:
        return [info[key] for info in infos]
    except KeyError:
        raise InputError(
            f"A wrapper has dropped info[{key!r}], which agents need. Pass on every entry of info."
        ) from None


class _TaskSide(gym.Wrapper):
    """Sits between the task's wrappers and a policy's own, which have no say in the score."""

    def reset(self, **keywords: Any) -> Any:
        observation, self.info = super().reset(**keywords)
        return observation, dict(self.info)

    def step(self, action: Any) -> Any:
        observation, *self._outcome, self.info = super().step(action)
        return observation, *self._outcome, dict(self.info)

    def paid(self, has_ended: bool) -> float:
        reward, terminated, truncated = self._outcome
        if has_ended != (terminated or truncated):
            raise _changes_the_task()
        return float(reward)


def _changes_the_task() -> InputError:
    return InputError("A policy's own wrappers may change only observations. Give the others to compare.")
