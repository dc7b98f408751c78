"""The fast, exact explainer of tree ensembles."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vecshap import _core
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import InputError, InputTypeError
from vecshap._explainers.base import BaseExplainer, Floats, Query, per_row, shaped
from vecshap._explainers.layout import Layout
from vecshap._explainers.players import Groups
from vecshap._explainers.tree.pairs import pair_slices, total_magnitudes
from vecshap._explainers.tree.solver import TreeSolver, read_trees
from vecshap._explanation.explanation import Explanation
from vecshap._support.allocation import allocate, reports_memory
from vecshap._support.arguments import require_count, require_dtype
from vecshap._support.running import Progress, RunSettings

Pairs = Iterable[Sequence[str | int]]


class TreeExplainer(BaseExplainer):
    """Exact SHAP values, interactions and Banzhaf values of a sum of trees.

    Parameters
    ----------
    model
        A fitted model or Pipeline, the path of a model file, or a `TreeEnsemble`.
    data
        Background rows. Every one is used.
    model_output
        "raw", or with `data`: "probability", "predict_proba", "response" or "log_loss". Values
        behind a link add up to that output, but only `ExactExplainer` gives its Shapley values.
    feature_perturbation
        "interventional" (the default with `data`) or "tree_path_dependent", for which `data`
        replaces the covers from training.
    feature_names
        Labels for the model's features, in its order.
    weights
        One for each row of `data`.
    groups
        {"name": [columns]}: each group is one player.
    tree_limit
        The number of boosting rounds to use.
    outputs
        The label or position of one output, or a list of them, as in `explanation[..., outputs]`.
        Only those are computed. `model`, `y` and `base_margin` are still the whole model's. A
        binary model with one output takes either class, and by default explains the second.
    combinations
        As for `TreeEnsemble.from_model`.
    max_pairs
        Behind a link, time grows as rows x background rows; a call with more pairs is refused.
    dtype
        Of the values. "float32" halves their memory and can be faster, with about six digits.
    n_threads
        By default OpenMP's setting, within the container's CPU quota. It changes no result.
    progress
        Whether calls longer than a second show a bar. "auto": in a terminal or notebook.
    """

    _solver: TreeSolver

    @reports_memory
    def __init__(
        self,
        model: Any,
        data: Any = None,
        model_output: str = "raw",
        feature_perturbation: str = "auto",
        feature_names: Iterable[str] | None = None,
        *,
        weights: Any = None,
        groups: Groups | None = None,
        tree_limit: int | None = None,
        outputs: Any = None,
        combinations: str | None = None,
        max_pairs: int = 10**9,
        dtype: DTypeLike = "float64",
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self._max_pairs = require_count("max_pairs", max_pairs)
        self._solver = TreeSolver(
            _core.TreeExplainer,
            read_trees(model, tree_limit, combinations),
            data,
            model_output=model_output,
            feature_perturbation=feature_perturbation,
            feature_names=feature_names,
            weights=weights,
            groups=groups,
            tree_limit=tree_limit,
            outputs=outputs,
            settings=RunSettings(n_threads, progress),
            dtype=require_dtype(dtype),
        )

    @property
    def model(self) -> TreeEnsemble:
        """The trees that are explained, after `tree_limit` and any recount of covers."""
        return self._solver.ensemble

    @reports_memory
    def __call__(
        self,
        X: Any,
        y: Any = None,
        interactions: bool = False,
        check_additivity: bool = True,
        *,
        base_margin: Any = None,
    ) -> Explanation:
        """`base_margin` replaces the model's base score, so it changes only `base_values`."""
        if interactions:
            self._require_raw("interactions")
        if base_margin is None:
            return super().__call__(X, y, interactions, check_additivity)
        if self._solver.is_linked:
            raise InputError('base_margin shifts only the raw output: use model_output="raw"')
        layout = self._place(X)
        margins = per_row("base_margin", base_margin, layout.table.n_rows, self.model.n_outputs)
        shifts = self._solver.of_chosen(margins - self.model._trees.base_value)
        values = self._solver.solve(layout, Query(interactions, False, y, check_additivity))
        return self._explanation(layout, values, self._solver.expected_value() + shifts)

    def shap_interaction_values(self, X: Any, *, pairs: Pairs | None = None) -> Floats:
        """(n, p, p[, k]): off the diagonal, half of each pair's Shapley interaction index, and on
        it, the rest of the SHAP value. With `pairs` of names or positions, only those cells:
        (n, len(pairs)[, k])."""
        return self._interactions(X, pairs, banzhaf=False)

    def banzhaf_values(self, X: Any) -> Floats:
        """As `shap_values`, but every coalition weighs the same. They need not add up."""
        self._require_raw("Banzhaf values")
        return self._solve(X, Query(banzhaf=True))

    def banzhaf_interaction_values(self, X: Any, *, pairs: Pairs | None = None) -> Floats:
        """As `shap_interaction_values`, with rows that sum to the Banzhaf values."""
        return self._interactions(X, pairs, banzhaf=True)

    @reports_memory
    def top_interactions(self, X: Any, k: int = 20) -> list[tuple[str, str, float]]:
        """The `k` pairs whose cell has the greatest mean magnitude over rows and outputs, as
        (name, name, mean), strongest first. A pair whose cells are zero or rounding noise is left
        out. Memory grows with neither rows nor outputs."""
        k = require_count("k", k)
        self._require_raw("interactions")
        self._solver.check_interactions()
        layout = self._place(X)
        if layout.table.n_rows == 0:
            raise InputError("top_interactions needs at least one row")
        pairs, totals = total_magnitudes(self._solver, layout)
        pairs, totals = pairs[totals > 0], totals[totals > 0]
        if k < len(pairs):  # Sorting millions of pairs would take seconds.
            is_strong = totals >= np.partition(totals, -k)[-k]
            pairs, totals = pairs[is_strong], totals[is_strong]
        first, second = np.sort(layout.positions[pairs], axis=1).T
        return [
            (
                layout.names[first[i]],
                layout.names[second[i]],
                float(totals[i] / layout.table.n_rows),
            )
            for i in np.lexsort((second, first, -totals))[:k]
        ]

    def _place(self, X: Any) -> Layout:
        layout = super()._place(X)
        if self._solver.is_linked:
            self._solver.require_few_pairs(layout.table.n_rows, self._max_pairs)
        return layout

    def _require_raw(self, what: str) -> None:
        if self._solver.is_linked:
            raise InputError(
                f'{what} are not defined behind a link: use model_output="raw", or ExactExplainer'
            )

    @reports_memory
    def _interactions(self, X: Any, pairs: Pairs | None, *, banzhaf: bool) -> Floats:
        self._require_raw("interactions")
        if pairs is None:
            return self._solve(X, Query(interactions=True, banzhaf=banzhaf))
        self._solver.check_interactions()
        layout = self._place(X)
        players = layout.players_named(_flattened(pairs)).reshape(-1, 2)
        is_read = ((players >= 0) & (players < self._solver.core.n_players)).all(axis=1)
        shape = (layout.table.n_rows, len(players), self._solver.n_outputs)
        result = allocate(shape, "Ask for fewer pairs or fewer rows.", self._solver.dtype)
        result[:, ~is_read] = 0
        for rows, cells in pair_slices(self._solver, layout, players[is_read], banzhaf=banzhaf):
            result[rows, is_read] = cells
        return shaped(result, layout.table)


def _flattened(pairs: Pairs) -> list[str | int]:
    keys: list[str | int] = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputTypeError(f"pairs must be a list of (feature, feature), but holds {pair!r}")
        keys.extend(pair)
    return keys
