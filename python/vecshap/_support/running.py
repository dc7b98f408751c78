"""How a call runs: its threads, its progress bar, its slices of rows and its result's memory."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import InputError, TooLargeError

Progress = bool | Literal["auto"]
CoreRun = tuple[int, Callable[[float], None] | None]

FLOAT64 = np.dtype(np.float64)
_QUIET_SECONDS = 1.0
_SLICE_CELLS = 2**23
_SURELY_FITS = 2**26
_CGROUP = "/sys/fs/cgroup"
# For cgroup v2 and v1: the limit, and the memory in use apart from cached files.
_CONTAINER_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


@dataclass(frozen=True)
class RunSettings:
    n_threads: int | None = None
    progress: Progress = "auto"

    def __post_init__(self) -> None:
        if self.n_threads is not None:
            require_count("n_threads", self.n_threads)
        if self.progress not in (True, False, "auto"):
            raise InputError(f'progress is {self.progress!r}, but must be True, False or "auto"')

    @cached_property
    def quiet(self) -> CoreRun:
        return min(int(self.n_threads or 0), 2**16), None


def require_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < 1:
        raise InputError(f"{name} is {value!r}, but must be a positive integer")
    return int(value)


def require_dtype(given: Any) -> np.dtype[Any]:
    with suppress(TypeError, ValueError):
        dtype: np.dtype[Any] = np.dtype(given)
        if dtype in (np.float32, np.float64):
            return dtype
    raise InputError(f'dtype is {given!r}, but must be "float64" or "float32"')


class Run:
    """One call over `n_rows` rows. It shows a bar once it has taken a second."""

    def __init__(self, settings: RunSettings, n_rows: int) -> None:
        self._settings = settings
        self._n_rows = n_rows
        self._start = self._stop = 0
        self._began = time.monotonic()
        self._bar: Any = None
        self.for_core: CoreRun = settings.quiet[0], self.report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        del self.for_core  # It refers back to this object.

    def slices(self, cells_per_row: int, fewest_rows: int = 32) -> Iterator[slice]:
        """Runs of rows whose working memory is bounded."""
        most_rows = max(_SLICE_CELLS // max(cells_per_row, 1), fewest_rows)
        n_slices = -(-self._n_rows // most_rows)
        for i in range(n_slices):
            self._start, self._stop = self._stop, (i + 1) * self._n_rows // n_slices
            yield slice(self._start, self._stop)
            self.report(1.0)

    def report(self, fraction: float) -> None:
        """Note that this much of the current slice is done."""
        done = int(self._start + fraction * (self._stop - self._start))
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._began > _QUIET_SECONDS and self._is_watched():
            from tqdm import tqdm

            self._bar = tqdm(total=self._n_rows, initial=done, unit="row", leave=False)

    def _is_watched(self) -> bool:
        if self._settings.progress != "auto":
            return bool(self._settings.progress)
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def allocate(shape: tuple[int, ...], advice: str, dtype: np.dtype[Any] = FLOAT64) -> NDArray[Any]:
    """An empty result, or a refusal now where filling it would get the process killed."""
    size = dtype.itemsize * math.prod(shape)
    if size <= _SURELY_FITS:
        return np.empty(shape, dtype)
    subject = f"a result of shape {shape}"
    require_memory(subject, size, advice)
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise _too_large(subject, size, advice) from None


def require_memory(subject: str, size: int, advice: str) -> None:
    if size > _SURELY_FITS and size > _available_memory():
        raise _too_large(subject, size, advice)


def _too_large(subject: str, size: int, advice: str) -> TooLargeError:
    return TooLargeError(
        f"{subject} takes {size / 1e9:,.1f} GB, which this process cannot get "
        f"({_available_memory() / 1e9:,.1f} GB of memory is free). {advice}"
    )


def _available_memory() -> int:
    from pathlib import Path

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError, IndexError):
        _, _, after = Path("/proc/meminfo").read_text().partition("MemAvailable:")
        limits.append(1024 * int(after.split()[0]))
    for limit, usage, field in _CONTAINER_FILES:
        with suppress(OSError, ValueError):
            limits.append(int(Path(_CGROUP, limit).read_text()))
            words = Path(_CGROUP, usage).read_text().split()
            limits.append(max(limits[-1] - int(words[words.index(field) + 1]), 0))
    return min(limits)
