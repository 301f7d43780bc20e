"""Which column is which."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from icf_gym.data.declared import EVERY_ROW, OTHER_LAYOUTS, Declared, columns_remedy
from icf_gym.data.readers.cells import is_number
from icf_gym.errors import InputError, Remedy, check_choice, listing, unknown

Columns = Mapping[str, str | int | None] | Sequence[str | None]
Sample = Callable[[int], Sequence[str]]
"""Some of the cells of the column at a position."""


def _id_names(nouns: str) -> str:
    endings = ("", "id", "ids", "idx", "no", "number", "key")
    return " ".join(noun + ending for noun in nouns.split() for ending in endings)


_USERS = "user customer cust person member reviewer visitor client account reader rater profile"
_ITEMS = "item movie film product book article song track artist anime game business recipe joke video"

# Each role's usual names, in tiers. A column in an earlier tier wins; two in the same tier leave doubt.
_NAMES = {
    "user": (
        f"{_id_names(_USERS)} uid users",
        "username customername reviewername profilename",
        "email customeremail",
    ),
    "item": (
        f"{_id_names(_ITEMS)} iid items products isbn asin parentasin sku productcode "
        "stockcode itemcode lineitemsku",
        "title movietitle booktitle productname itemname moviename lineitemname",
    ),
    "rating": (
        "rating ratings score stars star bookrating movierating userrating starrating reviewscore overall",
        "vote grade liked like clicked click isclick",
    ),
    "timestamp": (
        "timestamp ts datetime unixtime unixreviewtime ratedat epoch timestampms",
        "date ratingdate daterated reviewdate reviewtime",
        "time createdat created updatedat modified when",
    ),
    "title": ("title movietitle booktitle", "name itemname productname moviename"),
    "genres": ("genres genre", "class categories category"),
    "quantity": ("quantity qty lineitemquantity itemquantity quantityordered orderquantity units",),
}
# Columns that are never offered as the user, the item or the rating.
_BESIDE_THE_POINT = re.compile(
    r"(row|line|order|invoice|transaction)(id|no|number)?|.*(postal|postcode|zip|phone|price|date|country).*"
)


def spelling(name: str) -> str:
    # RecBole writes a type after the name: "user_id:token".
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.lower())


@dataclass(frozen=True)
class Schema:
    """The roles to find in a table, in the order they have when there is no header."""

    roles: tuple[str, ...]
    required: tuple[str, ...]
    chosen: Mapping[str, str | int | None] = field(default_factory=dict)
    """Columns that the user picked, by name or position. None says that there is no such column."""
    words: frozenset[str] = frozenset()
    """The words of `values=`, by which the column of ratings is known."""
    extras: tuple[str, ...] = ()
    """Roles that have no place in a table with no header."""
    has_lists: bool = False
    takes_every_column: bool = False
    """For one of several files: each column has its position as its role, until all files are known."""

    def choosing(self, columns: Columns | None) -> Schema:
        """Apply `columns=`: roles mapped to columns, the roles in the file's order, or names in ours."""
        if columns is None:
            return self
        if isinstance(columns, str) or not isinstance(columns, Mapping | Sequence):
            raise InputError(f"columns must be like {{'user': 'buyer', 'item': 'code'}}, not {columns!r}.")
        if not isinstance(columns, Mapping):
            if set(self.required) <= set(map(_role, columns)):
                columns = {str(role): at for at, role in enumerate(columns) if _role(role) in self.roles}
            else:
                columns = dict(zip(self.roles, columns, strict=False))
            columns = dict.fromkeys(self.roles) | columns
        chosen = {str(_role(role)): column for role, column in columns.items()}
        for role in chosen:
            check_choice("role in columns", role, self.roles + self.extras)
        return replace(self, chosen=chosen)

    def candidates(self, role: str, names: Sequence[str]) -> list[int]:
        """The positions in `names` with the best claim to `role`."""
        spellings = [spelling(name) for name in names]
        if isinstance(chosen := self.chosen.get(role), str):
            exact = [at for at, name in enumerate(names) if name.strip() == chosen]
            return exact or [at for at, name in enumerate(spellings) if name == spelling(chosen)]
        tiers = _NAMES[role]
        if "user" not in self.roles and role == "item":
            tiers = (f"{tiers[0]} id", tiers[1])
        found = [[at for at, name in enumerate(spellings) if name in tier.split()] for tier in tiers]
        best = next(filter(None, found), [])
        # Beside an outcome such as a click, a score may well be a model's.
        return best + found[1] if role == "rating" and any(is_score(names[at]) for at in best) else best

    def recognised(self, names: Sequence[str]) -> int:
        """How many roles these cells would name, as a header."""
        return sum(bool(self.candidates(role, names)) for role in self.roles)

    def by_name(self, names: Sequence[str], source: str) -> dict[str, int]:
        """Each role's position under this header."""
        found = self._by_chosen_position(len(names), source)
        for role, chosen in self.chosen.items():
            if isinstance(chosen, str):
                if not (places := self.candidates(role, names)):
                    raise InputError(f"{source}: {unknown('column', chosen, names)}")
                found[role] = places[0]
        free = ["" if at in found.values() else name for at, name in enumerate(names)]
        for role in (role for role in self.roles if role not in self.chosen):
            places = self.candidates(role, free)
            if len(places) > 1 and role == "timestamp":
                continue  # they are asked about once times are needed
            if len(places) > 1 and "user" in self.roles:
                rivals = " or ".join(repr(names[at]) for at in places)
                raise self.doubt(source, f"the {role} column could be {rivals}", names, role, places)
            # In a table of items, the ratings' ids tell which id is meant, and all genres count.
            found |= {f"{role} {at}": at for at in places[1:]}
            if places:
                found[role] = places[0]
        for role in self.required:
            if role not in found:
                spare = self.unexplained(names, found)
                problem = f"no column has a usual name for the {role}"
                layouts = OTHER_LAYOUTS if role == "item" else ()
                raise self.doubt(source, problem, names, role, spare, *layouts)
        return found

    def by_position(self, width: int, source: str) -> dict[str, int]:
        """Each role's position in a table with no header."""
        if self.takes_every_column:
            return {}
        if names := [column for column in self.chosen.values() if isinstance(column, str)]:
            raise InputError(
                f"{source} has no header with {listing(names)}. Give columns by position, from 0."
            )
        if width > len(self.roles) and "user" in self.roles and not self.chosen:
            raise InputError(
                f"{source} has up to {width} cells in a row, and no header that names them.",
                *OTHER_LAYOUTS,
                columns_remedy("If each row is a rating", {role: at for at, role in enumerate(self.roles)}),
            )
        found = self._by_chosen_position(width, source)
        free = [at for at in range(width) if at not in found.values()]
        ids = {found.get("user"), found.get("item")}
        is_usual = ids == {0, 1} and width <= len(self.roles) and self.chosen.get("rating", 2) == 2
        if None not in ids and not is_usual:  # so the usual order says nothing of the other columns
            if free and "rating" not in self.chosen:
                raise InputError(
                    f"{source} has no header, and columns doesn't say which is the rating.",
                    columns_remedy(EVERY_ROW, self.chosen, rating=None),
                    columns_remedy("If it has one, such as this", self.chosen, rating=free[-1]),
                )
            return found
        found |= dict(zip((role for role in self.roles if role not in self.chosen), free, strict=False))
        if missing := [role for role in self.required if role not in found]:
            raise InputError(f"{source} has no {missing[0]} column. It needs: {listing(self.required)}.")
        return found

    def finding_words(self, names: Sequence[str] | int, sample: Sample, source: str) -> Schema:
        """With the column that holds `words` as the rating. `names` is a header, or else the width."""
        if not self.words or "rating" in self.chosen:
            return self
        header = [""] * names if isinstance(names, int) else names
        taken = {at for role in ("user", "item", "timestamp") for at in self.candidates(role, header)}
        taken |= {at for at in self.chosen.values() if isinstance(at, int)}
        if isinstance(names, int) and not self.chosen and all(map(is_number, self.words)):
            return self
        free = [at for at in range(len(header)) if at not in taken]
        places = [at for at in free if any(cell.strip().lower() in self.words for cell in sample(at))]
        places = [at for at in self.candidates("rating", header) if at in places] or places
        if len(places) == 1:
            return replace(self, chosen={**self.chosen, "rating": places[0]})
        if not places and (isinstance(names, int) or self.candidates("rating", header)):
            return self
        problem = f"{'several columns have' if places else 'no column starts with'} the words in values"
        raise self.doubt(source, problem, header, "rating", places or free)

    def unexplained(self, names: Sequence[str], found: Mapping[str, int]) -> list[int]:
        """The columns that could have a role which is still open."""
        named = self.candidates("timestamp", names) + self.candidates("quantity", names)
        explained = {*found.values(), *named}
        spare = [at for at, name in enumerate(names) if not _BESIDE_THE_POINT.fullmatch(spelling(name))]
        return sorted(set(spare) - explained, key=lambda at: (is_index_name(names[at]), at))

    def doubt(
        self, source: str, problem: str, names: Sequence[str], role: str, places: list[int], *others: Remedy
    ) -> InputError:
        """The question of which of `places` has `role`."""
        cause = f"{source}: {problem}. Columns found: {listing(map(repr, names), 40)}."
        if "user" not in self.roles:
            return InputError(f"{cause} Name the column of ids 'item'.")
        columns = [names[at] or at for at in places[:4]]
        remedies = [
            columns_remedy(f"If it is {column!r}", self.chosen, **{role: column}) for column in columns
        ]
        if role not in self.required:
            case = EVERY_ROW if role == "rating" else "If there is none"
            remedies.append(columns_remedy(case, self.chosen, **{role: None}))
        return InputError(cause if remedies else f"{cause} Add one.", *remedies, *others)

    def _by_chosen_position(self, width: int, source: str) -> dict[str, int]:
        found = {role: at for role, at in self.chosen.items() if isinstance(at, int)}
        if any(not 0 <= at < width for at in found.values()):
            raise InputError(
                f"{source} has {width} columns, so positions in columns run from 0 to {width - 1}."
            )
        return found


def is_score(name: object) -> bool:
    return spelling(str(name)) == "score"


def _role(name: str | None) -> str | None:
    return "timestamp" if name == "time" else name


def is_opinion(name: str) -> bool:
    """Whether a column of this name holds what people think, and not what they did, such as a click."""
    return bool(RATINGS.candidates("rating", [name])) and "click" not in spelling(name)


def is_index_name(name: str) -> bool:
    """Whether pandas, R or a database would give this name to a column of row numbers."""
    return re.fullmatch(r"|unnamed\d+|index|indexlevel\d+|x|id|row", spelling(name)) is not None


RATINGS = Schema(
    ("user", "item", "rating", "timestamp"), required=("user", "item"), extras=("quantity", "title")
)
ITEMS = Schema(("item", "title", "genres"), required=("item",))


def ratings_schema(declared: Declared) -> Schema:
    words = []
    if declared.values:
        words = [*declared.values, *(word for word in declared.unrated if not is_number(word))]
    schema = RATINGS.choosing(declared.columns)
    return replace(schema, words=frozenset(words), has_lists=declared.layout == "lists")
