"""The layouts in which data sets are published, and what their files are called."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Layout(NamedTuple):
    name: str
    ratings: str
    """A pattern for the names of the files of ratings. Names are matched in lower case."""
    items: tuple[str, ...]
    """What the file of titles or genres may be called. {stem} is that of the file of ratings."""
    scales: tuple[tuple[float, float, float], ...]
    """The published scales: lowest, highest and the step between ratings."""
    files: str
    """The files, as messages name them."""

    def holds_ratings(self, filename: str) -> bool:
        return re.fullmatch(self.ratings, filename) is not None

    def item_files(self, ratings_file: str) -> list[str]:
        return [name.format(stem=ratings_file.rpartition(".")[0] or ratings_file) for name in self.items]


_STARS, _HALF_STARS = (1, 5, 1), (0.5, 5, 0.5)

MOVIELENS_100K = Layout("MovieLens 100K", r"u\.data", ("u.item",), (_STARS,), "u.data and u.item")
MOVIELENS_DAT = Layout(
    "MovieLens 1M or 10M",
    r"ratings\.dat",
    ("movies.dat",),
    (_STARS, _HALF_STARS),
    "ratings.dat and movies.dat",
)
MOVIELENS_CSV = Layout(
    "MovieLens CSV", r"ratings\.csv", ("movies.csv",), (_HALF_STARS,), "ratings.csv and movies.csv"
)
EACHMOVIE = Layout("EachMovie", r"vote\.txt", ("movie.txt",), ((0, 1, 0.2),), "Vote.txt and Movie.txt")
NETFLIX = Layout(
    "Netflix Prize",
    r"(mv|combined_data)_\d+\.txt",
    ("movie_titles.txt", "movie_titles.csv"),
    (_STARS,),
    "movie_titles.txt and training_set (or Kaggle's movie_titles.csv and combined_data_1.txt to _4.txt)",
)
RECBOLE = Layout("RecBole", r".*\.inter", ("{stem}.item",), (), "a .inter and a .item file")
JESTER = Layout(
    "Jester",
    r"jester-data-[123]\.xls",
    (),
    ((-10, 10, 0.01),),
    "jester_dataset_1_1.zip to _3.zip (or their jester-data-1.xls to -3.xls)",
)
KUAIREC = Layout(
    "KuaiRec",
    r"small_matrix\.csv",
    ("item_categories.csv",),
    ((0, 1, 1),),
    "KuaiRec.zip (or its small_matrix.csv and item_categories.csv)",
)
ONLINE_RETAIL = Layout(
    "Online Retail", r"online retail\.xlsx", (), ((1, 1, 1),), "online+retail.zip (or its Online Retail.xlsx)"
)
LAYOUTS = (
    MOVIELENS_100K,
    MOVIELENS_DAT,
    MOVIELENS_CSV,
    EACHMOVIE,
    NETFLIX,
    RECBOLE,
    JESTER,
    KUAIREC,
    ONLINE_RETAIL,
)


def layout_of(filename: str) -> Layout | None:
    """The layout that gives this name to a file of ratings."""
    return next((layout for layout in LAYOUTS if layout.holds_ratings(filename)), None)


def names_to_open(filenames: Iterable[str]) -> set[str]:
    """All the names, except in KuaiRec, whose other tables are over a gigabyte that is never needed."""
    names = set(filenames)
    ratings = set(filter(KUAIREC.holds_ratings, names))
    return {*ratings, *KUAIREC.items} if ratings and names.issuperset(KUAIREC.items) else names
