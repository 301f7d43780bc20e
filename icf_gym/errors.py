"""Errors for users' mistakes, and the checks that raise them. Each names a cause and a remedy."""

import copy
import difflib
import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Self

from gymnasium.error import ResetNeeded


class Remedy:
    """Keywords to set on the call that failed, and the `case` in which to: "If 0 is no rating"."""

    def __init__(self, case: str, /, **keywords: Any) -> None:
        self.case, self.keywords = case, keywords

    def __str__(self) -> str:
        spelt = ", ".join(f"{name}={value!r}" for name, value in self.keywords.items())
        return f"{self.case}, pass {spelt}."


class ImportRemedy(Remedy):
    """Importing `module` is a statement in Python, and an option of the commands."""

    def __str__(self) -> str:
        return f"{self.case}, import {self.keywords['module']} first."


class InputError(ValueError):
    """Something the caller can put right: `InputError(cause, *remedies)`, with the likeliest remedy first.

    The commands print it without a traceback, and each remedy as a command to paste.
    """

    @property
    def cause(self) -> str:
        return str(self.args[0]) if self.args else ""

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return self.args[1:]

    def __str__(self) -> str:
        return " ".join([self.cause, *map(str, self.remedies)])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self)  # or Dask's own way fails on those that are an OSError too

    def prefixed(self, prefix: str) -> Self:
        """The same error and remedies, with `prefix` before the cause."""
        error = copy.copy(self)
        error.args = (prefix + self.cause, *self.args[1:])
        return error


class SettingsError(InputError):
    """`SettingsError(cause, working)`: the settings don't suit the data, and `working` has some that do."""

    @property
    def working(self) -> dict[str, Any]:
        return dict(self.args[1])

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return (Remedy("These settings work. To use them", **self.working),)


class KeywordError(InputError, TypeError):
    """Libraries such as TorchRL try a keyword, and go on without it if they get Python's own error."""


class MissingDataError(InputError, FileNotFoundError):
    """A file or data set isn't there."""


class MissingExtraError(InputError, ImportError):
    """An optional dependency isn't installed."""


class NoEpisodeError(InputError, ResetNeeded):
    """A step before the first reset, or after the last step."""


def listing(values: Iterable[Any], most: int = 20) -> str:
    """Values separated by commas, cut short after `most`."""
    words = [str(value) for value in values]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def unknown(kind: str, name: Any, known: Iterable[Any]) -> InputError:
    """The error for a name that isn't among `known`, with the nearest one."""
    return InputError(f"Unknown {kind} {name!r}.{_advice(name, known)}")


def _advice(name: Any, known: Iterable[Any]) -> str:
    by_spelling = {str(choice).lower(): str(choice) for choice in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_spelling, n=1)
    hint = f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""
    choices = f"Choose from: {listing(by_spelling.values(), 32)}." if by_spelling else "There are none."
    return f"{hint} {choices}"


def unexpected_keyword(name: str, known: Iterable[str]) -> KeywordError:
    return KeywordError(f"The environment got an unexpected keyword argument {name!r}.{_advice(name, known)}")


def check_choice(kind: str, name: Any, known: Collection[Any]) -> None:
    if name not in list(known):
        raise unknown(kind, name, known)


def check_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number{_bounds(low, high)}, not {value!r}.")


def check_seed(name: str, value: Any) -> None:
    check_integer(name, value, 0, 2**32 - 1)  # what RandomState takes


def check_number(name: str, value: Any, low: float = 0, high: float = math.inf) -> None:
    is_finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_finite or not low <= value <= high:
        raise InputError(f"{name} must be a number{_bounds(low, high)}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    check_number(name, value)
    if value == 0:
        raise InputError(f"{name} must be above 0.")


def _bounds(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:.12g} to {high:.12g}"
    return f" of at least {low:.12g}" if low > -math.inf else ""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from the '{extra}' extra. "
            f'In your clone of icf-gym, run: pip install ".[{extra}]"'
        ) from None
