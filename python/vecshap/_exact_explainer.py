"""Shapley values by their definition: every coalition is evaluated."""

from collections.abc import Iterable
from typing import Any

from vecshap import _core
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import TooLargeError
from vecshap._explainer import BaseExplainer, Floats, Query
from vecshap._players import Groups
from vecshap._running import Progress, RunSettings
from vecshap._tree_solver import TreeSolver


class ExactExplainer(BaseExplainer):
    """Enumerates all coalitions of up to 25 players, not counting those that no split reads.

    It shares no arithmetic with `TreeExplainer`, whose arguments it takes. Behind a link it gives
    the true Shapley values and interactions of that output.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        *,
        model_output: str = "raw",
        feature_perturbation: str = "auto",
        feature_names: Iterable[str] | None = None,
        weights: Any = None,
        groups: Groups | None = None,
        tree_limit: int | None = None,
        combinations: str | None = None,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        ensemble = TreeEnsemble.from_model(model, combinations=combinations)
        try:
            self._solver = TreeSolver(
                _core.TreeEnumerator,
                ensemble,
                data,
                model_output=model_output,
                feature_perturbation=feature_perturbation,
                feature_names=feature_names,
                weights=weights,
                groups=groups,
                tree_limit=tree_limit,
                settings=RunSettings(n_threads, progress),
            )
        except TooLargeError as error:
            raise TooLargeError(
                f"{error}. Use TreeExplainer, which is exact for any number, or join features "
                "with `groups`."
            ) from None

    def shap_interaction_values(self, X: Any) -> Floats:
        return self._solve(X, Query(interactions=True))

    def banzhaf_values(self, X: Any) -> Floats:
        return self._solve(X, Query(banzhaf=True))

    def banzhaf_interaction_values(self, X: Any) -> Floats:
        return self._solve(X, Query(interactions=True, banzhaf=True))
