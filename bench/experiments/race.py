"""Runs one job with vecshap and each peer, and checks their numbers against each other."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from math import inf
from statistics import median

import numpy as np
from measuring import child
from measuring.agreement import (
    EXACT_TOLERANCE,
    PEER_TOLERANCE,
    DisagreementError,
    Floats,
    require_same,
    row_errors,
)
from measuring.child import Child, NoResultError
from measuring.clock import timed
from measuring.smoke import sized
from tools.tree_tools import TOOLS, NotOffered
from workloads.jobs import FLOOR_AGAINST_FASTEST, Job
from workloads.models import MOST_ROWS

from experiments.runner import Runner, Timing

OURS = "vecshap"
LONGEST_CALL = 60
"""A batch is halved until vecshap should take fewer seconds than this."""

_SETUP_SECONDS = 60
_MOST_TURNS = 9
_LARGE_SAMPLE_SECONDS = 3


@dataclass(frozen=True)
class Entry:
    """One peer's time, and how its numbers compare."""

    tool: str
    seconds: float | None = None
    """For the whole batch. None if it failed."""
    sample: str = ""
    is_lower_bound: bool = False
    is_compared: bool = False
    is_wrong: bool = False
    remark: str = ""


@dataclass(frozen=True)
class Race:
    job: Job
    size: int
    """As the job lists it. `n_rows` may be less."""
    n_rows: int
    our_seconds: float
    entries: list[Entry]
    """The usual tool's is first."""
    rounding: float | None = None
    """Against vecshap's own float64 values, as a fraction of the largest."""

    @property
    def fastest(self) -> Entry:
        """Even if its numbers are wrong. A lower bound counts as its time."""
        return min(self.entries, key=lambda entry: entry.seconds or inf)

    def ratio(self, entry: Entry) -> float:
        assert entry.seconds is not None
        return entry.seconds / self.our_seconds


def race(job: Job) -> Iterator[Race]:
    """One result for each batch size. vecshap and the usual tool must finish."""
    peers = [name for name in job.peers if find_spec(TOOLS[name].module)]
    if not peers:  # Only in a smoke run, which still tries vecshap.
        child.run(_values, job, MOST_ROWS)
        return
    with ExitStack() as stack:
        runners = {n: stack.enter_context(closing(Child(Runner, n, job))) for n in (OURS, *peers)}
        contestants = _Contestants(job, runners, usual=peers[0])
        seconds_per_row = 0.0
        for size in job.sizes:
            n_rows = min(size, MOST_ROWS)
            while n_rows * seconds_per_row > LONGEST_CALL:
                n_rows //= 2
            result = contestants.race(size, n_rows)
            if n_rows >= 10_000:  # Fewer would mostly show the fixed cost of a call.
                seconds_per_row = result.our_seconds / n_rows
            yield result


class _Contestants:
    """The tools in one job, each in its own process."""

    def __init__(self, job: Job, runners: dict[str, Child], usual: str) -> None:
        self._job, self._runners, self._usual = job, runners, usual
        self._failures: dict[str, Entry] = {}
        self._confirmed: dict[int, str] = {}
        for name, runner in list(runners.items()):
            try:
                runner.wait(_SETUP_SECONDS)
            except NoResultError as error:
                self._drop(name, error)

    def race(self, size: int, n_rows: int) -> Race:
        job = self._job
        in_full = (job.times_woodelf_in_full and size == max(job.sizes)) or (
            self._usual == "woodelf" and any(aim.n_rows == size for aim in job.aims)
        )
        names = [n for n in self._runners if in_full or TOOLS[n].linear_in != "trees"]
        timings = self._in_turns(names, n_rows)
        if "woodelf" in self._runners and not in_full:
            try:
                timings["woodelf"] = self._time_woodelf(n_rows, timings)
            except NoResultError as error:
                self._drop("woodelf", error)
        ours = timings.pop(OURS)
        assert ours.values is not None
        entries = [*self._checked(ours.values, timings), *self._failures.values()]
        entries.sort(key=lambda entry: entry.tool != self._usual)
        rounding = None
        if self._job.dtype:
            exact = child.run(_values, replace(self._job, dtype=""), n_rows)
            rounding = max(
                float(row_errors([a], [b])[0]) for a, b in zip(exact, ours.values, strict=True)
            )
        return Race(self._job, size, n_rows, ours.seconds, entries, rounding)

    def _drop(self, name: str, error: NoResultError) -> None:
        if name in (OURS, self._usual):
            raise NoResultError(f"{name} {error}")
        del self._runners[name]
        if NotOffered.__name__ not in str(error):
            self._failures[name] = Entry(name, remark=str(error))

    def _in_turns(self, names: list[str], n_rows: int) -> dict[str, Timing]:
        """The machine's speed drifts, so the tools take short turns, and the medians count. A
        peer far behind the fastest, or one whose turn is long, takes few."""
        turns: dict[str, list[Timing]] = {name: [] for name in names}
        seconds_left = {name: 2.0 if name == OURS else 0.8 for name in names}
        for _ in range(sized(_MOST_TURNS if n_rows <= 100 else 4, smoke=1)):
            for name in names:
                try:
                    spent, timing = timed(partial(self._runners[name].call, Runner.turn, n_rows))
                except NoResultError as error:
                    self._drop(name, error)
                    del turns[name]
                else:
                    turns[name].append(timing)
                    seconds_left[name] -= spent
            best = {name: min(each.seconds for each in taken) for name, taken in turns.items()}
            close = 2 * min(seconds for name, seconds in best.items() if name != OURS)
            matters = {OURS, self._usual, *(name for name in turns if best[name] < close)}
            names = [name for name in turns if name in matters and seconds_left[name] > 0]
        # The first turn may include a warm-up.
        return {
            name: replace(taken[-1], seconds=median(t.seconds for t in taken[1:] or taken))
            for name, taken in turns.items()
        }

    def _time_woodelf(self, n_rows: int, others: dict[str, Timing]) -> Timing:
        """A small sample of the trees shows whether it may be the fastest peer."""
        runner = self._runners["woodelf"]
        to_beat = 1.5 * min(timing.seconds for name, timing in others.items() if name != OURS)
        sample = partial(runner.call, Runner.on_some_trees, n_rows)
        timing: Timing
        spent, timing = timed(partial(sample, 0.2, to_beat))
        if timing.is_lower_bound or timing.seconds > to_beat:
            return timing
        is_close = timing.seconds < 2 * FLOOR_AGAINST_FASTEST * others[OURS].seconds
        if is_close or timing.seconds < 1.5 * _LARGE_SAMPLE_SECONDS:
            return runner.call(Runner.turn, n_rows)
        return timing if spent > _LARGE_SAMPLE_SECONDS else sample(_LARGE_SAMPLE_SECONDS, to_beat)

    def _checked(self, ours: Floats, timings: dict[str, Timing]) -> Iterator[Entry]:
        if self._job.workload == "pipeline":
            ours = ours.sum(axis=1, keepdims=True)
        errors = {
            name: row_errors(ours[: len(timing.values)], timing.values)
            for name, timing in timings.items()
            if timing.values is not None
        }
        for name, found in errors.items():
            self._confirmed |= dict.fromkeys(np.flatnonzero(found <= PEER_TOLERANCE).tolist(), name)
        for name, timing in timings.items():
            entry = Entry(
                name, timing.seconds, timing.sample, timing.is_lower_bound, name in errors
            )
            if name in errors and errors[name].max() > PEER_TOLERANCE:
                row = int(np.argmax(errors[name] > PEER_TOLERANCE))
                fault = f"differs by up to {errors[name].max():.1e}, first in row {row}"
                referee = self._confirm(ours[row], row, f"{name} {fault}")
                entry = replace(entry, is_wrong=True, remark=f"{fault}, where {referee} agrees")
            yield entry

    def _confirm(self, ours: Floats, row: int, dispute: str) -> str:
        """Returns the name of a tool that gives our numbers for a disputed row, or raises."""
        if row in self._confirmed:
            return self._confirmed[row]
        job = self._job
        # Without a background, enumeration reads the same covers as the fast kernels.
        if job.n_background and job.kind in ("values", "enumeration"):
            other = replace(job, kind="values" if job.kind == "enumeration" else "enumeration")
            referee = "vecshap's other algorithm"
            require_same(ours, child.run(_values, other, 1, row)[0], referee, EXACT_TOLERANCE)
            return self._confirmed.setdefault(row, referee)
        for name, runner in self._runners.items():
            if name != OURS and TOOLS[name].linear_in != "trees":
                theirs = runner.call(Runner.values, 1, row)
                if row_errors(ours[None], theirs).max() <= PEER_TOLERANCE:
                    return self._confirmed.setdefault(row, name)
        raise DisagreementError(f"{dispute}, and no peer agrees with vecshap there")


def _values(job: Job, n_rows: int, first: int = 0) -> Floats:
    return Runner(OURS, job).values(n_rows, first)
