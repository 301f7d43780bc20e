"""Makes the real environment of an id, under the user's wrappers, as often as a run needs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import SyncVectorEnv, VectorEnv

from icf_gym.data.catalogue import Immutable
from icf_gym.data.load import load_ratings
from icf_gym.envs.scenario import ENV_KEYWORDS, Scenario
from icf_gym.errors import InputError, unknown
from icf_gym.identity import is_ours
from icf_gym.keywords import ReadingKeywords, among
from icf_gym.registration import DEFAULT_ENV

Wrappers = Iterable[Callable[[gym.Env], gym.Env]]
_ABOUT_MAKING = ("num_envs", "vectorization_mode", "autoreset_mode", "render_mode", "copy")


@dataclass(frozen=True, eq=False)
class EnvMaker(Immutable):
    """An id's spec with all its keywords, and the wrappers that go round it, innermost first."""

    spec: EnvSpec
    wrappers: tuple[Callable[[Any], Any], ...] = ()

    @classmethod
    def of(cls, env: str, wrappers: Wrappers | None = None, /, **keywords: Any) -> EnvMaker:
        """From what a user gave. The data is read here, so that other machines need no copy of it."""
        spec = _spec_of(env)
        keywords = spec.kwargs | keywords
        if "dataset" in keywords:
            reading = {name: keywords.pop(name) for name in among(keywords, ReadingKeywords)}
            keywords["dataset"] = load_ratings(keywords["dataset"], **reading)
        return cls(replace(spec, kwargs=keywords), checked_wrappers(wrappers))

    def with_keywords(self, **keywords: Any) -> EnvMaker:
        return replace(self, spec=replace(self.spec, kwargs=self.spec.kwargs | keywords))

    def under(self, wrappers: Wrappers) -> EnvMaker:
        return replace(self, wrappers=(*self.wrappers, *wrappers)) if wrappers else self

    def without_scenario(self) -> EnvMaker:
        """With only the variant's own keywords, and so with no data."""
        shared = (*ENV_KEYWORDS, *_ABOUT_MAKING, "switch_step")  # the rules have the switch
        own = {name: value for name, value in self.spec.kwargs.items() if name not in shared}
        return replace(self, spec=replace(self.spec, kwargs=own))

    @cached_property
    def example(self) -> Any:
        """One environment with its wrappers, to read the rules from. It is never played."""
        return self.make()

    @cached_property
    def _original(self) -> Any:
        """One without them. Copying it is quicker than making another, and shares its task."""
        with self._explaining():
            env = gym.make(replace(self.spec, kwargs={}), disable_env_checker=True, **self.spec.kwargs)
        if not isinstance(getattr(env.unwrapped, "scenario", None), Scenario):
            raise InputError(
                f"{self.spec.id} is not an icf-gym environment. Use an id such as {DEFAULT_ENV}, "
                "or register a subclass of icf_gym.RecommendationEnv."
            )
        return env

    @property
    def scenario(self) -> Scenario:
        return self.example.unwrapped.scenario

    @property
    def entry_point(self) -> Any:
        entry_point = self.spec.entry_point
        return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point

    @property
    def is_native(self) -> bool:
        """Whether the environment and each wrapper have a vector form, which is many times faster."""
        spec = self.spec
        is_bare = not (
            spec.additional_wrappers or spec.max_episode_steps or "max_episode_steps" in spec.kwargs
        )
        return is_bare and spec.vector_entry_point is not None and all(map(has_vector_form, self.wrappers))

    @property
    def is_stock(self) -> bool:
        """Whether none of the user's code has a say in the steps."""
        return is_ours(self.entry_point) and self.is_native

    @property
    def headline(self) -> str:
        """The metric that tables show, and tuners maximise, unless told otherwise. It follows the reward."""
        rules = self.scenario.rules
        if not self.is_stock:
            return "return"
        if rules.reward == "ndcg":
            return "ndcg"
        if rules.truth.pools_users:
            return "rating"
        return "hits" if rules.reward == "hit" else "return"

    def make(self) -> gym.Env:
        shared = {id(part): part for part in self._original.unwrapped.constants()}
        return self.wrapped(deepcopy(self._original, shared), self.wrappers)

    def make_vec(self, n: int, **keywords: Any) -> VectorEnv:
        if not self.is_native:
            own = {name: keywords.pop(name) for name in ("autoreset_mode", "copy") if name in keywords}
            return SyncVectorEnv([self.with_keywords(**keywords).make] * n, **own)
        with self._explaining():
            return self.wrapped(gym.make_vec(self.spec, n, **keywords), self.wrappers)

    @staticmethod
    def wrapped(env: Any, wrappers: Wrappers) -> Any:
        for wrapper in wrappers:
            env = wrapper(env)
            if not isinstance(env, gym.Env | VectorEnv):
                raise InputError(f"A wrapper must return an environment, but {wrapper!r} gave {env!r:.80}.")
        return env

    def __getstate__(self) -> dict[str, Any]:
        return {"spec": self.spec, "wrappers": self.wrappers}

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except TypeError as error:
            if "keyword argument" not in str(error.__cause__):
                raise
            if isinstance(error.__cause__, InputError):  # Gymnasium has added every keyword to the message
                raise error.__cause__ from None
            raise InputError(
                f"Can't make {self.spec.id}: {error.__cause__}. A subclass must pass **keywords on to "
                "RecommendationEnv. Give its defaults as kwargs to gym.register."
            ) from None


def has_vector_form(wrapper: Any) -> bool:
    kind = class_of(wrapper)
    return hasattr(kind, "has_vector_form") and kind.has_vector_form()


def class_of(wrapper: Any) -> Any:
    return wrapper.func if isinstance(wrapper, partial) else wrapper


def checked_wrappers(wrappers: Any) -> tuple[Callable[[Any], Any], ...]:
    if wrappers is None:
        return ()
    if not isinstance(wrappers, list | tuple) or not all(map(callable, wrappers)):
        raise InputError(
            f"wrappers must list classes or functions that wrap an environment, not {wrappers!r:.80}. "
            "Give one its settings as functools.partial(MyWrapper, setting=1)."
        )
    return tuple(wrappers)


def _spec_of(env: Any) -> EnvSpec:
    if not isinstance(env, str):
        raise InputError(
            f"env must be an id such as {DEFAULT_ENV!r}. Pass its keywords and wrappers=[...] along with it."
        )
    module, _, name = env.rpartition(":")
    try:
        if module:
            import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"Can't import {module}: {error}. Run this in its folder, or install it.") from None
    if name not in gym.registry:
        others = [name for name, spec in gym.registry.items() if "gymnasium." not in str(spec.entry_point)]
        raise unknown("environment", env, others)
    return gym.registry[name]
