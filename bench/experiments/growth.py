"""What ten times the rows, trees, background or columns cost in time and memory. Linux only."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from measuring import child
from measuring.clock import in_turns
from measuring.memory import most_bytes, working_bytes
from measuring.smoke import sized
from workloads.models import load

import vecshap

MOST_SLOWDOWN = 15
"""Ten times, with room for the machine's drift."""
MOST_BYTES_FOR_ROWS = 16e6
"""The most memory that ten times the rows may add."""


class Cost(NamedTuple):
    seconds: float
    n_bytes: int
    """At the peak, beyond the input and the result."""
    most_bytes: float


@dataclass(frozen=True)
class Case:
    workload: str
    rows: int
    trees: int | None = None
    background: int = 0
    interactions: bool = False


@dataclass(frozen=True)
class Growth:
    axis: str
    small: Case
    section = "growth"

    @property
    def name(self) -> str:
        case = self.small
        parts = [
            "interactions" * case.interactions,
            case.workload,
            f"{case.rows:,} rows",
            f"{case.trees} trees" * bool(case.trees),
            f"{case.background:,} background rows" * bool(case.background),
        ]
        return f"ten times the {self.axis} of: {', '.join(filter(None, parts))}"

    @property
    def large(self) -> Case:
        if self.axis == "columns":
            return replace(self.small, workload="noise-200")
        return replace(self.small, **{self.axis: 10 * getattr(self.small, self.axis)})

    @property
    def workloads(self) -> list[str]:
        return [self.small.workload, self.large.workload]

    def measure(self) -> tuple[Cost, Cost]:
        return child.run(_cost, self.small), child.run(_cost, self.large)


def _cost(case: Case) -> Cost:
    """Of building an explainer from converted trees, and calling it once."""
    workload = load(case.workload)
    ensemble = vecshap.TreeExplainer(workload.model, tree_limit=sized(case.trees, smoke=2)).model
    rows = workload.rows(case.rows)
    background = workload.background(case.background) if case.background else None

    def explain() -> Any:
        explainer = vecshap.TreeExplainer(ensemble, background)
        method = explainer.shap_interaction_values if case.interactions else explainer.shap_values
        return method(rows)

    n_bytes = working_bytes(explain)
    (seconds,) = in_turns(explain, seconds=0.5)
    return Cost(seconds, n_bytes, most_bytes(ensemble))


GROWTHS = (
    Growth("rows", Case("boosted-6", 30_000)),
    Growth("rows", Case("wide", 5_000)),
    Growth("rows", Case("leafwise", 5_000, background=100)),
    Growth("rows", Case("boosted-10", 500, interactions=True)),
    Growth("rows", Case("forest", 300)),
    Growth("trees", Case("boosted-6", 10_000, trees=50)),
    Growth("trees", Case("forest", 1_000, trees=10)),
    Growth("background", Case("boosted-6", 10_000, background=10_000)),
    Growth("background", Case("forest", 500, background=100)),
    Growth("columns", Case("noise-20", 20_000)),
)
