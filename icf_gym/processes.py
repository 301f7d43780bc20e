"""Runs users' code in processes of its own, so that no run remembers another."""

import multiprocessing
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context
from functools import cache
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import cloudpickle

from icf_gym.isolation import one_thread

_PROGRAM = """
import pathlib, pickle, sys
file = pathlib.Path(sys.argv[1])
sys.path[:], call = pickle.loads(file.read_bytes())
import cloudpickle
file.write_bytes(cloudpickle.dumps(pickle.loads(call)()))
"""


def can_fork() -> bool:
    """A fork starts in milliseconds with all of the caller's state, but these libraries don't survive one."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    if "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized():
        return False
    return not sys.modules.keys() & {"jax", "tensorflow"}


def in_forks(calls: Iterable[tuple[Any, Callable[[], Any]]], at_once: int) -> Iterator[tuple[Any, Any]]:
    """Each key with its call's result, as they finish. An exception stands for a result that never came."""
    waiting, context = list(calls), multiprocessing.get_context("fork")
    running: dict[Any, tuple[Any, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                _load_what_forks_share()
                key, call = waiting.pop(0)
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_answer, args=(call, receiver, sender))
                process.start()
                sender.close()
                running[receiver] = key, process
            for finished in wait(list(running)):
                key, process = running[finished]
                result = _received(finished)
                process.join()
                del running[finished]
                yield key, result
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def in_new_interpreter(pickled_call: bytes) -> Any:
    """The call's result, or an exception. Unlike multiprocessing, this never runs the caller's script."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call")
        file.write_bytes(pickle.dumps((sys.path, pickled_call)))
        try:
            subprocess.run([sys.executable, "-P", "-c", _PROGRAM, file], check=True)
            return pickle.loads(file.read_bytes())
        except subprocess.CalledProcessError:
            return ChildProcessError("Its process ended without a result.")
        except Exception as error:
            return error


@cache
def _load_what_forks_share() -> None:
    """Or each would spend a second on starting numba and SciPy."""
    import numba

    with one_thread():
        numba.njit(lambda: 0)()


def _answer(call: Callable[[], Any], receiver: Connection, sender: Connection) -> None:
    receiver.close()  # so that sending fails, and doesn't hang, if the caller was killed
    # The caller's progress bar stays behind: its thread may have held a lock at the fork.
    sys.stderr = getattr(sys.stderr, "rich_proxied_file", sys.stderr)
    sender.send_bytes(cloudpickle.dumps(Context().run(call)))


def _received(receiver: Any) -> Any:
    try:
        with receiver:
            return receiver.recv()
    except EOFError:
        return ChildProcessError("Its process ended without a result.")
    except Exception as error:
        return error
