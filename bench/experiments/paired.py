"""Times this build of vecshap against another, in paired turns."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from time import monotonic
from typing import Any, NamedTuple
from unittest.mock import patch

from measuring.agreement import PEER_TOLERANCE, DisagreementError, require_same
from measuring.child import Child, NoResultError
from measuring.clock import in_turns
from workloads.jobs import SHORT_CALL_SECONDS, Job

import vecshap
from experiments.runner import TURN_SECONDS, Runner
from experiments.targets import Target

MOST_SLOWDOWN = 1.1
_LEAST_PAIRS, _PAIRS_IF_SLOWER = 3, 9


class Cell(NamedTuple):
    name: str
    seconds: float
    other_seconds: float
    ratio: float
    """The median over the pairs, of this build's time to the other's."""

    @property
    def is_slower(self) -> bool:
        return self.seconds > SHORT_CALL_SECONDS and self.ratio > MOST_SLOWDOWN

    def __str__(self) -> str:
        times = f"{self.seconds * 1e3:10.3f} {self.other_seconds * 1e3:10.3f}"
        return f"{self.ratio:5.2f} {times}  {self.name}"


def is_paired(item: object) -> bool:
    """An installed vecshap has no C library. The other items left out repeat jobs, at length."""
    if isinstance(item, Target):
        return item.reference not in ("predict", "the Python call")
    return isinstance(item, Job) and item.interface != "C"


def compare(items: list[Any], other: Path, longest: float) -> int:
    """Prints each cell as it is measured. Returns the exit status."""
    folders, start = (Path(vecshap.__file__).resolve().parents[1], other), monotonic()
    print(f"this build: {folders[0]}\nthe other: {other}\n\nratio   this, ms  other, ms")
    faults: list[Cell | str] = []
    slower_builds: list[Cell | str] = []
    for item in items:
        try:
            with ExitStack() as stack:
                sides = [stack.enter_context(closing(_start(item, each))) for each in folders]
                for side in sides:
                    side.wait()
                for cell in _cells(item, sides, longest):
                    print(cell, flush=True)
                    if cell.is_slower:
                        (slower_builds if item.section == "building" else faults).append(cell)
        except (DisagreementError, NoResultError) as error:
            faults.append(f"NO RESULT for {item.name}: {error}")
    rule = f"more than {MOST_SLOWDOWN - 1:.0%} slower"
    print(f"\nBuilding, {rule} (allowed within 0.1 s of shap's time):")
    print(*slower_builds or ["none"], sep="\n")
    print(f"\nOther calls of over a millisecond, {rule}:", *faults or ["none"], sep="\n")
    print(f"\nThe timing took {monotonic() - start:.0f} s.")
    return 1 if faults else 0


class _Side:
    """One build's part in a job. It lives in a child process."""

    def __init__(self, item: Job | Target, folder: Path) -> None:
        if Path(vecshap.__file__).resolve().parents[1] != folder:
            raise ImportError("an editable install hides the other build: install without -e")
        os.environ["PYTHONPATH"] = str(folder)  # For the jobs that start a program.
        if isinstance(item, Job):
            self._runner = Runner("vecshap", item)
        else:
            self._call = item.calls().ours
            self._call()

    def values(self, n_rows: int) -> Any:
        """This also warms the call up."""
        return self._runner.first_call(n_rows).values

    def turn(self, n_rows: int | None) -> float:
        if n_rows:
            return self._runner.turn(n_rows).seconds
        return in_turns(self._call, seconds=TURN_SECONDS)[0]


def _start(item: Job | Target, folder: Path) -> Child:
    with patch.object(sys, "path", [str(folder), *sys.path]):  # A child inherits `sys.path`.
        return Child(_Side, item, folder)


def _cells(item: Job | Target, sides: list[Child], longest: float) -> Iterator[Cell]:
    if isinstance(item, Target):
        yield _in_pairs(item.name, sides, None)
        return
    for n_rows in _affordable_sizes(item, sides[1], longest):
        ours, theirs = (side.call(_Side.values, n_rows) for side in sides)
        require_same(ours, theirs, "the other build", PEER_TOLERANCE)
        yield _in_pairs(f"{item.name}, {n_rows:,} row{'s' * (n_rows > 1)}", sides, n_rows)


def _affordable_sizes(job: Job, side: Child, longest: float) -> Iterator[int]:
    """The job's sizes, until a call would take `longest` seconds more than on one row."""
    n_rows, seconds = 1, 0.0
    one_row = side.call(_Side.turn, 1)
    for size in job.sizes:
        previous = n_rows
        while n_rows < size and 2 * seconds < longest:
            n_rows = min(size, n_rows * (10 if 10 * seconds < longest else int(longest / seconds)))
            seconds = side.call(_Side.turn, n_rows) - one_row
        if n_rows == size or n_rows > previous:
            yield n_rows


def _in_pairs(name: str, sides: list[Child], n_rows: int | None) -> Cell:
    """The builds alternate in going first. A cell that looks slower gets more pairs."""
    pairs: list[list[float]] = []
    while True:
        order = (-1) ** len(pairs)
        pairs.append([side.call(_Side.turn, n_rows) for side in sides[::order]][::order])
        ours, theirs = map(median, zip(*pairs, strict=True))
        cell = Cell(name, ours, theirs, median(a / b for a, b in pairs))
        if len(pairs) >= (_PAIRS_IF_SLOWER if cell.is_slower else _LEAST_PAIRS):
            return cell
