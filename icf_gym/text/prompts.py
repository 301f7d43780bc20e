"""An episode so far, in words."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from icf_gym.data.ids import as_label
from icf_gym.envs.past import Past
from icf_gym.envs.scenario import Scenario
from icf_gym.envs.truth import Switching
from icf_gym.errors import InputError, check_choice

WORDING = {
    "task": "You recommend items to one person, and learn their taste from their answers. "
    "Your aim is to show as many items that they like as you can.",
    "by_rating": "The more they like an item, the more it counts, and a dislike counts against you.",
    "in_order": "Put the best first.",
    "boredom": "They leave at once if an item has a genre that came up more than {tolerance} times in the "
    "{window} items before it.",
    "change": "Their taste may change along the way.",
    "person": "What is known of them: {features}.",
    "past": "Before this visit, oldest first:",
    "answers": "Their answers so far, oldest first:",
    "no_answers": "They have given no answers yet.",
    "liked": "liked, {rating:g} out of {high:g}",
    "disliked": "did not like, {rating:g} out of {high:g}",
    "unrated": "no interest",
    "taken": "took",
    "times": "{answer}, {count} times",
    "held_back": "no answer yet",
    "step": "This is step {step} of {horizon}.",
    "question": "It is a question: it scores nothing, so use it to learn their taste.",
    "candidates": "The candidates:",
    "pick_one": "Pick one. Reply with its number in square brackets, and no other number in brackets.",
    "pick_several": "Pick {n}. Reply with each number in square brackets, and no other numbers in brackets.",
}
_MOST_PAST_ITEMS = 50
_LONGEST_TEXT = 300  # characters, of a title or a description
_DISARMED = str.maketrans('[]"', "()'")


class Answer(NamedTuple):
    item: int
    words: str


class Prompts:
    """Writes the prompts of one scenario."""

    def __init__(self, scenario: Scenario, wording: Mapping[str, str]) -> None:
        for name in wording:
            check_choice("part of the wording", name, WORDING)
        self._scenario, self._wording = scenario, WORDING | dict(wording)
        self._catalogue, self._scale = scenario.ratings.catalogue, scenario.ratings.scale

    def prompt(
        self, step: int, known: Sequence[str], answers: Sequence[Answer], candidates: Sequence[int]
    ) -> str:
        """`step` counts from 0, and `known` has the paragraphs on the user."""
        rules = self._scenario.rules
        so_far = self._listed("answers", answers) if answers else self._say("no_answers")
        now = [self._say("step", step=step + 1, horizon=rules.horizon)]
        if step < rules.questions:
            now.append(self._say("question"))
        now.append(self._say("candidates"))
        numbered = [f"[{number}] {self._described(item)}" for number, item in enumerate(candidates, 1)]
        n_wanted = min(rules.slate_size, len(candidates))
        request = self._say("pick_one") if n_wanted == 1 else self._say("pick_several", n=n_wanted)
        return "\n\n".join([self._task(), *known, so_far, "\n".join([" ".join(now), *numbered]), request])

    def person(self, features: Mapping[str, Any]) -> str:
        described = [f"{one_line(name)}: {words}" for name, words in _in_words(features).items()]
        return self._say("person", features="; ".join(described))

    def past(self, past: Past) -> str:
        """Each item once, with its latest answer. Of a long past, only the latest items."""
        counts = past.counts()
        latest: dict[int, float] = {}
        for at in np.argsort(past.times, kind="stable"):
            item = int(past.items[at])
            latest.pop(item, None)
            latest[item] = past.ratings[at]
        answers = []
        for item, rating in list(latest.items())[-_MOST_PAST_ITEMS:]:
            words = self.answer(rating, rated=True)
            if counts[item] > 1:
                words = self._say("times", answer=words, count=counts[item])
            answers.append(Answer(item, words))
        return self._listed("past", answers)

    def answer(self, rating: float, rated: bool, is_told: bool = True) -> str:
        scale = self._scale
        if not is_told:
            return self._say("held_back")
        if not rated:
            return self._say("unrated")
        if scale.low == scale.high:
            return self._say("taken")
        return self._say(
            "liked" if scale.is_hit(rating) else "disliked", rating=round(rating, 2), high=scale.high
        )

    def title(self, item: int) -> str:
        """An item that has only its id for a title gets letters, which say nothing of that id."""
        title = self._catalogue.titles[item]
        if title != str(self._catalogue.ids[item]):
            return one_line(title)
        code = (item * 7_368_787 + 1_234_567) % 26**5  # one to one, as the factor has no divisor of 26
        return "Item " + "".join(ascii_uppercase[code // 26**place % 26] for place in range(5))

    def _task(self) -> str:
        scenario, rules = self._scenario, self._scenario.rules
        sentences = [self._say("task")]
        if rules.reward != "hit":
            sentences.append(self._say("by_rating"))
        if rules.reward == "ndcg" and rules.slate_size > 1:
            sentences.append(self._say("in_order"))
        if isinstance(rules.truth, Switching):
            sentences.append(self._say("change"))
        if scenario.boredom:
            sentences.append(self._say("boredom", **vars(scenario.boredom)))
        return " ".join(sentences)

    def _listed(self, heading: str, answers: Sequence[Answer]) -> str:
        # The answer comes first, so that no title can put words in its place.
        return "\n".join(
            [self._say(heading), *(f"- {words}: {self._named(item)}" for item, words in answers)]
        )

    def _named(self, item: int) -> str:
        genres = ", ".join(map(one_line, self._catalogue.genres[item]))
        return f'"{self.title(item)}" ({genres})' if genres else f'"{self.title(item)}"'

    def _described(self, item: int) -> str:
        features = self._scenario.ratings.item_features.of([self._catalogue.ids[item]]).row(0)
        description = _in_words({name.lower(): value for name, value in features.items()}).get("description")
        return f"{self._named(item)}: {description}" if description else self._named(item)

    def _say(self, part: str, **fields: Any) -> str:
        try:
            return self._wording[part].format(**fields)
        except (KeyError, IndexError, ValueError) as error:
            raise InputError(
                f"The wording of {part!r} can't be filled in ({error}). Write it like {WORDING[part]!r}."
            ) from None


def _in_words(features: Mapping[str, Any]) -> dict[str, str]:
    """The features that can be read out: no embedding, and none that is missing."""
    words = {name: one_line(as_label(value)) for name, value in features.items() if np.ndim(value) == 0}
    return {name: text for name, text in words.items() if text not in ("", "nan")}


@lru_cache(1 << 16)  # the same titles and genres come up in every prompt
def one_line(text: str) -> str:
    """The data's text, with no line breaks, quotation marks or square brackets to forge others with."""
    printable = "".join(sign if sign.isprintable() else " " for sign in text[:_LONGEST_TEXT])
    return " ".join(printable.split()).translate(_DISARMED)
