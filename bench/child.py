"""Runs a task in a fresh process, within limits of time and memory."""

import multiprocessing
import os
import resource
import sys
import warnings
from collections.abc import Callable, Iterator
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

Result = TypeVar("Result")
Task = Callable[..., Iterator[str | Result]]
"""Yields the name of each stage as it starts, and then its result."""

MEMORY_LIMIT = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2

# The server imports the slow modules once. It computes nothing, so no child inherits threads.
_CONTEXT = multiprocessing.get_context("forkserver")


class NoResultError(Exception):
    """The task raised an exception, crashed, or passed a limit."""


class TooSlowError(NoResultError):
    def __init__(self, stage: str, seconds: float) -> None:
        super().__init__(f"stopped after {seconds:g} s of {stage}")
        self.stage = stage


def configure(n_threads: int, modules: list[str]) -> None:
    """Call this before the first `run`."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(n_threads)
    _CONTEXT.set_forkserver_preload(modules)
    # The server and its children print to standard error, so that the report is all the output.
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    forkserver.ensure_running()
    os.dup2(output, 1)
    os.close(output)


def run(task: Task[Result], *arguments: Any, seconds_per_stage: float = 600) -> Result:
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_serve, args=(sender, task, arguments))
    process.start()
    sender.close()
    try:
        message = receiver.recv()
        while isinstance(message, str):
            if not receiver.poll(seconds_per_stage):
                raise TooSlowError(message, seconds_per_stage)
            message = receiver.recv()
    except EOFError:
        process.join()
        raise NoResultError(f"crashed with exit code {process.exitcode}") from None
    finally:
        process.kill()
        process.join()
        receiver.close()
    if isinstance(message, NoResultError):
        raise message
    return cast(Result, message)


def _serve(sender: Connection, task: Task[Any], arguments: tuple[Any, ...]) -> None:
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    try:
        for message in task(*arguments):
            sender.send(message)
    except MemoryError:
        sender.send(NoResultError(f"needs over {MEMORY_LIMIT / 2**30:.0f} GiB"))
    except Exception as error:
        reason = str(error).partition("\n")[0][:120]
        sender.send(NoResultError(f"fails with `{type(error).__name__}: {reason}`"))
