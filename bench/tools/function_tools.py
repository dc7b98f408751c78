"""Three functions that are not trees, and how each tool explains them."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import shap
from measuring.agreement import Floats
from numpy.typing import NDArray

import vecshap

N_FEATURES = 14
N_BACKGROUND = 100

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
