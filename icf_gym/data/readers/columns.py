"""Which column is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from icf_gym.errors import InputError, check_choice, listing, unknown

Columns = Mapping[str, str | int | None] | Sequence[str | None]


def _id_names(nouns: str) -> str:
    return " ".join(
        noun + end for noun in nouns.split() for end in ("id", "ids", "idx", "no", "number", "key")
    )


_USERS = "user customer cust person member reviewer visitor client account reader rater profile"
_ITEMS = "item movie film product book article song track artist anime game business recipe joke video"

# Each role's usual names, in tiers. A column in an earlier tier wins; two in the same tier leave doubt.
_NAMES = {
    "user": (f"{_id_names(_USERS)} {_USERS} uid users", "username customername reviewername profilename"),
    "item": (
        f"{_id_names(_ITEMS)} {_ITEMS} iid items isbn asin sku productcode",
        "parentasin title movietitle booktitle productname itemname moviename",
    ),
    "rating": (
        "rating ratings score stars star bookrating movierating userrating starrating reviewscore overall",
        "rate vote grade liked like value",
    ),
    "timestamp": (
        "timestamp ts datetime unixtime unixreviewtime ratedat epoch timestampms",
        "date ratingdate daterated reviewdate reviewtime",
        "time createdat created updatedat modified when",
    ),
    "title": ("title movietitle booktitle", "name itemname productname moviename"),
    "genres": ("genres genre", "class categories category"),
}


def _spelling(name: str) -> str:
    # RecBole writes a type after the name: "user_id:token".
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.lower())


@dataclass(frozen=True)
class Schema:
    """The roles to find in a table, in the order they have when there is no header."""

    roles: tuple[str, ...]
    required: tuple[str, ...]
    chosen: Mapping[str, str | int | None] = field(default_factory=dict)
    """Columns that the user picked, by name or position. None says that there is no such column."""

    def choosing(self, columns: Columns | None) -> "Schema":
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
            check_choice("role in columns", role, self.roles)
        return replace(self, chosen=chosen)

    def candidates(self, role: str, names: Sequence[str]) -> list[int]:
        """The positions in `names` with the best claim to `role`."""
        spellings = [_spelling(name) for name in names]
        if isinstance(chosen := self.chosen.get(role), str):
            exact = [at for at, name in enumerate(names) if name.strip() == chosen]
            return exact or [at for at, name in enumerate(spellings) if name == _spelling(chosen)]
        tiers = _NAMES[role]
        if "user" not in self.roles and role == "item":
            tiers = (tiers[0], "id", tiers[1])
        found = ([at for at, name in enumerate(spellings) if name in tier.split()] for tier in tiers)
        return next(filter(None, found), [])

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
            if len(places) > 1:
                rivals = " or ".join(repr(names[at]) for at in places)
                raise self.doubt(source, f"the {role} column could be {rivals}", names, role)
            if places:
                found[role] = places[0]
        for role in self.required:
            if role not in found:
                raise self.doubt(source, f"no column has a usual name for the {role}", names, role)
        return found

    def by_position(self, width: int, source: str) -> dict[str, int]:
        """Each role's position in a table with no header."""
        if names := [column for column in self.chosen.values() if isinstance(column, str)]:
            raise InputError(
                f"{source} has no header with {listing(names)}. Give columns by position, from 0."
            )
        found = self._by_chosen_position(width, source)
        free = (at for at in range(width) if at not in found.values())
        found |= dict(zip((role for role in self.roles if role not in self.chosen), free, strict=False))
        if missing := [role for role in self.required if role not in found]:
            raise InputError(f"{source} has no {missing[0]} column. It needs: {listing(self.required)}.")
        return found

    def doubt(self, source: str, problem: str, names: Sequence[str], role: str) -> InputError:
        absent = "" if role in self.required else f", or {{{role!r}: None}} if there is none"
        remedy = (
            f"Say which with columns={{{role!r}: NAME}}{absent}." if "user" in self.roles else "Rename one."
        )
        return InputError(f"{source}: {problem}. Columns found: {listing(map(repr, names), 40)}. {remedy}")

    def _by_chosen_position(self, width: int, source: str) -> dict[str, int]:
        found = {role: at for role, at in self.chosen.items() if isinstance(at, int)}
        if any(not 0 <= at < width for at in found.values()):
            raise InputError(
                f"{source} has {width} columns, so positions in columns run from 0 to {width - 1}."
            )
        return found


def _role(name: str | None) -> str | None:
    return "timestamp" if name == "time" else name


def match_header(schema: Schema, names: Sequence[str], source: str) -> dict[str, int]:
    """`Schema.by_name`, refusing to take data as ratings-free while a column is unexplained."""
    found = schema.by_name(names, source)
    if "rating" in schema.roles and "rating" not in {**found, **schema.chosen}:
        explained = {*found.values(), *(at for role in _NAMES for at in schema.candidates(role, names))}
        if any(at not in explained and not is_index_name(name) for at, name in enumerate(names)):
            raise schema.doubt(source, "no column has a usual name for the rating", names, "rating")
    return found


def is_index_name(name: str) -> bool:
    """Whether pandas, R or a database would give this name to a column of row numbers."""
    return re.fullmatch(r"|unnamed\d+|index|indexlevel\d+|x|id|row", _spelling(name)) is not None


RATINGS = Schema(("user", "item", "rating", "timestamp"), required=("user", "item"))
ITEMS = Schema(("item", "title", "genres"), required=("item",))
