"""Ids are labels. They sort as numbers if all are plain integers, and as text otherwise."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_FLOATS = float, np.floating


def id_array(ids: Sequence[Any]) -> np.ndarray:
    """int64 where the ids fit, else Python integers or strings."""
    fits = all(isinstance(label, int) and abs(label) < 2**63 for label in ids)
    return np.array(ids, dtype=np.int64 if fits else object)


def without_float_ending(labels: Sequence[str]) -> Sequence[str]:
    """pandas saves integer ids as 7.0 once their column has had a gap. If all end so, they are integers."""
    were_floats = all(label.endswith(".0") and _PLAIN_INTEGER.fullmatch(label[:-2]) for label in labels)
    return [label[:-2] for label in labels] if were_floats else labels


def are_integers(labels: Sequence[str]) -> bool:
    return all(map(_PLAIN_INTEGER.fullmatch, without_float_ending(labels)))


def sort_ids(labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `labels` as sorted ids, and each label's index among them."""
    labels = without_float_ending(labels)
    ids = id_array([int(label) for label in labels] if are_integers(labels) else labels)
    order = np.argsort(ids, kind="stable")
    indices = np.empty(len(ids), np.int32)
    indices[order] = np.arange(len(ids))
    return ids[order], indices


def as_label(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are the same id and "007" is another."""
    if isinstance(value, _FLOATS) and float(value).is_integer():
        value = int(value)
    return str(value)


def index_by_label(ids: np.ndarray) -> dict[str, int]:
    return {str(label): index for index, label in enumerate(ids.tolist())}


def positions(index: dict[str, int], wanted: Iterable[Any]) -> np.ndarray:
    """Where each wanted id stands in `index`, or -1."""
    return np.array([index.get(as_label(label), -1) for label in wanted], dtype=np.intp)
