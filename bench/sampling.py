"""Plots the sampling explainers' error against model evaluations, beside shap's and shapiq's.

Errors are root mean squares against enumeration. Evaluations are the rows that the function was
given, counted as it runs, for each explained row.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import shap
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

import vecshap

N_FEATURES = 14
N_BACKGROUND = 100
BUDGETS = (60, 125, 250, 500, 1000, 2000, 4000, 8000)

Floats = NDArray[np.float64]
Budget = int | Literal["auto"]
Function = Callable[[Floats], Floats]
Explain = Callable[[Floats, Budget], Floats]
"""From rows and a budget of coalitions to values."""


def functions() -> dict[str, Function]:
    random = np.random.default_rng(0)
    w = random.normal(size=N_FEATURES)
    hidden, last = random.normal(size=(N_FEATURES, 16)) / 3, random.normal(size=16)
    return {
        "tanh": lambda X: np.tanh(X @ w),
        "network": lambda X: np.maximum(X @ hidden, 0) @ last,
        "rules": lambda X: (X[:, :4] > -0.5).all(axis=1) + 2.0 * (X[:, 3:9] > -1).all(axis=1),
    }


def rows(n_rows: int, seed: int) -> Floats:
    return np.random.default_rng(seed).normal(size=(n_rows, N_FEATURES))


def our_exact(function: Function, background: Floats) -> Explain:
    explainer = vecshap.ExactExplainer(function, background, n_threads=1)
    return lambda X, _: explainer.shap_values(X)


def our_kernel(function: Function, background: Floats) -> Explain:
    explainer = vecshap.KernelExplainer(function, background, n_threads=1)
    return lambda X, budget: explainer(X, nsamples=budget).values


def our_permutation(function: Function, background: Floats) -> Explain:
    explainer = vecshap.PermutationExplainer(function, background, n_threads=1)
    return lambda X, budget: explainer(X, max_evals=budget).values


def shap_exact(function: Function, background: Floats) -> Explain:
    explainer = shap.ExactExplainer(function, background)
    return lambda X, _: explainer(X, silent=True).values


def shap_kernel(function: Function, background: Floats) -> Explain:
    np.random.seed(0)  # noqa: NPY002 (shap draws from the global generator)
    explainer = shap.KernelExplainer(function, background)
    # Its default keeps only ten features, which would add to its error.
    return lambda X, budget: explainer.shap_values(X, nsamples=budget, l1_reg=False, silent=True)


def shap_permutation(function: Function, background: Floats) -> Explain:
    explainer = shap.PermutationExplainer(function, background, seed=0)
    return lambda X, budget: (
        explainer(X, max_evals=500 if budget == "auto" else budget, silent=True).values
    )


def shapiq_tool(approximator: str, **options: bool) -> Callable[[Function, Floats], Explain]:
    def build(function: Function, background: Floats) -> Explain:
        import shapiq

        def explain_row(row: Floats, budget: Budget, seed: int) -> Floats:
            def game(coalitions: NDArray[np.bool_]) -> Floats:
                mixed = np.where(coalitions.reshape(-1, 1, N_FEATURES), row, background)
                return function(mixed.reshape(-1, N_FEATURES)).reshape(len(mixed), -1).mean(axis=1)

            solver = getattr(shapiq, approximator)(N_FEATURES, random_state=seed, **options)
            found = solver.approximate(budget, game)
            return np.array([found[(player,)] for player in range(N_FEATURES)])

        return lambda X, budget: np.array([explain_row(x, budget, i) for i, x in enumerate(X)])

    return build


SAMPLERS = {
    "vecshap kernel": our_kernel,
    "shap kernel": shap_kernel,
    "shapiq kernel": shapiq_tool("KernelSHAP", pairing_trick=True),
    "vecshap permutation": our_permutation,
    "shap permutation": shap_permutation,
    "shapiq permutation": shapiq_tool("PermutationSamplingSV"),
}


def error_of(values: Floats, truth: Floats) -> float:
    return float(np.sqrt(np.mean((values - truth) ** 2)))


def error_curves(function: Function, n_rows: int) -> dict[str, Floats]:
    """For each sampler, its (evaluations, error) at each budget."""
    background, X = rows(N_BACKGROUND, 1), rows(n_rows, 2)
    truth = our_exact(function, background)(X, "auto")
    calls: list[int] = []

    def counted(batch: Floats) -> Floats:
        calls.append(len(batch))
        return function(batch)

    curves = {}
    for name, build in SAMPLERS.items():
        explain, points = build(counted, background), []
        for budget in BUDGETS:
            calls.clear()
            values = explain(X, budget)
            points.append((sum(calls) / n_rows, error_of(values, truth)))
        curves[name] = np.array(points)
    return curves


def error(n_rows: int, plot: Path) -> bool:
    results = {name: error_curves(function, n_rows) for name, function in functions().items()}
    print("Error (evaluations in thousands)\n")
    print("| Function | Coalitions | " + " | ".join(SAMPLERS) + " |")
    print("|---" * (2 + len(SAMPLERS)) + "|")
    for name, curves in results.items():
        for i, budget in enumerate(BUDGETS):
            cells = [f"{curve[i, 1]:.1e} ({curve[i, 0] / 1000:.0f})" for curve in curves.values()]
            print(f"| {name} | {budget} | " + " | ".join(cells) + " |")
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
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=10, help="explained for each point of the plot")
    parser.add_argument("--plot", type=Path, default=Path(__file__).parent / "cache/sampling.png")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        sys.exit(not error(arguments.rows, arguments.plot))


if __name__ == "__main__":
    main()
