"""Single calls timed beside a reference: building, importing, enumeration, plots and so on."""

import io
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from measuring import child
from measuring.agreement import EXACT_TOLERANCE, PEER_TOLERANCE, DisagreementError, require_same
from measuring.clock import in_turns
from measuring.smoke import sized
from tools import programs
from workloads.interfaces import FORMS
from workloads.jobs import JOBS
from workloads.models import Workload, load

import vecshap


class Calls(NamedTuple):
    ours: Callable[[], Any]
    reference: Callable[[], Any] | None = None
    check: Callable[[], str | None] = lambda: None
    """Raises if our result is wrong, and may return a note for the table."""


class Measured(NamedTuple):
    note: str
    seconds: float
    reference_seconds: float = 0


@dataclass(frozen=True)
class Target:
    section: str
    name: str
    make_calls: Callable[..., Calls]
    """From the loaded `workloads`."""
    workloads: tuple[str, ...] = ()
    reference: str = ""
    least_ratio: float = 0
    """Of the reference's time to ours."""
    most_ratio: float = 0
    """Of our time to the reference's."""
    most_seconds: float = 0
    """Beyond the reference's time, if there is one."""
    timed_for: float = 2

    def calls(self) -> Calls:
        return self.make_calls(*map(load, self.workloads))

    def measure(self) -> Measured:
        return child.run(self._measure)

    def _measure(self) -> Measured:
        *calls, check = self.calls()
        return Measured(check() or "", *in_turns(*filter(None, calls), seconds=self.timed_for))


def _building(with_first_row: bool, workload: Workload) -> Calls:
    import shap

    row = workload.rows(1)
    ours, theirs = (partial(tool.TreeExplainer, workload.model) for tool in (vecshap, shap))
    explain = lambda: ours().shap_values(row), lambda: theirs().shap_values(row)
    timed = explain if with_first_row else (ours, theirs)
    return Calls(*timed, lambda: require_same(explain[0](), explain[1](), "shap", PEER_TOLERANCE))


def _importing() -> Calls:
    commands = ([sys.executable, "-c", f"import {name}"] for name in ("vecshap", "numpy"))
    return Calls(*(partial(subprocess.check_call, command) for command in commands))


def _payoff_table() -> Calls:
    """If a coalition earns the square of its total weight, each player gets weight x total."""
    weights = np.random.default_rng(0).random(sized(25, smoke=10))
    totals = np.zeros(1)
    for weight in weights:
        totals = np.concatenate([totals, totals + weight])
    solve, known = partial(vecshap.shapley_values, totals**2), weights * weights.sum()
    return Calls(solve, check=lambda: require_same(solve(), known, "the formula", EXACT_TOLERANCE))


def _enumerating_trees(workload: Workload) -> Calls:
    solve = partial(vecshap.ExactExplainer(workload.model).shap_values, workload.rows(1))
    fast = vecshap.TreeExplainer(workload.model).shap_values(workload.rows(1))
    return Calls(solve, check=lambda: require_same(fast, solve(), "enumeration", EXACT_TOLERANCE))


def _any_model(method: str, n_rows: int) -> Calls:
    from tools import function_tools as tools

    game = tools.functions()["tanh"], tools.rows(tools.N_BACKGROUND, 1)
    rows = tools.rows(sized(n_rows, smoke=1), 2)
    ours, theirs = (
        partial(getattr(tools, f"{tool}_{method}")(*game), rows, "auto") for tool in ("our", "shap")
    )

    def check() -> str | None:
        truth = tools.our_exact(*game)(rows[:20], "auto")
        if method == "exact":
            return require_same(truth, theirs(), "shap", EXACT_TOLERANCE)
        our_error, their_error = (tools.error_of(each()[:20], truth) for each in (ours, theirs))
        note = f"error {our_error:.1e} against {their_error:.1e}"
        if our_error > their_error:
            raise DisagreementError(note)
        return note

    return Calls(ours, theirs, check)


def _command_line(workload: Workload) -> Calls:
    for variable in child.THREAD_VARIABLES:
        del os.environ[variable]
    rows, read = workload.rows(1_000_000), programs.read_result
    call = partial(vecshap.TreeExplainer(workload.model, n_threads=2).shap_values, rows)
    run = partial(programs.vecshap_command(workload, n_threads=2), FORMS["command line"](rows))
    return Calls(run, call, lambda: require_same(call(), read(run()), "its command", 1e-12))


def _save_beeswarm(beeswarm: Callable[..., Any], explanation: Any) -> list[str]:
    """Returns the rows' labels, from the top down."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = beeswarm(explanation, show=False)
    ax.figure.savefig(io.BytesIO(), format="png")
    labels = [label.get_text() for label in ax.get_yticklabels()]
    pyplot.close("all")
    return labels if ax.yaxis_inverted() else labels[::-1]


def _beeswarm(workload: Workload) -> Calls:
    import shap

    explanation = vecshap.TreeExplainer(workload.model)(workload.rows(100_000))
    ours = partial(_save_beeswarm, vecshap.plots.beeswarm, explanation)
    theirs = partial(_save_beeswarm, shap.plots.beeswarm, explanation.to_shap())

    def check() -> None:
        if ours() != theirs():
            raise DisagreementError("the two plots show different features")

    return Calls(ours, theirs, check)


def _predicting(n_rows: int, options: dict[str, int], workload: Workload) -> Calls:
    explainer, rows = vecshap.TreeExplainer(workload.model), workload.rows(n_rows)
    explain = partial(explainer.shap_values, rows)
    predict = partial(workload.model.predict, rows, **options)
    totals = explain().sum(axis=1) + explainer.expected_value
    check = partial(require_same, totals, predict(), "the prediction", PEER_TOLERANCE)
    return Calls(explain, predict, check)


def _build_targets(job: str, with_first_row: bool, *names: str) -> list[Target]:
    make = partial(_building, with_first_row)
    return [Target("building", f"{job}, {name}", make, (name,), "shap") for name in names]


_MAIN = dict.fromkeys(job.workload for job in JOBS if job.aims)
# Building gains least on these, and on deep-sparse, whose values shap cannot confirm.
_WEAKEST_BUILDS = "small-trees", "extra-trees", "single-tree", "tiny", "toy"
_floor = partial(Target, "floors")

TARGETS = (
    *_build_targets("building an explainer", False, *_MAIN),
    # The first call lays the trees out, so this job includes the work that building defers.
    *_build_targets("building and explaining one row", True, *_MAIN),
    *_build_targets("building an explainer", False, *_WEAKEST_BUILDS),
    _floor("import vecshap", _importing, (), "numpy", most_seconds=0.05, timed_for=3),
    _floor("enumeration, table of 25 players", _payoff_table, most_seconds=1),
    _floor("enumeration, one row of noise-20", _enumerating_trees, ("noise-20",), most_seconds=1),
    *(
        _floor(f"any model, {method}, {n} rows", partial(_any_model, method, n), (), "shap", 2)
        for method, n in (("exact", 5), ("kernel", 20), ("permutation", 100))
    ),
    _floor(
        "command line, boosted-6, 1,000,000 rows, two threads",
        _command_line,
        ("boosted-6",),
        "the Python call",
        most_ratio=1.5,
        timed_for=10,
    ),
    _floor("beeswarm of 100,000 rows, saved as PNG", _beeswarm, ("boosted-6",), "shap", 2),
    *(
        Target(
            "prediction",
            f"explaining and predicting, {name}, {n_rows:,} rows",
            partial(_predicting, n_rows, one_thread),
            (name,),
            "predict",
            most_ratio=goal,
        )
        for name, n_rows, goal, one_thread in (
            ("boosted-6", 20_000, 1, {}),
            ("boosted-10", 10_000, 3, {}),
            ("leafwise", 10_000, 2, {"num_threads": 1}),
            ("symmetric", 100_000, 1, {"thread_count": 1}),
            ("forest", 2_000, 20, {}),
        )
    ),
)
