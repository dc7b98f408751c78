"""Keeps an object in a process of its own, within limits of time and memory."""

import multiprocessing
import operator
import os
import resource
import sys
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any, TypeVar

Result = TypeVar("Result")

MEMORY_LIMIT = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]

# The server imports the slow modules once. It computes nothing, so no child inherits threads.
_CONTEXT = multiprocessing.get_context("forkserver")


class NoResultError(Exception):
    """The child raised an exception, crashed, or passed a limit."""


def configure(modules: list[str]) -> None:
    """Call this before the first child starts. Each gets one thread."""
    os.environ.update(dict.fromkeys([*THREAD_VARIABLES, "POLARS_MAX_THREADS"], "1"))
    _CONTEXT.set_forkserver_preload(modules)
    # The server imports them without this program's folder on its path.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")]))
    # The server and its children print to standard error, so that the report is all the output.
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    forkserver.ensure_running()
    os.dup2(output, 1)
    os.close(output)


class Child:
    """Starts `make(*arguments)` at once. Call `wait` before `call`, and `close` at the end."""

    def __init__(self, make: Callable[..., Any], *arguments: Any) -> None:
        self._pipe, far_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=(far_end, make, arguments))
        self._process.start()
        far_end.close()

    def call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        self._pipe.send((method, arguments))
        result: Result = self.wait()
        return result

    def wait(self, seconds: float = 600) -> Any:
        if not self._pipe.poll(seconds):
            self._process.kill()
            raise NoResultError(f"gives no answer in {seconds:g} s")
        try:
            reply = self._pipe.recv()
        except EOFError:
            self._process.join()
            raise NoResultError(f"crashes with exit code {self._process.exitcode}") from None
        if isinstance(reply, NoResultError):
            raise reply
        return reply

    def close(self) -> None:
        self._pipe.close()
        self._process.join(timeout=0.5)  # An idle child ends by itself, and tidies up.
        self._process.kill()
        self._process.join()


def run(task: Callable[..., Result], *arguments: Any) -> Result:
    """`task(*arguments)`, in a fresh process."""
    with closing(Child(partial, task, *arguments)) as process:
        process.wait()
        return process.call(operator.call)


def _serve(pipe: Connection, make: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    held = _attempt(make, *arguments)
    pipe.send(held if isinstance(held, NoResultError) else None)
    with suppress(EOFError):
        while True:
            method, arguments = pipe.recv()
            pipe.send(_attempt(method, held, *arguments))


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except MemoryError:
        return NoResultError(f"needs over {MEMORY_LIMIT / 2**30:.0f} GiB")
    except Exception as error:
        reason = str(error).partition("\n")[0][:120]
        return NoResultError(f"fails with `{type(error).__name__}: {reason}`")
