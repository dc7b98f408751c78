"""Explainers that estimate the values of any function from a sample of coalitions."""

from collections.abc import Iterable
from typing import Any, Literal

from vecshap._errors import InputError
from vecshap._explainers.base import BaseExplainer, Floats, Query
from vecshap._explainers.function.coalition_plans import KernelPlan, PermutationPlan
from vecshap._explainers.function.prediction import as_prediction
from vecshap._explainers.function.solver import BATCH_SIZE, FunctionSolver
from vecshap._explainers.players import Groups
from vecshap._explanation.explanation import Explanation
from vecshap._support.allocation import reports_memory
from vecshap._support.arguments import require_count
from vecshap._support.running import Progress, RunSettings

Budget = int | Literal["auto"]


class KernelExplainer(BaseExplainer):
    """Estimates SHAP values by the Shapley-kernel regression, with standard errors.

    The values add up exactly, and are exact once `nsamples` covers every coalition. With
    link="logit" they add up to the log-odds of the output. The other arguments are those of
    `PermutationExplainer`.
    """

    @reports_memory
    def __init__(
        self,
        model: Any,
        data: Any,
        feature_names: Iterable[str] | None = None,
        link: str = "identity",
        *,
        seed: int = 0,
        model_output: str = "raw",
        weights: Any = None,
        groups: Groups | None = None,
        max_pairs: int | None = None,
        batch_size: int = BATCH_SIZE,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._solver = FunctionSolver(
            as_prediction(model, model_output),
            data,
            KernelPlan(seed),
            link=link,
            feature_names=feature_names,
            weights=weights,
            groups=groups,
            max_pairs=max_pairs,
            batch_size=batch_size,
            settings=RunSettings(n_threads, progress),
        )

    def shap_values(
        self, X: Any, nsamples: Budget = "auto", *, check_additivity: bool = True
    ) -> Floats:
        """(n, p) or (n, p, k), from at most `nsamples` coalitions for each background row."""
        return self._solve(X, Query(budget=_checked("nsamples", nsamples)))

    def __call__(
        self,
        X: Any,
        y: Any = None,
        interactions: bool = False,
        check_additivity: bool = True,
        *,
        nsamples: Budget = "auto",
        max_evals: Budget = "auto",
    ) -> Explanation:
        """`max_evals` is another name for `nsamples`, for code written for shap's `Explainer`."""
        budgets = _checked("nsamples", nsamples), _checked("max_evals", max_evals)
        if all(budgets):
            raise InputError("nsamples and max_evals are one setting: pass only one of them")
        return self._explain(X, Query(interactions, y=y, budget=budgets[0] or budgets[1]))


class PermutationExplainer(BaseExplainer):
    """Estimates SHAP values from random permutations of the players, with standard errors.

    The values add up exactly, and are exact once `max_evals` covers every coalition.

    Parameters
    ----------
    model
        A function from a table like `data` to (n,) or (n, k) numbers, or a fitted model.
    data
        Background rows. Every one is used.
    seed
        Fixes the sample. A row's result does not depend on the other rows.
    model_output
        For a model: "raw", "probability", "predict_proba" or "response".
    max_pairs
        A call with more rows x background rows is refused. By default, as many as take two
        billion evaluations.
    batch_size
        The most rows that the function gets at once.

    The other arguments are those of `TreeExplainer`.
    """

    @reports_memory
    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        seed: int = 0,
        model_output: str = "raw",
        feature_names: Iterable[str] | None = None,
        weights: Any = None,
        groups: Groups | None = None,
        max_pairs: int | None = None,
        batch_size: int = BATCH_SIZE,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._solver = FunctionSolver(
            as_prediction(model, model_output),
            data,
            PermutationPlan(seed),
            feature_names=feature_names,
            weights=weights,
            groups=groups,
            max_pairs=max_pairs,
            batch_size=batch_size,
            settings=RunSettings(n_threads, progress),
        )

    def shap_values(  # type: ignore[override]
        self, X: Any, *, max_evals: Budget = "auto", check_additivity: bool = True
    ) -> Floats:
        """(n, p) or (n, p, k), from at most `max_evals` coalitions for each background row."""
        return self._solve(X, Query(budget=_checked("max_evals", max_evals)))

    def __call__(
        self,
        X: Any,
        y: Any = None,
        interactions: bool = False,
        check_additivity: bool = True,
        *,
        max_evals: Budget = "auto",
    ) -> Explanation:
        return self._explain(X, Query(interactions, y=y, budget=_checked("max_evals", max_evals)))


def _checked(name: str, budget: Budget) -> int | None:
    return None if budget == "auto" else require_count(name, budget)
