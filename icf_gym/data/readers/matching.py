"""The roles of a header's columns, where their usual names don't settle them all."""

import re
from collections import Counter
from collections.abc import Sequence

from icf_gym.data.declared import EVERY_ROW, columns_remedy, values_remedy
from icf_gym.data.readers.cells import NO_VALUE, is_number
from icf_gym.data.readers.columns import ITEMS, Sample, Schema, is_index_name, spelling
from icf_gym.errors import InputError, Remedy, listing

DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,})[-/. ](\d\d){1,2})([ T,].*)?")
_EVENTS = re.compile(r"(event|action|interaction|behaviou?r|activity)(type|name)?|type|feedback")
_TITLES = re.compile(r"(product|item)?description|(product|item|lineitem)(name|title)")


def match_header(schema: Schema, names: Sequence[str], source: str, sample: Sample) -> dict[str, int]:
    """Each role's position. A remedy also answers the questions about columns that would follow it."""
    if schema.takes_every_column and names:
        needed = {role: max(schema.candidates(role, names), default=0) for role in schema.required}
        return needed | {str(at): at for at in range(len(names))}
    try:
        return _match(schema, names, source, sample)
    except InputError as error:
        remedies = [_completed(remedy, schema, names, sample) for remedy in error.remedies]
        raise InputError(error.cause, *remedies) from None


def _completed(remedy: Remedy, schema: Schema, names: Sequence[str], sample: Sample) -> Remedy:
    if remedy.keywords.keys() == {"columns"}:
        try:
            _match(schema.choosing(remedy.keywords["columns"]), names, "", sample)
        except InputError as error:
            if error.remedies:
                following = Remedy(remedy.case, **remedy.keywords | error.remedies[0].keywords)
                return _completed(following, schema, names, sample)
    return remedy


def _match(schema: Schema, names: Sequence[str], source: str, sample: Sample) -> dict[str, int]:
    found = schema.finding_words(names, sample, source).by_name(names, source)
    if schema == ITEMS:
        _check_described(found, names, source, sample)
    if not schema.extras:
        return found
    if "timestamp" not in found and "timestamp" not in schema.chosen:
        free = [at for at in range(len(names)) if at not in found.values()]
        named = schema.candidates("timestamp", names)
        times = named or [at for at in free if _are_times(names[at], sample(at))]
        found |= {"timestamp": times[0]} if len(times) == 1 else {f"timestamp {at}": at for at in times}
    if "rating" not in found or schema.words:
        titles = [at for at, name in enumerate(names) if _TITLES.fullmatch(spelling(name))]
        for role, places in (("quantity", schema.candidates("quantity", names)), ("title", titles)):
            if role not in schema.chosen and places and places[0] not in found.values():
                found[role] = places[0]
    is_unused = "title" in found and _filled(sample(found["title"])) and not _filled(sample(found["item"]))
    if is_unused and "item" not in schema.chosen:  # as in a shop that keeps no SKUs
        problem = f"{names[found['item']]!r} starts empty, so the item could be another column"
        raise schema.doubt(source, problem, names, "item", [found["title"], found["item"]])
    if "rating" not in found and "rating" not in schema.chosen:
        _check_unrated(schema, found, names, source, sample)
    return found


def _filled(cells: Sequence[str]) -> list[str]:
    """The distinct cells that have a value, the commonest first."""
    counts = Counter(map(str.strip, cells))
    return [cell for cell, _ in counts.most_common() if not re.fullmatch(NO_VALUE, cell)]


def _are_times(name: str, sample: Sequence[str]) -> bool:
    cells = _filled(sample)
    pattern = DATE
    if spelling(name).endswith("date"):
        pattern = re.compile(r".*(\d{4}|\d/\d).*")
    elif spelling(name).endswith(("time", "timestamp")):  # a small number would be a duration
        pattern = re.compile(r"\d{9}.*|" + DATE.pattern)
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _check_unrated(
    schema: Schema, found: dict[str, int], names: Sequence[str], source: str, sample: Sample
) -> None:
    """Refuse to make every row a hit while a column is unexplained, unless the rows are lines of orders."""
    item = names[found["item"]]
    if "item" not in schema.chosen and re.fullmatch("items|products|.*ids", spelling(item)):
        one = columns_remedy("If it holds one", schema.chosen, item=item)
        several = columns_remedy("If it holds several", schema.chosen, item=item)
        several.keywords["layout"] = "lists"
        is_list = any(re.search("[|;,]", cell) for cell in sample(found["item"]))
        cause = f"{source}: {item!r} could hold one item in each row, or several."
        raise InputError(cause, *((several, one) if is_list else (one, several)))
    roles = (*schema.roles, "title", "genres")
    named = {at for role in roles for at in schema.candidates(role, names)}
    named |= {at for at, name in enumerate(names) if is_index_name(name)}
    spare = [at for at in schema.unexplained(names, found) if at not in named]
    likely, unlikely = [], []
    for at in spare:
        name, cells = names[at], _filled(sample(at))
        are_numbers = any(is_number(cell) or cell.lower() in ("true", "false") for cell in cells)
        as_rating = columns_remedy(f"If it is {name!r}", schema.chosen, rating=name)
        if not are_numbers and 2 <= len(cells) <= 12 and _EVENTS.fullmatch(spelling(name)):
            likely.append(values_remedy(f"To rate the words under {name!r}", cells))
        elif not are_numbers or "quantity" in found or re.search("(id|code|number)$", spelling(name)):
            continue
        elif all(re.fullmatch(r"(?i)-?\d([.,][05])?|10|true|false", cell) for cell in cells):
            likely.append(as_rating)
        else:
            unlikely.append(as_rating)
    if likely or (spare and "quantity" not in found):
        raise InputError(
            f"{source}: no column has a usual name for the rating. "
            f"Columns found: {listing(map(repr, names), 40)}. A column of words needs values.",
            *likely[:3],
            columns_remedy(EVERY_ROW, schema.chosen, rating=None),
            *unlikely[:3],
        )


def _is_numeric(cell: str) -> bool:
    """A number, or a list of them as `cell_text` writes an embedding."""
    return all(map(is_number, cell[:-1].split("|"))) if cell.endswith("|") else is_number(cell)


def _check_described(found: dict[str, int], names: Sequence[str], source: str, sample: Sample) -> None:
    """Refuse a table of items whose words would all go unused."""
    if "title" in found or "genres" in found:
        return
    cells = {name: _filled(sample(at)) for at, name in enumerate(names) if at not in found.values()}
    worded = [name for name in cells if not all(map(_is_numeric, cells[name]))]
    if worded:
        worded.sort(key=lambda name: len(cells[name]), reverse=True)  # titles differ most, and genres least
        likely = {"genres": worded[-1]}
        titles = cells[worded[0]]
        if 2 * len(titles) > len(_filled(sample(found["item"]))) and not titles[0].startswith("["):
            likely = {"title": worded[0]} if len(worded) == 1 else {"title": worded[0], **likely}
        raise InputError(
            f"{source}: no column has a usual name for titles or genres. "
            f"Columns of words: {listing(worded)}.",
            Remedy("To name them, for example", item_columns=likely),
            Remedy("If it has neither", item_columns={"title": None, "genres": None}),
        )
