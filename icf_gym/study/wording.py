"""The words on the pages and in the report. wording.toml has the defaults."""

import re
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from icf_gym.errors import InputError, check_choice, listing
from icf_gym.study.design import ANSWERS, read_text

TEMPLATE = resources.files(__package__).joinpath("wording.toml").read_text("utf-8")
NEUTRAL: dict[str, str] = tomllib.loads(TEMPLATE)
FOR_MOVIES = {
    "liked": "Seen and liked",
    "disliked": "Seen and disliked",
    "wanted": "Not seen but want to see",
    "unwanted": "Not seen and don't want to see",
    "liked_share": "liked among seen",
    "wanted_share": "wanted among unseen",
}
_BLANK = re.compile(r"\{(\w+)\}")


def editable_wording() -> str:
    """The template, with the lines whose default depends on the data as comments, so that they keep it."""
    return re.sub(rf"(?m)^(?=({'|'.join(FOR_MOVIES)}) =)", "# ", TEMPLATE)


def read_wording(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path} is not TOML ({error}). Write lines such as liked = "Loved it".') from None


def checked_wording(changes: Mapping[str, Any]) -> dict[str, str]:
    """The whole wording, with these changes to the neutral one."""
    for name, text in changes.items():
        check_choice("wording", name, NEUTRAL)
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"The wording of {name} must be some text in quotes, not {text!r}.")
        if odd := set(_BLANK.findall(text)) - set(_BLANK.findall(NEUTRAL[name])):
            raise InputError(
                f"The wording of {name} can't fill in {listing(sorted(odd))}. Follow {NEUTRAL[name]!r}."
            )
    wording = {**NEUTRAL, **changes}
    check_choice("direction", wording["direction"], ("ltr", "rtl"))
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]+)*", wording["language"]):
        raise InputError(f"The language must be a tag such as de or pt-BR, not {wording['language']!r}.")
    for names in (ANSWERS, ("liked_share", "wanted_share")):
        if len({wording[name] for name in names}) < len(names):
            raise InputError(f"Two of {listing(names)} have the same wording. Give each its own.")
    return wording


def filled(text: str, **values: Any) -> str:
    return _BLANK.sub(lambda blank: str(values[blank[1]]), text)
