"""`load_ratings`: any source to `Ratings`."""

import difflib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from icf_gym.data.cache import cached
from icf_gym.data.catalogue import Catalogue
from icf_gym.data.declared import Declared
from icf_gym.data.ids import as_label
from icf_gym.data.known import KNOWN_SETS
from icf_gym.data.layouts import LAYOUTS, names_to_open
from icf_gym.data.limits import MAX_FILES, check_limit
from icf_gym.data.ratings import Ratings
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.errors import InputError, KeywordError, MissingDataError, Remedy, listing, unknown
from icf_gym.keywords import ReadingKeywords, keywords_of, takes
from icf_gym.progress import announce

READING_KEYWORDS = tuple(keywords_of(ReadingKeywords))
_default_synthetic = cache(synthetic_ratings)
_announce_once = cache(announce)


@takes(ReadingKeywords)
def load_ratings(source: Any = "ml-100k", *, hit_threshold: float | None = None, **keywords: Any) -> Ratings:
    """Read ratings. Rows that don't become ratings are counted on standard error, and in `.reading`.

    Where the meaning of a source is in doubt, the error gives the keywords that settle it.

    Args:
        source: A known name such as "ml-100k", a file, a folder, an archive, a DataFrame or a sparse matrix.
        hit_threshold: The lowest rating that is a hit. By default the top quarter of the scale is.
    """
    for name in keywords:
        if name not in READING_KEYWORDS:
            raise KeywordError(unknown("keyword", name, READING_KEYWORDS).cause)
    given = ReadingKeywords(**keywords)
    declared = Declared.of(given)
    if isinstance(source, str) and source == "synthetic":
        source = _default_synthetic()
    if isinstance(source, Ratings):
        if declared._replace(encoding=None, layout_is_given=False) != Declared():
            late = {name for name, value in keywords.items() if value is not None} - {
                "items",
                "item_columns",
                "encoding",
            }
            raise InputError(
                f"These ratings are read already. Give {listing(sorted(late))} with their source.",
                Remedy("To use them as they are", **dict.fromkeys(sorted(late))),
            )
        ratings = source
    elif isinstance(source, str | os.PathLike):
        ratings = _from_disk(source, declared, given)
        if skipped := ratings.reading.skipped():
            _announce_once(f"Skipped in {source}: {'; '.join(skipped)}.")
    else:
        from icf_gym.data.readers.source import read_object

        ratings = _with_keywords(read_object(source, declared), given)
        if skipped := ratings.reading.skipped():
            announce(f"Skipped in {ratings.name}: {'; '.join(skipped)}.")
    if given.items is not None:
        ratings = _described(ratings, given.items, declared.encoding, given.item_columns)
    return ratings.with_hit_threshold(hit_threshold)


def _from_disk(source: Any, declared: Declared, given: ReadingKeywords) -> Ratings:
    if isinstance(source, str) and source.lower() in KNOWN_SETS:
        known = KNOWN_SETS[source.lower()]
        name, found = known.name, known.find()
        if not declared.rating_scale and not declared.values:
            declared = declared._replace(rating_scale=known.rating_scale, is_known_set=True)
    else:
        path = Path(source).expanduser()
        name = path.resolve().name
        if not path.exists() or not str(source):
            raise _not_found(source, path)
        found = [path]
    paths, beside = _files_at(found[0]) if len(found) == 1 else (found, [])

    def parse() -> Ratings:
        from icf_gym.data.readers.source import read_files

        return _with_keywords(read_files(name, paths, beside, declared), given)

    return cached(found[0], [*paths, *beside], (name, declared), parse)


def _with_keywords(ratings: Ratings, given: ReadingKeywords) -> Ratings:
    """With `reading.keywords`. Every role is settled there, so that a few rows raise no doubt about one."""
    reading = ratings.reading
    keywords = {name: getattr(given, name) for name in ("columns", "values", "unrated", "keep", "layout")}
    if reading.has_named_columns and all(isinstance(name, str) for name in reading.columns.values()):
        keywords["columns"] = dict.fromkeys(("user", "item", "rating", "timestamp")) | reading.columns
    if given.values:
        keywords["values"] = {as_label(word): rating for word, rating in given.values.items()}
    keywords = {name: value for name, value in keywords.items() if value is not None}
    plain = json.loads(json.dumps(keywords, default=_plain))
    return replace(ratings, reading=replace(reading, keywords=plain))


def _plain(value: Any) -> Any:
    """What JSON lacks, such as a NumPy number or a set, as what it has."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)


def _files_at(path: Path) -> tuple[list[Path], list[Path]]:
    """The files that may hold ratings, and others beside them that may hold titles."""
    if path.is_dir():
        return _files_in(path), []
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the ratings to a file first.")
    wanted = {name for layout in LAYOUTS for name in layout.item_files(path.name.lower())}
    return [path], sorted(p for p in path.parent.iterdir() if p.name.lower() in wanted and p.is_file())


def _files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += islice(filter(Path.is_file, (Path(parent, name) for name in names)), MAX_FILES + 1)
        check_limit(str(folder), len(found), MAX_FILES, "files")
    needed = names_to_open(path.name.lower() for path in found)
    return sorted((path for path in found if path.name.lower() in needed), key=str)


def _not_found(source: Any, path: Path) -> MissingDataError:
    names = [*KNOWN_SETS, "synthetic"]
    neighbours = [str(other) for other in islice(path.parent.glob("*"), 1000)]
    nearest = difflib.get_close_matches(str(source), names + neighbours, n=1, cutoff=0.7)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return MissingDataError(
        f"There is no file or data set {str(source)!r}.{hint} Known data sets: {listing(names)}."
    )


def _described(ratings: Ratings, items: Any, encoding: str | None, columns: Any) -> Ratings:
    from icf_gym.data.readers.source import read_details, without_missing_ids

    details = read_details(items, ratings.catalogue.index, encoding, columns)
    details = without_missing_ids(details, ratings.catalogue.index)
    if details.keys().isdisjoint(ratings.catalogue.index):
        raise InputError(
            f"The items table has ids {listing(details, 3) or None}, and none is among those rated: "
            f"{listing(ratings.item_ids, 3)}. Use the same ids in both."
        )
    return replace(ratings, catalogue=Catalogue.describe(ratings.item_ids, details), listed=details)
