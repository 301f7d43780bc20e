"""The wrapper with text in and text out."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Text
from gymnasium.utils import RecordConstructorArgs
from xxhash import xxh32_intdigest

from icf_gym.envs.base import cores_of
from icf_gym.envs.variants.warm_start import WARM_KEYS
from icf_gym.errors import InputError, Remedy
from icf_gym.text.prompts import Answer, Prompts
from icf_gym.text.replies import picks_in

MOST_CANDIDATES = 1000
_LONGEST = 10_000_000


class AnyText(Text):
    """Gymnasium's `Text` needs a list of the characters that may occur. This takes them all."""

    def __init__(self) -> None:
        super().__init__(_LONGEST, min_length=0)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return f"[{self.np_random.integers(1, 10)}]"


class TextInterface(gym.Wrapper, RecordConstructorArgs):
    """Observations are prompts, and actions are replies that name candidates by number or by title.

    A reply that doesn't uses up its step and pays nothing. `info["picks"]` has the numbers that were read
    in it, and `info["listed"]` has the actions behind the numbers of the next prompt.

    Args:
        env: A single environment, usually with `candidates=`.
        wording: Your own text for any parts of `icf_gym.text.prompts.WORDING`.
        user_features: Whether the prompt says what is known of the user, such as their age.
    """

    def __init__(
        self, env: gym.Env, wording: Mapping[str, str] | None = None, user_features: bool = False
    ) -> None:
        if not isinstance(env, gym.Env):
            raise InputError(
                "TextInterface wraps one environment. "
                'Use gym.make_vec(id, n, "sync", wrappers=[TextInterface]).'
            )
        RecordConstructorArgs.__init__(self, wording=wording, user_features=user_features)
        gym.Wrapper.__init__(self, env)
        self._core: Any = cores_of(env, "TextInterface")[0]
        self._prompts = Prompts(self._core.scenario, wording or {})
        self._tells_features = user_features
        self._shuffler = np.random.RandomState(0)  # seeding it again is far quicker than making another
        self.observation_space, self.action_space = AnyText(), AnyText()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._known: list[str] = []
        if self._tells_features and info.get("user_features"):
            self._known.append(self._prompts.person(info["user_features"]))
        if info.get("past"):
            self._known.append(self._prompts.past(info["past"]))
        self._answers: list[Answer] = []
        if WARM_KEYS[0] in info:
            for item, rating, rated in zip(*(info[key].tolist() for key in WARM_KEYS), strict=True):
                self._answers.append(Answer(item, self._prompts.answer(rating, rated)))
        return self._observed(info, picks=[])

    def step(self, action: str) -> tuple[str, Any, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise InputError(f"An action here is a reply, such as '[3]'; not {action!r:.80}.")
        size = self._core.scenario.rules.slate_size
        titles = [self._prompts.title(item) for item in self._listed]
        picks = picks_in(action, titles, min(size, len(titles)))
        slate = np.zeros(size, np.intp)
        slate[: len(picks)] = [self._listed[number - 1] for number in picks]
        with self._core.leaving_empty(np.arange(size) >= len(picks)):
            _, reward, terminated, truncated, info = self.env.step(slate if size > 1 else slate.item())
        is_told = not info.get("held_back")
        answers = (np.ravel(info[key]).tolist() for key in ("item", "rating", "rated", "repeated"))
        for item, rating, rated, is_wasted in zip(*answers, strict=True):
            if not is_wasted:
                self._answers.append(Answer(item, self._prompts.answer(rating, rated, is_told)))
        prompt, info = self._observed(info, picks)
        return prompt, reward, terminated, truncated, info

    def _observed(self, info: dict[str, Any], picks: list[int]) -> tuple[str, dict[str, Any]]:
        allowed = np.flatnonzero(info["action_mask"])
        if len(allowed) > MOST_CANDIDATES:
            raise InputError(
                f"A prompt would list {len(allowed):,} candidates, past the limit of {MOST_CANDIDATES:,}.",
                Remedy("To offer a shortlist at each step", candidates=20),
            )
        # In the order of their actions, the first would often be the most popular.
        step = int(self._core.episodes.steps[0])
        seed = xxh32_intdigest(f"{info['user']} {step}".encode(), self._core.episodes.seed)
        self._shuffler.seed(seed)
        self._listed: list[int] = self._shuffler.permutation(allowed).tolist()
        last_step = self._core.scenario.rules.horizon - 1
        prompt = self._prompts.prompt(min(step, last_step), self._known, self._answers, self._listed)
        return prompt, info | {"picks": tuple(picks), "listed": tuple(self._listed)}
