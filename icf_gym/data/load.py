"""`load_ratings`: any source to `Ratings`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from icf_gym.data.cache import cached
from icf_gym.data.catalogue import Catalogue, ItemDetails
from icf_gym.data.declared import Declared
from icf_gym.data.ids import as_label
from icf_gym.data.known import KNOWN_SETS
from icf_gym.data.paths import Paths, find_paths, is_list_of_paths, is_path, paths_at
from icf_gym.data.ratings import Ratings
from icf_gym.data.synthetic import synthetic_ratings
from icf_gym.errors import InputError, KeywordError, Remedy, listing, unknown
from icf_gym.keywords import ReadingKeywords, keywords_of, takes
from icf_gym.progress import announce, noting

READING_KEYWORDS = tuple(keywords_of(ReadingKeywords))
_default_synthetic = cache(synthetic_ratings)
_MOST_NOTICES = 10
_FOR_TABLES = {"items", "item_columns", "user_features", "encoding"}  # these suit ratings read already
_announce_once = cache(announce)


@takes(ReadingKeywords)
def load_ratings(source: Any = "ml-100k", *, hit_threshold: float | None = None, **keywords: Any) -> Ratings:
    """Read ratings. Rows that don't become ratings are counted on standard error, and in `.reading`.

    Where the meaning of a source is in doubt, the error gives the keywords that settle it.

    Args:
        source: A known name such as "ml-100k", a file, a folder, an archive, a pattern such as
            "days/*.csv", a list of files, a DataFrame or a sparse matrix.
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
            late = sorted({name for name, value in keywords.items() if value is not None} - _FOR_TABLES)
            raise InputError(
                f"These ratings are read already. Give {listing(late)} with their source.",
                Remedy("To use them as they are", **dict.fromkeys(late)),
            )
        ratings = source
    elif is_path(source) or is_list_of_paths(source):
        ratings = _from_disk(source, declared, given)
        for notice in ratings.reading.notices:
            announce(notice)
        for count in _counts(ratings, source if is_path(source) else ratings.name):
            _announce_once(count)
    else:
        from icf_gym.data.readers.source import read_object

        ratings = _with_keywords(read_object(source, declared), given)
        for count in _counts(ratings, ratings.name):
            announce(count)
    if given.items is not None:
        ratings = _described(ratings, given.items, declared.encoding, given.item_columns)
    if given.user_features is not None:
        from icf_gym.data.readers.source import read_user_features

        features = read_user_features(given.user_features, ratings, declared.encoding)
        ratings = replace(ratings, user_features=features)
    return ratings.with_hit_threshold(hit_threshold)


def _counts(ratings: Ratings, source: Any) -> list[str]:
    """Notices of the rows that didn't each become a rating."""
    counts = []
    if skipped := ratings.reading.skipped():
        counts.append(f"Skipped in {source}: {'; '.join(skipped)}.")
    if merged := ratings.reading.merged():
        events = "" if ratings.repeats is None else f" All {len(ratings.events):,} distinct events are kept."
        counts.append(f"Merged in {source}: {merged}.{events}")
    return counts


def _from_disk(source: Any, declared: Declared, given: ReadingKeywords) -> Ratings:
    if isinstance(source, str) and source.lower() in KNOWN_SETS:
        known = KNOWN_SETS[source.lower()]
        name, found = known.name, known.find()
        if not declared.rating_scale and not declared.values:
            declared = declared._replace(rating_scale=known.rating_scale, is_known_set=True)
        paths = paths_at(found[0]) if len(found) == 1 else Paths(found[0], found, [])
    else:
        paths = find_paths(source)
        name = paths.root.resolve().name
    paths = paths.apart_from(given.items).apart_from(given.user_features)

    def parse() -> Ratings:
        from icf_gym.data.readers.source import read_files

        with noting() as notices:
            ratings = _with_keywords(read_files(name, paths, declared), given)
        if len(notices) > _MOST_NOTICES:
            notices[_MOST_NOTICES:] = [f"There are {len(notices) - _MOST_NOTICES:,} more notices on {name}."]
        return replace(ratings, reading=replace(ratings.reading, notices=notices))

    options = (name, declared, paths.are_picked, len(paths.beside))
    return cached(paths.root, [*paths.files, *paths.beside], options, parse)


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


def _described(ratings: Ratings, items: Any, encoding: str | None, columns: Any) -> Ratings:
    from icf_gym.data.readers.source import read_items, without_missing_ids

    details, features = read_items(items, ratings.catalogue.index, encoding, columns)
    details = without_missing_ids(details, ratings.catalogue.index)
    if details.keys().isdisjoint(ratings.catalogue.index):
        raise InputError(
            f"The items table has ids {listing(details, 3) or None}, and none is among those rated: "
            f"{listing(ratings.item_ids, 3)}. Use the same ids in both."
        )
    if not any(item.title or item.genres for item in details.values()):  # a table of features alone
        known = ratings.catalogue
        described = map(ItemDetails, known.titles, known.genres, strict=True)
        details |= dict(zip(known.index, described, strict=True))
    catalogue = Catalogue.describe(ratings.item_ids, details)
    return replace(ratings, catalogue=catalogue, listed=details, item_features=features)
