"""Which column is which."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from icf_gym.data.declared import Declared, columns_option, values_option
from icf_gym.data.readers.table import is_number
from icf_gym.errors import InputError, check_choice, listing, unknown

Columns = Mapping[str, str | int | None] | Sequence[str | None]
Sample = Callable[[int], Sequence[str]]
"""Some of the cells of the column at a position."""
OTHER_LAYOUTS = (
    'If each row is a user, pass layout="matrix" for a column per item (with unrated=0 if 0 is no rating), '
    'or layout="lists" for a user and then their items.'
)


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
        f"{_id_names(_ITEMS)} {_ITEMS} iid items isbn asin parentasin sku productcode",
        "title movietitle booktitle productname itemname moviename",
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
    words: frozenset[str] = frozenset()
    """The words of `values=`, by which the column of ratings is known."""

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
            if len(places) > 1 and "user" in self.roles:
                rivals = " or ".join(repr(names[at]) for at in places)
                raise self.doubt(source, f"the {role} column could be {rivals}", names, role, places)
            # In a table of items, the ratings' ids tell which id is meant, and all genres count.
            found |= {f"{role} {at}": at for at in places[1:]}
            if places:
                found[role] = places[0]
        for role in self.required:
            if role not in found:
                spare = [at for at in range(len(names)) if at not in found.values()]
                problem, hint = f"no column has a usual name for the {role}", f" {OTHER_LAYOUTS}"
                raise self.doubt(source, problem, names, role, spare, hint * (role == "item"))
        return found

    def by_position(self, width: int, source: str) -> dict[str, int]:
        """Each role's position in a table with no header."""
        if names := [column for column in self.chosen.values() if isinstance(column, str)]:
            raise InputError(
                f"{source} has no header with {listing(names)}. Give columns by position, from 0."
            )
        if width > len(self.roles) and "user" in self.roles and not self.chosen:
            usual = columns_option({"user": 0, "item": 1, "rating": 2, "timestamp": 3})
            raise InputError(
                f"{source} has up to {width} cells in a row, and no header that names them. {OTHER_LAYOUTS} "
                f"If each row is a rating, give the positions, as in {usual}."
            )
        found = self._by_chosen_position(width, source)
        free = (at for at in range(width) if at not in found.values())
        found |= dict(zip((role for role in self.roles if role not in self.chosen), free, strict=False))
        if missing := [role for role in self.required if role not in found]:
            raise InputError(f"{source} has no {missing[0]} column. It needs: {listing(self.required)}.")
        return found

    def finding_words(self, names: Sequence[str] | int, sample: Sample, source: str) -> "Schema":
        """With the column that holds `words` as the rating. `names` is a header, or else the width."""
        if not self.words or "rating" in self.chosen:
            return self
        header = [""] * names if isinstance(names, int) else names
        taken = {at for role in ("user", "item", "timestamp") for at in self.candidates(role, header)}
        taken |= {at for at in self.chosen.values() if isinstance(at, int)}
        if isinstance(names, int) and not self.chosen and all(map(is_number, self.words)):
            return self
        places = [
            at
            for at in range(len(header))
            if at not in taken and any(cell.strip().lower() in self.words for cell in sample(at))
        ]
        places = [at for at in self.candidates("rating", header) if at in places] or places
        if len(places) == 1:
            return replace(self, chosen={**self.chosen, "rating": places[0]})
        if not places and (isinstance(names, int) or self.candidates("rating", header)):
            return self
        problem = f"{'several columns have' if places else 'no column starts with'} the words in values"
        spare = places or [at for at in range(len(header)) if at not in taken]
        raise self.doubt(source, problem, header, "rating", spare)

    def doubt(
        self,
        source: str,
        problem: str,
        names: Sequence[str],
        role: str,
        places: Sequence[int],
        hint: str = "",
    ) -> InputError:
        """The question of which of `places` has `role`."""
        found = f"{source}: {problem}. Columns found: {listing(map(repr, names), 40)}."
        if "user" not in self.roles:
            return InputError(f"{found} Name the column of ids 'item'.")
        options = [columns_option(self.chosen, **{role: names[at] or at}) for at in places[:4]]
        if role not in self.required:
            absent = " to make every row a hit" if role == "rating" else " if there is none"
            options.append(columns_option(self.chosen, **{role: None}) + absent)
        return InputError(f"{found} {'Pass ' + ' or '.join(options) if options else 'Add one'}.{hint}")

    def _by_chosen_position(self, width: int, source: str) -> dict[str, int]:
        found = {role: at for role, at in self.chosen.items() if isinstance(at, int)}
        if any(not 0 <= at < width for at in found.values()):
            raise InputError(
                f"{source} has {width} columns, so positions in columns run from 0 to {width - 1}."
            )
        return found


def is_score(name: object) -> bool:
    return _spelling(str(name)) == "score"


def _role(name: str | None) -> str | None:
    return "timestamp" if name == "time" else name


def match_header(schema: Schema, names: Sequence[str], source: str, sample: Sample) -> dict[str, int]:
    """`Schema.by_name`, refusing to take data as ratings-free while a column is unexplained."""
    found = schema.finding_words(names, sample, source).by_name(names, source)
    if "rating" in schema.roles and "rating" not in {**found, **schema.chosen}:
        if "item" not in schema.chosen and re.fullmatch("items|.*ids", _spelling(names[found["item"]])):
            problem = f"{names[found['item']]!r} could hold one item in each row, or several"
            option = columns_option(schema.chosen, item=names[found["item"]])
            raise InputError(f'{source}: {problem}. Pass {option} for one, or layout="lists" for several.')
        explained = {*found.values(), *(at for role in _NAMES for at in schema.candidates(role, names))}
        if spare := [at for at, name in enumerate(names) if at not in explained and not is_index_name(name)]:
            counted = {at: Counter(filter(str.strip, sample(at))) for at in spare}
            events = [
                at
                for at, cells in counted.items()
                if len(cells) in range(2, 9) and not any(map(is_number, cells))
            ]
            hint = "".join(
                f" Or rate the words under {names[at]!r}, as in "
                f"{values_option(word for word, _ in counted[at].most_common())}, with your own numbers."
                for at in events[:2]
            )
            spare = [
                at for at in spare if any(is_number(c) or c.lower() in ("true", "false") for c in counted[at])
            ]
            raise schema.doubt(
                source, "no column has a usual name for the rating", names, "rating", spare, hint
            )
    return found


def is_index_name(name: str) -> bool:
    """Whether pandas, R or a database would give this name to a column of row numbers."""
    return re.fullmatch(r"|unnamed\d+|index|indexlevel\d+|x|id|row", _spelling(name)) is not None


RATINGS = Schema(("user", "item", "rating", "timestamp"), required=("user", "item"))
ITEMS = Schema(("item", "title", "genres"), required=("item",))


def ratings_schema(declared: Declared) -> Schema:
    words = (
        [*declared.values, *(word for word in declared.unrated if not is_number(word))]
        if declared.values
        else []
    )
    return replace(RATINGS.choosing(declared.columns), words=frozenset(words))
