"""How a process is told to stop."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 128 + signal.SIGINT
"""The exit status that shells expect after Ctrl-C."""


@contextmanager
def exiting_on_termination() -> Iterator[None]:
    """Turn SIGTERM into SystemExit, so that `finally` blocks remove partial files."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
