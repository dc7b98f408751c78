"""Shapley values by their definition: every coalition is evaluated."""

import os
from collections.abc import Iterable
from typing import Any

from vecshap import _core
from vecshap._converters.estimators import has_custom_prediction
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import InputError, TooLargeError, UnsupportedModelError
from vecshap._explainers.base import BaseExplainer, Floats, Query
from vecshap._explainers.function.coalition_plans import Plan
from vecshap._explainers.function.prediction import as_prediction
from vecshap._explainers.function.solver import BATCH_SIZE, FunctionSolver
from vecshap._explainers.layout import Layout
from vecshap._explainers.players import Groups
from vecshap._explainers.tree.solver import TreeSolver, read_trees
from vecshap._explanation.explanation import Explanation
from vecshap._model.verify import FailedCheckError
from vecshap._support.allocation import reports_memory
from vecshap._support.arguments import require_count
from vecshap._support.running import Progress, RunSettings


class ExactExplainer(BaseExplainer):
    """Enumerates all coalitions of up to 25 players, for trees or for any function or model.

    For trees it takes the arguments of `TreeExplainer`, with which it shares no arithmetic, and
    counts only the players that some split reads. For a transformed output, such as a probability,
    it gives the true Shapley values and interactions of that output.

    For anything else it takes the arguments of `PermutationExplainer`, and counts only the players
    at which a row and a background row differ.
    """

    _max_pairs: int | None = None
    """For trees. A function's solver has its own."""

    @reports_memory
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
        outputs: Any = None,
        combinations: str | None = None,
        max_pairs: int | None = None,
        batch_size: int | None = None,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        settings = RunSettings(n_threads, progress)
        asks_for_trees = feature_perturbation not in ("auto", "interventional") or (
            tree_limit is not None or outputs is not None or combinations is not None
        )
        if asks_for_trees and callable(model):
            raise InputError(
                "feature_perturbation, tree_limit, outputs and combinations are for trees"
            )
        if asks_for_trees:
            model = read_trees(model, tree_limit, combinations)
        ensemble = trees_of(model, has_data=data is not None)
        if ensemble is None:
            self._solver = FunctionSolver(
                as_prediction(model, model_output),
                data,
                Plan(),
                feature_names=feature_names,
                weights=weights,
                groups=groups,
                max_pairs=max_pairs,
                batch_size=BATCH_SIZE if batch_size is None else batch_size,
                settings=settings,
            )
            return
        if batch_size is not None:
            raise InputError("batch_size is for a model that is called, and this is read as trees")
        if max_pairs is not None:
            if data is None or feature_perturbation == "tree_path_dependent":
                raise InputError("max_pairs counts pairs with background rows, and there are none")
            self._max_pairs = require_count("max_pairs", max_pairs)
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
                outputs=outputs,
                settings=settings,
            )
        except TooLargeError as error:
            raise TooLargeError(
                f"{error}. Use TreeExplainer, which is exact for any number, or join features "
                "with `groups`."
            ) from None

    def __call__(
        self,
        X: Any,
        y: Any = None,
        interactions: bool = False,
        check_additivity: bool = True,
        *,
        max_evals: object = "auto",
    ) -> Explanation:
        """`max_evals` has no effect: it lets one call serve whichever explainer `Explainer` picks
        for a function."""
        return super().__call__(X, y, interactions, check_additivity)

    def shap_interaction_values(self, X: Any, y: Any = None) -> Floats:
        return self._solve(X, Query(interactions=True, y=y))

    def banzhaf_values(self, X: Any, y: Any = None) -> Floats:
        return self._solve(X, Query(banzhaf=True, y=y))

    def banzhaf_interaction_values(self, X: Any, y: Any = None) -> Floats:
        return self._solve(X, Query(interactions=True, banzhaf=True, y=y))

    def _place(self, X: Any) -> Layout:
        layout = super()._place(X)
        if self._max_pairs is not None and isinstance(self._solver, TreeSolver):
            self._solver.require_few_pairs(layout.table.n_rows, self._max_pairs)
        return layout


def trees_of(model: Any, *, has_data: bool) -> TreeEnsemble | None:
    """The model's trees, or None if it is a valid model that must be explained by calling it."""
    try:
        return TreeEnsemble.from_model(model)
    except UnsupportedModelError as refusal:
        if isinstance(model, str | os.PathLike):  # A file cannot be called.
            raise
        if isinstance(refusal, FailedCheckError) and not has_custom_prediction(model):
            raise
        if has_data or callable(model):
            return None
        raise UnsupportedModelError(
            f"without background `data`, only trees can be explained, and {refusal}"
        ) from None
