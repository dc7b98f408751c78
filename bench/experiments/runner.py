"""Times one tool on one job. A `Runner` lives in a child process."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from measuring.agreement import Floats
from measuring.clock import in_turns, timed
from measuring.smoke import IS_SMOKE, sized
from tools.tree_tools import TOOLS, Explain, Woodelf
from workloads import datasets
from workloads.interfaces import FORMS
from workloads.jobs import Job
from workloads.models import load

import vecshap

N_COMPARED_ROWS = 1_000

TURN_SECONDS = 0.05
_LONGEST_TREE_SAMPLE = 12
_SAMPLE_SECONDS = 0.15
_SLOW_SECONDS = 0.4


@dataclass(frozen=True)
class Timing:
    seconds: float
    """For the whole batch."""
    sample: str = ""
    """What was timed, if not the whole."""
    is_lower_bound: bool = False
    values: Floats | None = None
    """Of the first rows, from a call of the size that was timed."""


class _Stopped(BaseException):
    """Not an Exception, which the tool might catch."""


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Stopped

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Runner:
    """A tool, set up once for all of a job's batch sizes."""

    def __init__(self, name: str, job: Job) -> None:
        if job.isa:
            os.environ["VECSHAP_ISA"] = job.isa
            assert vecshap.build_info()["isa"] == job.isa, "the instruction set was already chosen"
        self._tool, self._job, self._workload = TOOLS[name], job, load(job.workload)
        seconds, self._built = timed(lambda: self._tool.build(self._workload, job))
        self._counted_setup = seconds * job.counts_setup
        self._overheads: dict[int, float] = {}
        self._batches: dict[int, Iterator[Any]] = {}
        self._first_calls: dict[int, Timing] = {}
        self._n_sampled = 3
        if not (self._tool.linear_in == "trees" or job.counts_setup):
            self._built(self._batch(1))
        gc.freeze()  # So that no tool pays for a garbage collection over all imported modules.

    def turn(self, n_rows: int) -> Timing:
        """One short timing, to be alternated with the other tools."""
        if self._tool.linear_in == "rows" and n_rows > 1:
            return self._on_some_rows(n_rows)
        if isinstance(self._built, Woodelf):
            self._built.read_every_class()
        return self._on_whole(n_rows)

    def on_some_trees(self, n_rows: int, seconds: float, stop_at: float) -> Timing:
        """Extrapolates from a call with no trees and a sample that takes about `seconds`. A very
        slow sample, or one that implies over `stop_at` seconds in all, gives a lower bound."""
        tool, rows = self._built, self._batch(n_rows)
        assert isinstance(tool, Woodelf)
        if n_rows not in self._overheads:  # The first call also pays for fresh memory.
            self._overheads[n_rows] = min(
                timed(lambda: tool.on_sample(rows, 0))[0] for _ in range(2)
            )
        overhead = self._overheads[n_rows]
        n_trees, enough = 1, max(seconds, overhead)
        while True:
            scale, sample = tool.n_trees / n_trees, f"{n_trees:,} of {tool.n_trees:,} trees"
            time_limit = max(min(stop_at / scale, _LONGEST_TREE_SAMPLE), 3 * enough)
            try:
                with _alarm(overhead + time_limit):
                    spent = timed(lambda: tool.on_sample(rows, n_trees))[0] - overhead  # noqa: B023
            except _Stopped:
                return Timing(time_limit * scale, sample, is_lower_bound=True)
            if spent > enough / 2 or n_trees == len(tool.trees):
                return Timing(self._counted_setup + overhead + max(spent, 0) * scale, sample)
            n_trees = min(n_trees * ceil(enough / max(spent, enough / 16)), len(tool.trees))

    def values(self, n_rows: int, first: int = 0) -> Floats:
        return self._as_floats(self._built(self._batch(n_rows, first)))

    def _explain(self) -> Explain:
        job = self._job
        return self._tool.build(self._workload, job) if job.counts_setup else self._built

    def _batch(self, n_rows: int, first: int = 0) -> Any:
        rows = self._workload.rows(n_rows, first)
        if self._tool.takes_any_form:
            return FORMS[self._job.interface](rows)
        return datasets.as_array(rows, absent=np.nan if self._job.library == "xgboost" else 0)

    def _as_floats(self, result: Any) -> Floats:
        return np.array(self._tool.to_array(result, self._workload)[:N_COMPARED_ROWS], np.float64)

    def first_call(self, n_rows: int) -> Timing:
        if n_rows not in self._first_calls:
            rows = self._batch(n_rows)
            seconds, result = timed(lambda: self._explain()(rows))
            self._first_calls[n_rows] = Timing(seconds, values=self._as_floats(result))
            # Small batches rotate, or the branch predictor would memorise their rows.
            n_others = min(sized(99, smoke=1), int(1_000 / n_rows), int(_SLOW_SECONDS / seconds))
            others = [self._batch(n_rows, (i + 1) * n_rows) for i in range(n_others)]
            self._batches[n_rows] = cycle([*others, rows])
        return self._first_calls[n_rows]

    def _on_whole(self, n_rows: int) -> Timing:
        is_new = n_rows not in self._first_calls
        first, batches = self.first_call(n_rows), self._batches[n_rows]
        if (is_new or IS_SMOKE) and first.seconds > TURN_SECONDS:
            return first
        if self._tool.linear_in == "rows" and n_rows > 1 and first.seconds > 2 * _SLOW_SECONDS:
            return first
        (seconds,) = in_turns(lambda: self._explain()(next(batches)), seconds=TURN_SECONDS)
        return replace(first, seconds=seconds)

    def _on_some_rows(self, n_rows: int) -> Timing:
        """Extrapolates from one row and a sample, so that a call's fixed cost counts once."""
        one = self._first_calls.get(1)
        fixed = (one if one and one.seconds > _SLOW_SECONDS else self._on_whole(1)).seconds
        enough = max(_SAMPLE_SECONDS, fixed)
        while True:
            size = min(self._n_sampled, n_rows)
            timing = self._on_whole(size)
            spent = timing.seconds - fixed
            if size == n_rows:
                return timing
            if spent > enough * 0.7:
                seconds = timing.seconds + spent / (size - 1) * (n_rows - size)
                return replace(timing, seconds=seconds, sample=f"{size:,} rows")
            self._n_sampled = size * ceil(enough / max(spent, enough / 16))
