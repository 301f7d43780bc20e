"""Speed and memory. From the repository's root: python -m benchmarks [PART ...]"""

import sys
from importlib import import_module

from icf_gym.errors import check_choice

PARTS = (
    "peers",
    "targets",
    "release",
    "tasks",
    "shop",
    "latency",
    "features",
    "everything",
    "study",
    "scale",
)

if __name__ == "__main__":
    for part in sys.argv[1:]:
        check_choice("part", part, PARTS)
    for part in sys.argv[1:] or PARTS:
        import_module(f"benchmarks.{part}").main()
