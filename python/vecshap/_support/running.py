"""How a call runs: its threads, its slices of rows and its progress bar."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from vecshap._errors import InputError
from vecshap._support.arguments import require_count

Progress = bool | Literal["auto"]
CoreRun = tuple[int, Callable[[float], None] | None]
"""What the core takes: a thread count, or 0 for its default, and a progress callback."""

_QUIET_SECONDS = 1.0
_SLICE_CELLS = 2**23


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
        del self.for_core  # Its bound method would make a reference cycle.

    def slices(self, cells_per_row: int, fewest_rows: int = 32) -> Iterator[slice]:
        """Consecutive slices of the rows, each small enough to bound the working memory."""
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
