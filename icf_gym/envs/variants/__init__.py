"""The keywords that change the rules, each in a file of its own."""

from collections.abc import Callable
from typing import Any

from icf_gym.envs.variants.base import Variant
from icf_gym.envs.variants.candidates import candidates_for
from icf_gym.envs.variants.one_list import OneList
from icf_gym.envs.variants.question_items import QuestionItems
from icf_gym.envs.variants.questions import Questions
from icf_gym.envs.variants.repeats import Repeats
from icf_gym.envs.variants.returning import Returning
from icf_gym.envs.variants.warm_start import WarmStart

# In the order in which they act.
VARIANTS: dict[str, Callable[[Any], Variant]] = {
    "warm_start": WarmStart,
    "offer_again": Returning,
    "allow_repeats": Repeats,
    "questions": Questions,
    "question_share": QuestionItems,
    "candidates": candidates_for,
    "one_list": OneList,
}
