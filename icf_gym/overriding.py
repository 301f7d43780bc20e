"""When a fast path may stand in for the methods that it skips."""

from typing import Any


def inherits(subject: Any, parent: type, *methods: str) -> bool:
    """Whether an object or class has these methods just as `parent` has, with none overridden."""
    for name in methods:
        method = getattr(subject, name)
        if getattr(method, "__func__", method) is not getattr(parent, name):
            return False
    return True
