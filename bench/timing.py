"""Times one tool on one job. The tasks run in a child process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from math import ceil
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from jobs import Job
from numpy.typing import NDArray
from tools import TOOLS, Explain, Floats
from workloads import load

EXPLAINING = "explaining"
N_COMPARED_ROWS = 1_000

_SAMPLE_SECONDS = 0.5
_N_OFFSETS = 100


@dataclass(frozen=True)
class Timing:
    seconds: float
    """For all the job's rows."""
    n_timed_rows: int
    values: Floats
    """Of the first rows, from a call of the size that was timed."""


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def median_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """With the first call's result. That call is a warm-up, unless it is too slow to repeat."""
    first, result = timed(call)
    total = first
    later: list[float] = []
    while total < 0.3 or (len(later) < 3 and total < 2.5):
        later.append(timed(call)[0])
        total += later[-1]
    return median(later or [first]), result


def time_tool(name: str, job: Job, n_threads: int) -> Iterator[str | Timing]:
    tool, workload = TOOLS[name], load(job.workload)
    rows = workload.rows(job.n_rows + _N_OFFSETS)
    yield "set-up"
    built = None if job.counts_setup else tool.build(workload, job, n_threads)

    def explain(batch: NDArray[np.float32]) -> Any:
        return (built or tool.build(workload, job, n_threads))(batch)

    if tool.is_linear:
        explain(rows[:1])
    yield EXPLAINING
    if tool.is_linear and job.n_rows > n_threads:
        seconds, n_timed_rows, result = _time_sample(explain, rows, job.n_rows, n_threads)
    else:
        n_timed_rows = job.n_rows
        seconds, result = _time_batch(explain, rows, job.n_rows)
    yield "arranging its result"
    values = tool.to_array(result, rows.shape[1])[:N_COMPARED_ROWS]
    yield Timing(seconds, n_timed_rows, np.array(values, dtype=np.float64))


def explain_row(name: str, job: Job, row: int) -> Iterator[str | Floats]:
    tool, workload = TOOLS[name], load(job.workload)
    yield EXPLAINING
    result = tool.build(workload, replace(job, n_rows=1), 1)(workload.rows(row + 1)[row:])
    yield tool.to_array(result, workload.table.shape[1])[0]


def _time_batch(explain: Explain, rows: NDArray[np.float32], n_rows: int) -> tuple[float, Any]:
    # Each call starts a row later, or the CPU would learn a small batch's branches by heart.
    offsets = count()
    return median_time(lambda: explain(rows[next(offsets) % _N_OFFSETS :][:n_rows]))


def _time_sample(
    explain: Explain, rows: NDArray[np.float32], n_rows: int, n_threads: int
) -> tuple[float, int, Any]:
    """Extends the line through a tiny batch and a larger one to `n_rows`, so that the fixed cost
    of a call is counted once, as it would be for the whole batch."""
    n_sampled = n_threads
    fixed = seconds = min(timed(lambda: explain(rows[:n_threads]))[0] for _ in range(2))
    enough = max(_SAMPLE_SECONDS, fixed)
    while seconds - fixed < enough:
        growth = min(32, ceil(1.5 * enough / max(seconds - fixed, 1e-9)))
        if n_sampled == n_threads:
            growth = max(3, ceil(enough / fixed))
        n_sampled = min(n_sampled * growth, n_rows)
        if n_sampled == n_rows:
            seconds, result = _time_batch(explain, rows, n_rows)
            return seconds, n_rows, result
        seconds, result = timed(lambda: explain(rows[:n_sampled]))  # noqa: B023
    per_row = (seconds - fixed) / (n_sampled - n_threads)
    return seconds + per_row * (n_rows - n_sampled), n_sampled, result
