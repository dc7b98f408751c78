"""Runs one job with vecshap and each peer, and checks their numbers against each other."""

from dataclasses import dataclass

import child
import numpy as np
from agreement import EXACT_TOLERANCE, PEER_TOLERANCE, DisagreementError, require_same, row_errors
from jobs import Job
from timing import EXPLAINING, Timing, explain_row, time_tool
from tools import TOOLS, peers


@dataclass(frozen=True)
class Entry:
    """What became of one peer."""

    tool: str
    seconds: float | None = None
    """For all the job's rows. None if there is no telling."""
    n_timed_rows: int | None = None
    is_lower_bound: bool = False
    is_wrong: bool = False
    remark: str = ""


@dataclass(frozen=True)
class Race:
    job: Job
    our_seconds: float
    usual: Entry
    others: list[Entry]


def race(job: Job, n_threads: int, budget: float) -> Race:
    """The usual tool must finish. Each other peer has `budget` seconds for each stage."""
    ours = child.run(time_tool, "vecshap", job, n_threads)
    usual, *others = peers(job)
    first = _checked(usual, job, ours, child.run(time_tool, usual, job, n_threads), None)
    rest = [_within_budget(name, job, ours, first, n_threads, budget) for name in others]
    return Race(job, ours.seconds, first, rest)


def _within_budget(
    name: str, job: Job, ours: Timing, usual: Entry, n_threads: int, budget: float
) -> Entry:
    try:
        theirs = child.run(time_tool, name, job, n_threads, seconds_per_stage=budget)
    except child.TooSlowError as error:
        # Only a single call on the whole batch says anything about the time for each row.
        if error.stage == EXPLAINING and not TOOLS[name].is_linear:
            return Entry(name, budget, is_lower_bound=True, remark=str(error))
        return Entry(name, remark=str(error))
    except child.NoResultError as error:
        return Entry(name, remark=str(error))
    return _checked(name, job, ours, theirs, usual)


def _checked(name: str, job: Job, ours: Timing, theirs: Timing, usual: Entry | None) -> Entry:
    errors = row_errors(ours.values[: len(theirs.values)], theirs.values)
    if errors.max() <= PEER_TOLERANCE:
        return Entry(name, theirs.seconds, theirs.n_timed_rows)
    row = int(np.argmax(errors > PEER_TOLERANCE))
    fault = f"differs by up to {errors.max():.1e} of the largest value, first in row {row}"
    # Enumeration reads the same covers as the fast kernels, so it cannot vouch for them.
    if usual is None and not job.n_background:
        raise DisagreementError(f"{name} {fault}")
    remark = f"{fault}, where {_confirm(job, ours, row, usual)} agrees with vecshap"
    return Entry(name, theirs.seconds, theirs.n_timed_rows, is_wrong=True, remark=remark)


def _confirm(job: Job, ours: Timing, row: int, usual: Entry | None) -> str:
    """Returns the name of a tool that gives our numbers for a disputed row, or raises."""
    if usual and not usual.is_wrong and row < (usual.n_timed_rows or 0):
        return usual.tool
    referee, tolerance = job.usual_tool, PEER_TOLERANCE
    if job.n_background:
        referee, tolerance = "ExactExplainer", EXACT_TOLERANCE
    require_same(ours.values[row], child.run(explain_row, referee, job, row), referee, tolerance)
    return referee
