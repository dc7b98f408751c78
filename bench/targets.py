"""The targets that are not races over rows. The tasks run in a child process."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import child
import numpy as np
from agreement import EXACT_TOLERANCE, PEER_TOLERANCE, require_same
from timing import median_time, timed
from workloads import RECIPES, load

import vecshap


@dataclass(frozen=True)
class Measured:
    seconds: float
    reference_seconds: float | None = None


Steps = Iterator[str | Measured]


@dataclass(frozen=True)
class Target:
    name: str
    task: child.Task[Measured]
    workload: str | None = None
    reference: str = ""
    least_ratio: float | None = None
    most_seconds: float | None = None
    """Beyond the reference's time, if there is one."""


def _in_turns(ours: Callable[[], Any], reference: Callable[[], Any], seconds: float) -> Measured:
    """Medians of alternating calls, so that a change in the machine's load affects both alike."""
    pairs: list[tuple[float, float]] = []
    while sum(map(sum, pairs)) < seconds:
        pairs.append((timed(ours)[0], timed(reference)[0]))
    return Measured(*map(median, zip(*pairs, strict=True)))


def _two_threads(name: str, n_rows: int) -> Steps:
    yield "measuring"
    workload = load(name)
    rows = workload.rows(n_rows)
    two, one = (
        partial(vecshap.TreeExplainer(workload.model, n_threads=n).shap_values, rows)
        for n in (2, 1)
    )
    require_same(two(), one(), "itself on one thread", tolerance=0)
    yield _in_turns(two, one, seconds=2)


def _building(name: str, *, with_first_row: bool) -> Steps:
    import shap

    yield "measuring"
    workload = load(name)
    ours, theirs = (partial(tool.TreeExplainer, workload.model) for tool in (vecshap, shap))
    row = workload.rows(1)
    require_same(ours().shap_values(row), theirs().shap_values(row), "shap", PEER_TOLERANCE)
    if with_first_row:
        yield _in_turns(lambda: ours().shap_values(row), lambda: theirs().shap_values(row), 1.5)
    else:
        yield _in_turns(ours, theirs, seconds=1.5)


def _importing() -> Steps:
    yield "measuring"
    ours, numpy = (
        partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)
        for module in ("vecshap", "numpy")
    )
    yield _in_turns(ours, numpy, seconds=3)


def _payoff_table() -> Steps:
    """If a coalition earns the square of its total weight, each player gets weight x total."""
    yield "measuring"
    weights = np.random.default_rng(0).random(25)
    totals = np.zeros(1)
    for weight in weights:
        totals = np.concatenate([totals, totals + weight])
    seconds, values = median_time(partial(vecshap.shapley_values, totals**2))
    require_same(values, weights * weights.sum(), "the known answer", EXACT_TOLERANCE)
    yield Measured(seconds)


def _enumerating_trees() -> Steps:
    from xgboost import XGBRegressor

    yield "measuring"
    # Every feature matters, since enumeration skips those that no split reads.
    rows = np.random.default_rng(0).normal(size=(5_000, 20))
    model = XGBRegressor(n_estimators=100, max_depth=6).fit(rows, np.sin(rows).sum(axis=1))
    seconds, values = median_time(partial(vecshap.ExactExplainer(model).shap_values, rows[:1]))
    fast = vecshap.TreeExplainer(model).shap_values(rows[:1])
    require_same(fast, values, "enumeration", EXACT_TOLERANCE)
    yield Measured(seconds)


TARGETS = (
    *(
        Target(
            f"two threads, {name}, {rows}", partial(_two_threads, name, n), name, "1 thread", floor
        )
        for name, n, rows, floor in (
            ("boosted-6", 1_000, "1,000 rows", 1.8),
            ("boosted-6", 20_000, "20,000 rows", 1.8),
            ("forest", 1, "one row", 1.5),
        )
    ),
    *(
        Target(f"{job}, {name}", partial(_building, name, with_first_row=row), name, "shap", floor)
        # The first call lays the trees out, so the second job shows what building puts off.
        for job, row, floor in (
            ("building an explainer", False, 2),
            ("building and explaining one row", True, None),
        )
        for name in RECIPES
    ),
    Target("import vecshap", _importing, reference="numpy", most_seconds=0.05),
    Target("enumeration, table of 25 players", _payoff_table, most_seconds=1),
    Target(
        "enumeration, a row of 20 features, 100 trees of depth 6",
        _enumerating_trees,
        most_seconds=1,
    ),
)
