"""Plots the sampling explainers' error against model evaluations, beside shap's and shapiq's.

Errors are root mean squares against enumeration. Evaluations are the rows that the function was
given, counted as it runs, for each explained row.
"""

import argparse
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from measuring.agreement import Floats
from measuring.smoke import IS_SMOKE, sized
from reporting.pages import table
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
from tools import function_tools as tools

BUDGETS = sized((60, 125, 250, 500, 1000, 2000, 4000, 8000), smoke=(125, 500))
SAMPLERS = [name for name in tools.SAMPLERS if not IS_SMOKE or find_spec(name.split()[0])]


def error_curves(function: tools.Function, n_rows: int) -> dict[str, Floats]:
    """For each sampler, its (evaluations, error) at each budget."""
    background, X = tools.rows(tools.N_BACKGROUND, 1), tools.rows(n_rows, 2)
    truth = tools.our_exact(function, background)(X, "auto")
    calls: list[int] = []

    def counted(batch: Floats) -> Floats:
        calls.append(len(batch))
        return function(batch)

    curves = {}
    for name in SAMPLERS:
        explain, points = tools.SAMPLERS[name](counted, background), []
        for budget in BUDGETS:
            calls.clear()
            values = explain(X, budget)
            points.append((sum(calls) / n_rows, tools.error_of(values, truth)))
        curves[name] = np.array(points)
    return curves


def report(n_rows: int, plot: Path) -> bool:
    results = {name: error_curves(each, n_rows) for name, each in tools.functions().items()}
    lines = (
        [name, str(budget), *(f"{c[i, 1]:.1e} ({c[i, 0] / 1000:.0f})" for c in curves.values())]
        for name, curves in results.items()
        for i, budget in enumerate(BUDGETS)
    )
    print("Error (evaluations in thousands)\n")
    print(table(["Function", "Coalitions", *SAMPLERS], lines))
    draw(results, plot)
    is_met = all(
        (curves[f"vecshap {method}"][:, 1] <= curves[f"shap {method}"][:, 1]).all()
        for curves in results.values()
        for method in ("kernel", "permutation")
    )
    print(f"\nAt least as accurate as shap at every budget: {is_met}. The plot is {plot}")
    return is_met


def draw(results: dict[str, dict[str, Floats]], path: Path) -> None:
    from matplotlib.figure import Figure

    colours = {"vecshap": "#0072b2", "shap": "#d55e00", "shapiq": "#777777"}
    styles = {"kernel": "o-", "permutation": "s--"}
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    for ax, (title, curves) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for name, curve in curves.items():
            tool, method = name.split()
            ax.loglog(*curve.T, styles[method], color=colours[tool], markersize=4, label=name)
        ax.set(title=title, xlabel="model evaluations for each row")
        ax.grid(alpha=0.3)
    figure.axes[0].set_ylabel("root mean square error")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10, help="explained for each point of the plot")
    parser.add_argument("--plot", type=Path, default=Path(__file__).parent / "cache/sampling.png")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        sys.exit(not report(arguments.rows, arguments.plot))


if __name__ == "__main__":
    main()
