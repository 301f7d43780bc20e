"""A text file as blocks of whole lines."""

from collections.abc import Iterator
from functools import partial

import charset_normalizer

from icf_gym.data.limits import MAX_LINE_LENGTH
from icf_gym.data.readers.archives import File
from icf_gym.errors import InputError
from icf_gym.progress import progress_bar

BLOCK_SIZE = 1 << 23
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def blocks_of(file: File) -> Iterator[str]:
    """Every line ends in a line feed, whatever it had."""
    size = file.path.stat().st_size
    with (
        file.path.open(encoding=_encoding(file)) as text,
        progress_bar(f"Reading {file.name}", size, shown=size > 4 * BLOCK_SIZE) as update,
    ):
        try:
            while block := (text.read(BLOCK_SIZE) + text.readline(MAX_LINE_LENGTH + 1)).removeprefix(
                "\ufeff"
            ):
                _check(block, file)
                yield block if block.endswith("\n") else block + "\n"
                update(advance=len(block))
        except UnicodeError as error:
            raise InputError(f"{file.label} mixes text encodings ({error}). Save it as UTF-8.") from None


def lines_of(file: File) -> Iterator[str]:
    return (line for block in blocks_of(file) for line in block.split("\n")[:-1])


def _encoding(file: File) -> str:
    """The encoding of the first stretch that has anything but ASCII in it."""
    with file.path.open("rb") as raw:
        sample = next((chunk for chunk in iter(partial(raw.read, 1 << 20), b"") if not chunk.isascii()), b"")
        if b"\0" not in sample:
            sample += raw.readline(1 << 16)  # so as not to end inside a character
    # The first that decodes. By likeness to prose, a table of numbers with a few Chinese titles is Latin-1.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1e9)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")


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
