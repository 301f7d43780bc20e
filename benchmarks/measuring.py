"""Timing, peak memory and printing."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

from tabulate import tabulate

import icf_gym
from icf_gym.isolation import one_thread


def seconds(work: Callable[[], Any]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def side_by_side(rates: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, float]:
    """Each contender's best rate on one thread. They take turns, so a busy moment can't favour one."""
    with one_thread():
        measured = [{name: rate() for name, rate in rates.items()} for _ in range(rounds)]
    return {name: max(round_[name] for round_ in measured) for name in rates}


def compare_rate(agent: Any, **keywords: Any) -> float:
    """Decisions a second through `compare`, with the environment and without the fit."""
    timings = icf_gym.compare([agent], progress=False, **keywords).timings()
    return float(timings["decisions"].sum() / timings["run_seconds"].sum())


def in_fresh_process(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """What `work` returns, and the process's peak resident megabytes (Linux only)."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_peak, work, *arguments).result()


def show(title: str, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    cells = [[_three_figures(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
    print(f"\n{title}\n\n{tabulate(cells, headers, 'pipe', disable_numparse=True)}", flush=True)


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = work(*arguments)
    # getrusage would count the parent's peak too.
    return result, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _three_figures(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
