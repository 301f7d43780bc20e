"""Items as participants see them. Only a known catalogue's titles are rearranged."""

import re

from icf_gym.data.known import KNOWN_SETS
from icf_gym.data.layouts import EACHMOVIE, MOVIELENS_100K, MOVIELENS_CSV, MOVIELENS_DAT, NETFLIX
from icf_gym.data.ratings import Ratings

_MOVIELENS = {layout.name for layout in (MOVIELENS_100K, MOVIELENS_DAT, MOVIELENS_CSV)}
_MOVIES = {*_MOVIELENS, EACHMOVIE.name, NETFLIX.name, "generated"}
_TITLE_AND_YEAR = re.compile(r"(.+?)\s*\((\d{4})\)")
_ARTICLES = "The|An?|L[aeo]|L[aeo]s|L'|Il|I|El|Une?|Un[ao]|De[nrt]?|Die|Das|Eine?|En|Het|Os?"
# The main title or one in brackets, with its article at the end. One that also opens with "Die," is English.
_CATALOGUED = re.compile(rf"(^|\((?:a\.k\.a\. )?)(?!(?:{_ARTICLES}),)([^()]+?), ({_ARTICLES})(?=$|:|\)| \()")


def is_about_movies(ratings: Ratings) -> bool:
    return _layout(ratings) in _MOVIES


def title_and_details(ratings: Ratings, item: str) -> tuple[str, str]:
    at = ratings.catalogue.index[item]
    title, year = ratings.catalogue.titles[at], ""
    if is_about_movies(ratings) and (match := _TITLE_AND_YEAR.fullmatch(title)):
        title, year = match.groups()
    if _layout(ratings) in _MOVIELENS:
        title = _CATALOGUED.sub(_article_first, title)
    return title, " · ".join(filter(None, [year, ", ".join(ratings.catalogue.genres[at])]))


def _article_first(match: re.Match[str]) -> str:
    opening, rest, article = match.groups()
    space = "" if article.endswith("'") else " "
    return f"{opening}{article}{space}{rest}"


def _layout(ratings: Ratings) -> str:
    known = KNOWN_SETS.get(ratings.name)  # its copy may be in another layout
    return known.layout.name if known else ratings.reading.layout
