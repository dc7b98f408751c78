"""The targets that are not races over rows. Each task runs in a child process."""

import io
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sampling
from measuring.agreement import EXACT_TOLERANCE, PEER_TOLERANCE, DisagreementError, require_same
from measuring.child import THREAD_VARIABLES
from tools import programs
from workloads.interfaces import FORMS
from workloads.jobs import JOBS
from workloads.models import load

import vecshap
from experiments.runner import in_turns


@dataclass(frozen=True)
class Measured:
    seconds: float
    reference_seconds: float = 0
    note: str = ""


@dataclass(frozen=True)
class Target:
    section: str
    name: str
    task: Callable[[], Measured]
    reference: str = ""
    least_ratio: float | None = None
    """Of the reference's time to ours."""
    most_ratio: float | None = None
    """Of our time to the reference's."""
    most_seconds: float | None = None
    """Beyond the reference's time, if there is one."""


def _in_turns(*calls: Callable[[], Any], seconds: float, note: str = "") -> Measured:
    return Measured(*in_turns(*calls, seconds=seconds), note=note)  # type: ignore[misc, arg-type]


def _building(name: str, *, with_first_row: bool) -> Measured:
    import shap

    workload = load(name)
    ours, theirs = (partial(tool.TreeExplainer, workload.model) for tool in (vecshap, shap))
    row = workload.rows(1)
    require_same(ours().shap_values(row), theirs().shap_values(row), "shap", PEER_TOLERANCE)
    if not with_first_row:
        return _in_turns(ours, theirs, seconds=1.5)
    return _in_turns(lambda: ours().shap_values(row), lambda: theirs().shap_values(row), seconds=1)


def _importing() -> Measured:
    ours, numpy = (
        partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)
        for module in ("vecshap", "numpy")
    )
    return _in_turns(ours, numpy, seconds=3)


def _payoff_table() -> Measured:
    """If a coalition earns the square of its total weight, each player gets weight x total."""
    weights = np.random.default_rng(0).random(25)
    totals = np.zeros(1)
    for weight in weights:
        totals = np.concatenate([totals, totals + weight])
    solve = partial(vecshap.shapley_values, totals**2)
    require_same(solve(), weights * weights.sum(), "the known answer", EXACT_TOLERANCE)
    return _in_turns(solve, seconds=0.5)


def _enumerating_trees() -> Measured:
    workload = load("noise-20")
    solve = partial(vecshap.ExactExplainer(workload.model).shap_values, workload.rows(1))
    fast = vecshap.TreeExplainer(workload.model).shap_values(workload.rows(1))
    require_same(fast, solve(), "enumeration", EXACT_TOLERANCE)
    return _in_turns(solve, seconds=0.5)


def _any_model(method: str, n_rows: int) -> Measured:
    function, background = sampling.functions()["tanh"], sampling.rows(sampling.N_BACKGROUND, 1)
    rows = sampling.rows(n_rows, 2)
    ours, theirs = (
        partial(getattr(sampling, f"{tool}_{method}")(function, background), rows, "auto")
        for tool in ("our", "shap")
    )
    truth = sampling.our_exact(function, background)(rows[:20], "auto")
    our_error, their_error = (sampling.error_of(each()[:20], truth) for each in (ours, theirs))
    if method == "exact":
        require_same(truth, theirs(), "shap", EXACT_TOLERANCE)
        return _in_turns(ours, theirs, seconds=2)
    note = f"error {our_error:.1e} against {their_error:.1e}"
    if our_error > their_error:
        raise DisagreementError(note)
    return _in_turns(ours, theirs, seconds=2, note=note)


def _command_line(n_threads: int) -> Measured:
    for variable in THREAD_VARIABLES:
        del os.environ[variable]
    workload = load("boosted-6")
    rows = workload.rows(1_000_000)
    call = partial(vecshap.TreeExplainer(workload.model, n_threads=n_threads).shap_values, rows)
    command = partial(programs.vecshap_command(workload, n_threads), FORMS["command line"](rows))
    require_same(call(), programs.read_result(command()), "its command", tolerance=1e-12)
    return _in_turns(command, call, seconds=10)


def _save_beeswarm(beeswarm: Callable[..., Any], explanation: Any) -> list[str]:
    """Returns the rows' labels, from the top down."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = beeswarm(explanation, show=False)
    ax.figure.savefig(io.BytesIO(), format="png")
    labels = [label.get_text() for label in ax.get_yticklabels()]
    pyplot.close("all")
    return labels if ax.yaxis_inverted() else labels[::-1]


def _beeswarm() -> Measured:
    import shap

    workload = load("boosted-6")
    explanation = vecshap.TreeExplainer(workload.model)(workload.rows(100_000))
    ours = partial(_save_beeswarm, vecshap.plots.beeswarm, explanation)
    theirs = partial(_save_beeswarm, shap.plots.beeswarm, explanation.to_shap())
    if ours() != theirs():
        raise DisagreementError("the two plots show different features")
    return _in_turns(ours, theirs, seconds=1)


def _predicting(name: str, n_rows: int) -> Measured:
    workload = load(name)
    model, rows = workload.model, workload.rows(n_rows)
    explainer = vecshap.TreeExplainer(model)
    one_thread = {"leafwise": {"num_threads": 1}, "symmetric": {"thread_count": 1}}.get(name, {})
    explain, predict = (
        partial(explainer.shap_values, rows),
        partial(model.predict, rows, **one_thread),
    )
    totals = explain().sum(axis=1) + explainer.expected_value
    require_same(totals, predict(), "the prediction", PEER_TOLERANCE)
    return _in_turns(explain, predict, seconds=1.5)


_BUILT = dict.fromkeys(job.workload for job in JOBS if job.aims)
_floor = partial(Target, "floors")

TARGETS = (
    *(
        _floor(f"{job}, {name}", partial(_building, name, with_first_row=row), "shap", floor)
        # The first call lays the trees out, so the second job shows what building puts off.
        for job, row, floor in (
            ("building an explainer", False, 2),
            ("building and explaining one row", True, None),
        )
        for name in _BUILT
    ),
    # The floor is for the main workloads. Of the others, building gains least on these, and on
    # deep-sparse, whose values shap cannot confirm.
    *(
        _floor(
            f"building an explainer, {name}", partial(_building, name, with_first_row=False), "shap"
        )
        for name in ("small-trees", "extra-trees", "single-tree", "tiny", "toy")
    ),
    _floor("import vecshap", _importing, "numpy", most_seconds=0.05),
    _floor("enumeration, table of 25 players", _payoff_table, most_seconds=1),
    _floor("enumeration, one row of noise-20", _enumerating_trees, most_seconds=1),
    *(
        _floor(
            f"any model, {method}, {n_rows} rows", partial(_any_model, method, n_rows), "shap", 2
        )
        for method, n_rows in (("exact", 5), ("kernel", 20), ("permutation", 100))
    ),
    _floor(
        "command line, boosted-6, 1,000,000 rows, two threads",
        partial(_command_line, 2),
        "the Python call",
        most_ratio=1.5,
    ),
    _floor("beeswarm of 100,000 rows, saved as PNG", _beeswarm, "shap", 2),
    *(
        Target(
            "prediction",
            f"explaining and predicting, {name}, {n_rows:,} rows",
            partial(_predicting, name, n_rows),
            "predict",
            most_ratio=2,
        )
        for name, n_rows in (
            ("boosted-6", 20_000),
            ("boosted-10", 10_000),
            ("leafwise", 10_000),
            ("symmetric", 100_000),
            ("forest", 2_000),
        )
    ),
)
