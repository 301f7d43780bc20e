"""Limits on size, set above what real data sets need."""

from icf_gym.errors import InputError

MAX_RATINGS = 500_000_000
MAX_ITEMS = 5_000_000


def check_limit(source: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{source} is past the limit of {limit:,} {unit}. Use a sample of it.")
