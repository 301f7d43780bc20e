"""Notices and progress bars. Notices go to standard error, and bars only to a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_display: ContextVar[Any] = ContextVar("progress display", default=None)
_noted: ContextVar[list[str] | None] = ContextVar("notices held back", default=None)


def announce(message: str) -> None:
    noted = _noted.get()
    if noted is None:
        print(message, file=sys.stderr, flush=True)
    elif message not in noted:
        noted.append(message)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Collect the notices, for a cache to repeat. Only an error, which they may explain, lets them out."""
    notices: list[str] = []
    try:
        with _noted.set(notices):
            yield notices
    except BaseException:
        for notice in notices:
            announce(notice)
        raise


@contextmanager
def progress_bar(title: str, total: float | None, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yield `update(advance=..., completed=..., total=...)`. Nested bars share one display."""
    if not shown or not (sys.stderr.isatty() or _in_notebook()):
        yield lambda **_: None
        return
    with _shared_display() as (bars, redraw):
        bar = bars.add_task(title, total=total)

        def update(**changes: Any) -> None:
            bars.update(bar, **changes)
            redraw()

        try:
            update()
            yield update
        finally:
            bars.remove_task(bar)


def steps_of(title: str, n_steps: int, n_ratings: int) -> Iterator[int]:
    """`range(n_steps)`, with a bar if passing over this many ratings each step will take a while."""
    with progress_bar(title, n_steps, shown=n_steps * n_ratings > 20_000_000) as update:
        for step in range(n_steps):
            yield step
            update(advance=1)


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def _shared_display() -> Iterator[tuple[Any, Callable[[], None]]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    if _display.get() is not None:
        yield _display.get()
        return
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    drawn = _in_cell if _in_notebook() else _in_terminal
    with drawn(bars) as redraw, _display.set((bars, redraw)):
        yield bars, redraw


@contextmanager
def _in_terminal(bars: Any) -> Iterator[Callable[[], None]]:
    with bars:  # it redraws itself
        yield lambda: None


@contextmanager
def _in_cell(bars: Any) -> Iterator[Callable[[], None]]:
    """An output that is updated in place. rich's own way needs widgets, which may be missing."""
    from IPython.display import display

    blank, drawn_at = {"text/plain": ""}, 0.0
    output = display(blank, raw=True, display_id=True)

    def redraw() -> None:
        nonlocal drawn_at
        if bars.get_time() - drawn_at > 0.2:
            drawn_at = bars.get_time()
            output.update(bars.make_tasks_table(bars.tasks))

    try:
        yield redraw
    finally:
        output.update(blank, raw=True)
