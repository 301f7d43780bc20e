"""Notices and progress bars. Both go to standard error, and bars only to a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_display: ContextVar[Any] = ContextVar("progress display", default=None)


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(title: str, total: float | None, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yield `update(advance=..., total=..., description=...)`. Nested bars share one display."""
    if not shown or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda **_: None
        return
    with _shared_display() as display:
        bar = display.add_task(title, total=total)
        try:
            yield lambda **changes: display.update(bar, **changes)
        finally:
            display.remove_task(bar)


def steps_of(title: str, n_steps: int, n_ratings: int) -> Iterator[int]:
    """`range(n_steps)`, with a bar if passing over this many ratings each step will take a while."""
    with progress_bar(title, n_steps, shown=n_steps * n_ratings > 20_000_000) as update:
        for step in range(n_steps):
            yield step
            update(advance=1)


@contextmanager
def _shared_display() -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    if _display.get() is not None:
        yield _display.get()
        return
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    # In a notebook, rich draws with widgets that may be missing; a plain terminal line works everywhere.
    console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield display
        finally:
            _display.reset(token)
