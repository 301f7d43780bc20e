"""Limits on size, set above what real data sets need."""

from icf_gym.errors import InputError

MAX_RATINGS = 500_000_000
MAX_ITEMS = 5_000_000
MAX_LINE_LENGTH = 1_000_000
MAX_FILES = 100_000
MAX_EXPANSION = 200
"""How many times its own size an archive may unpack to, once that is over 256 MB."""


def check_limit(source: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{source} is past the limit of {limit:,} {unit}. Use a part of it.")
