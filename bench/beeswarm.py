"""Times a beeswarm of 100,000 rows, saved as PNG, against shap's. It must be twice as fast."""

import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import shap
from matplotlib import pyplot
from timing import median_time
from workloads import load

import vecshap

WORKLOAD = "boosted-6"
N_ROWS = 100_000
FLOOR = 2.0


def save_png(beeswarm: Callable[..., Any], explanation: Any) -> list[str]:
    """Returns the rows' labels, from the top down."""
    ax = beeswarm(explanation, show=False)
    ax.figure.savefig(io.BytesIO(), format="png")
    labels = [label.get_text() for label in ax.get_yticklabels()]
    pyplot.close("all")
    return labels if ax.yaxis_inverted() else labels[::-1]


def main() -> int:
    pyplot.switch_backend("agg")
    workload = load(WORKLOAD)
    e = vecshap.TreeExplainer(workload.model)(workload.rows(N_ROWS))
    ours, our_labels = median_time(partial(save_png, vecshap.plots.beeswarm, e))
    theirs, their_labels = median_time(partial(save_png, shap.plots.beeswarm, e.to_shap()))
    if our_labels != their_labels:
        sys.exit(f"The plots show different features: {our_labels} and {their_labels}")
    print(
        f"Beeswarm of {N_ROWS:,} rows of {WORKLOAD}, saved as PNG: vecshap {ours:.2f} s, "
        f"shap {theirs:.2f} s, {theirs / ours:.1f}x (floor {FLOOR:g}x)"
    )
    return int(theirs < FLOOR * ours)


if __name__ == "__main__":
    sys.exit(main())
