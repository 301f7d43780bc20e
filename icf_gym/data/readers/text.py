"""A text file as blocks of whole lines."""

import re
from collections.abc import Iterator

from icf_gym.data.declared import USUAL_ENCODINGS
from icf_gym.data.limits import MAX_LINE_LENGTH
from icf_gym.data.readers.archives import File
from icf_gym.errors import InputError
from icf_gym.progress import progress_bar

BLOCK_SIZE = 1 << 23


def blocks_of(file: File) -> Iterator[str]:
    """Every line ends in a line feed, whatever it had."""
    size = file.path.stat().st_size
    with (
        file.opened.enter_context(file.path.open(encoding=file.encoding)) as text,
        progress_bar(f"Reading {file.name}", size, shown=size > 4 * BLOCK_SIZE) as update,
    ):
        try:
            while block := text.read(BLOCK_SIZE) + text.readline(MAX_LINE_LENGTH + 1):
                block = block.removeprefix("\ufeff")
                _check(block, file)
                yield block if block.endswith("\n") else block + "\n"
                update(advance=len(block))
        except UnicodeError as error:
            cause = f"{file.label} is not in {file.encoding} ({error})."
            others = [remedy for remedy in USUAL_ENCODINGS if remedy.keywords["encoding"] != file.encoding]
            raise InputError(f"{cause} Give its encoding, or save it as UTF-8.", *others) from None


def filled_lines(file: File) -> Iterator[tuple[int, str]]:
    """Those that aren't blank, with their numbers. Lazily, since often only the first is wanted."""
    lines = (match[1] for block in blocks_of(file) for match in re.finditer(r"(.*)\n", block))
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _check(block: str, file: File) -> None:
    if "\0" in block:
        raise InputError(
            f"{file.label} is not a table that can be read. Save it as CSV in UTF-8, or as Parquet."
        )
    start = 0
    while len(block) - start > MAX_LINE_LENGTH:
        start = block.rfind("\n", start, start + MAX_LINE_LENGTH + 1) + 1
        if not start:
            raise InputError(
                f"{file.label} has a line past the limit of {MAX_LINE_LENGTH:,} characters. Shorten it."
            )
