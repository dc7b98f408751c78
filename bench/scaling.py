"""Times vecshap on more and more threads, and rewrites the tables of docs/threads.md.

The first run trains the models, which needs bench/requirements.txt. It keeps them converted in
bench/cache/scaling, and a machine with a copy of that folder needs only vecshap.
"""

import argparse
import io
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from experiments.runner import in_turns, timed
from measuring import child
from measuring.agreement import require_same
from measuring.memory import most_bytes, working_bytes
from numpy.typing import NDArray
from reporting import pages
from reporting.pages import figure, table, verdict
from workloads.models import CACHE, Workload, load, write_whole

import vecshap

_KEPT_ROWS = 100_000
_SPELL_SECONDS = 0.05
_N_ROUNDS, _N_ROUNDS_FOR_FLOORS = 3, 50


@dataclass(frozen=True)
class Case:
    job: str
    workload: str
    n_rows: int
    n_background: int = 0
    counts_setup: bool = False
    floor: float | None = None
    """Of two threads against one."""

    @property
    def name(self) -> str:
        parts = [
            f"{self.job}, {self.workload}, {self.n_rows:,} row{'s' * (self.n_rows > 1)}",
            f"{self.n_background:,} background rows" * bool(self.n_background),
            "set-up included" * self.counts_setup,
        ]
        return ", ".join(filter(None, parts))

    def call(self, workload: Workload, n_threads: int) -> Callable[[], Any]:
        build = partial(
            vecshap.TreeExplainer,
            workload.model,
            workload.background(self.n_background) if self.n_background else None,
            "probability" if self.job == "probability" else "raw",
            n_threads=n_threads,
            progress=False,
        )
        built, rows = build(), workload.rows(self.n_rows)
        method = "shap_interaction_values" if self.job == "interactions" else "shap_values"
        return lambda: getattr(build() if self.counts_setup else built, method)(rows)


CASES = (
    Case("values", "boosted-6", 10),
    Case("values", "boosted-6", 100),
    Case("values", "boosted-6", 1_000, floor=1.8),
    Case("values", "boosted-6", 20_000, floor=1.8),
    Case("values", "boosted-6", 100_000),
    Case("values", "boosted-10", 3_000),
    Case("values", "wide", 10_000),
    Case("values", "wide", 30_000),
    Case("values", "leafwise", 10_000),
    Case("values", "symmetric", 100_000),
    Case("values", "forest", 1, floor=1.5),
    Case("values", "forest", 1, counts_setup=True),
    Case("values", "forest", 100),
    Case("interactions", "boosted-6", 10_000),
    Case("interactions", "boosted-10", 500),
    Case("values", "boosted-6", 10_000, 100),
    Case("values", "boosted-6", 10_000, 10_000, counts_setup=True),
    Case("probability", "binary", 1_000, 100),
)


def converted(name: str) -> Workload:
    path = CACHE / "scaling" / f"{name}.npz"
    with TemporaryDirectory() as scratch:
        saved = Path(scratch, "model.vecshap")
        if not path.exists():
            workload, content = load(name), io.BytesIO()
            vecshap.TreeEnsemble.from_model(workload.model).save(saved)
            model = np.fromfile(saved, np.uint8)
            np.savez_compressed(content, model=model, rows=workload.table[:_KEPT_ROWS])
            write_whole(path, content.getvalue())
        with np.load(path) as arrays:
            arrays["model"].tofile(saved)
            return Workload(vecshap.TreeEnsemble.load(saved), arrays["rows"])


def _side_by_side(call: Callable[[], Any], n_calls: int, n_repeats: int) -> float:
    """Seconds for each call, when so many run at once and share nothing but the machine."""

    def repeat(_: int) -> None:
        for _ in range(n_repeats):
            call()

    with ThreadPoolExecutor(n_calls) as pool:
        seconds, _ = timed(lambda: list(pool.map(repeat, range(n_calls))))
    return seconds / (n_calls * n_repeats)


def measure(case: Case, counts: list[int], n_rounds: int) -> NDArray[np.float64]:
    """For each round, the seconds on each count of threads, and then for separate calls."""
    print(case.name, file=sys.stderr)
    workload = converted(case.workload)
    alone, *others = (case.call(workload, n_threads) for n_threads in counts)
    expected = alone()
    for call in others:
        require_same(call(), expected, "itself on one thread", tolerance=0)
    rounds = []
    for _ in range(n_rounds):
        times = [in_turns(call, seconds=_SPELL_SECONDS)[0] for call in (alone, *others)]
        n_repeats = ceil(_SPELL_SECONDS / times[0])
        rounds.append([*times, _side_by_side(alone, counts[-1], n_repeats)])
    return np.array(rounds)


def _gains(rounds: NDArray[np.float64]) -> list[float]:
    return list(np.median(rounds[:, :1] / rounds[:, 1:], axis=0))


def _line(case: Case, rounds: NDArray[np.float64]) -> list[str]:
    gains = (f"{figure(gain)}x" for gain in _gains(rounds))
    return [case.name, figure(np.median(rounds[:, 0]) * 1e3), *gains]


def _floor_line(case: Case, floor: float) -> list[str]:
    rounds = measure(case, [1, 2], _N_ROUNDS_FOR_FLOORS)
    one, two, _ = np.quantile(rounds, 0.1, axis=0)
    is_met = _gains(rounds)[0] >= floor
    return [*_line(case, rounds), f"{figure(one / two)}x", f"{floor:g}x", verdict(is_met)]


def _memory(case: Case, n_threads: int) -> str:
    workload = converted(case.workload)
    call = replace(case, counts_setup=True).call(workload, n_threads)
    return f"{working_bytes(call) / 1e6:.0f} of {most_bytes(workload.model) / 1e6:.0f}"


def _columns(counts: list[int]) -> list[str]:
    gains = (f"{n} threads" for n in counts[1:])
    return ["Job", "1 thread, ms", *gains, f"{counts[-1]} separate calls"]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    most = vecshap.build_info()["n_threads"]
    if most < 2:
        sys.exit("this needs at least two cores, and a build with OpenMP")
    counts = [*(2**i for i in range((most - 1).bit_length())), most]
    floors = [_floor_line(case, case.floor) for case in CASES if case.floor]
    gains = [
        [*_line(case, measure(case, counts, _N_ROUNDS)), child.run(_memory, case, most)]
        for case in CASES
    ]
    parts = {
        "setting": pages.setting("scaling.py", {"numpy": np.__version__}),
        "floors": table([*_columns([1, 2]), "2 threads, quietest", "Floor", "Met"], floors),
        "gains": table([*_columns(counts), "Memory, MB"], gains),
    }
    pages.fill(pages.DOCS / "threads.md", parts)


if __name__ == "__main__":
    main()
