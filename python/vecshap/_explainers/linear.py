"""The closed form for linear models: coefficient x (value - background mean)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecshap._converters.estimators import (
    is_a,
    look_up,
    overrides,
    require_fitted,
    scores_pairs_of_classes,
)
from vecshap._data.encoding import Matrix, SparseRows, encode
from vecshap._data.inputs import as_table
from vecshap._data.schema import Label, Schema
from vecshap._data.table import Table
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._explainers.base import (
    BaseExplainer,
    Floats,
    Query,
    Solver,
    as_numbers,
    background_shares,
)
from vecshap._explainers.layout import Layout
from vecshap._explainers.players import Groups, Players
from vecshap._explanation.rounding import DOUBLE_ERROR, Rounding
from vecshap._support.allocation import reports_memory
from vecshap._support.running import Progress, Run, RunSettings

# The scikit-learn classes whose raw output is X @ coef_.T + intercept_, with its units.
_UNITS = {
    "LinearModel": "model output",
    "BaseSGDRegressor": "model output",
    "LinearClassifierMixin": "decision function",
    "LogisticRegression": "log-odds",
    **dict.fromkeys(("PoissonRegressor", "GammaRegressor", "TweedieRegressor"), "linear predictor"),
}
# The same, with a linear kernel.
_SVM_UNITS = {
    **dict.fromkeys(("SVR", "NuSVR"), "model output"),
    **dict.fromkeys(("SVC", "NuSVC", "OneClassSVM"), "decision function"),
}


class LinearExplainer(BaseExplainer):
    """Exact interventional SHAP values of a linear model's raw output.

    `model` is a fitted linear model of scikit-learn, or (coef, intercept) with `coef` of shape (p,)
    or (k, p). The other arguments are those of `TreeExplainer`.
    """

    @reports_memory
    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        feature_names: Iterable[str] | None = None,
        weights: Any = None,
        groups: Groups | None = None,
        progress: Progress = "auto",
    ) -> None:
        settings = RunSettings(progress=progress)
        self._solver = _LinearSolver(_read(model), data, feature_names, weights, groups, settings)

    def shap_interaction_values(self, X: Any) -> Floats:
        """(n, p, p[, k]), with the SHAP values on the diagonal and zeros off it."""
        return self._solve(X, Query(interactions=True))


def is_linear(model: Any) -> bool:
    if isinstance(model, tuple):
        return len(model) == 2
    model = _best_estimator(model)
    return _units(model) is not None and not (
        overrides(model, "predict") or overrides(model, "decision_function")
    )


def _units(model: Any) -> str | None:
    """None unless the model's raw output is linear."""
    if getattr(model, "kernel", None) != "linear":
        return look_up(_UNITS, model)
    return None if _counts_votes(model) else look_up(_SVM_UNITS, model)


def _counts_votes(model: Any) -> bool:
    """With more than two classes, an SVC's default output counts the votes of its linear scores."""
    return (
        getattr(model, "kernel", None) == "linear"
        and look_up(_SVM_UNITS, model) is not None
        and len(getattr(model, "classes_", ())) > 2
        and not scores_pairs_of_classes(model, "decision_function")
    )


@dataclass(frozen=True)
class _LinearModel:
    coef: Floats
    """(outputs, features)."""
    intercept: Floats
    names: tuple[str, ...] | None = None
    output_names: list[Label] | None = None
    units: str = "model output"
    explained_class: Label | None = None


def _best_estimator(model: Any) -> Any:
    return getattr(model, "best_estimator_", model) if is_a(model, "BaseSearchCV") else model


def _read(model: Any) -> _LinearModel:
    if not is_linear(model):
        if _counts_votes(_best_estimator(model)):
            raise UnsupportedModelError(
                f"with over two classes, this {type(model).__name__}'s output counts the votes of "
                'its linear scores. Set decision_function_shape="ovo" to explain the score of each '
                "pair of classes, or use vecshap.Explainer(model, data) for the votes."
            )
        raise UnsupportedModelError(
            f"this {type(model).__name__} is neither (coef, intercept) nor a linear model of "
            "scikit-learn. Use vecshap.Explainer(model, data), which explains any model."
        )
    if isinstance(model, tuple):
        terms = _checked_terms(*model)
        return _LinearModel(*terms, as_table(model[0]).names if np.ndim(model[0]) else None)
    model = _best_estimator(model)
    require_fitted(model)
    coef, intercept = _checked_terms(model.coef_, model.intercept_)
    names = getattr(model, "feature_names_in_", None)
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    is_by_class = not scores_pairs_of_classes(model, "decision_function")
    return _LinearModel(
        coef,
        intercept,
        None if names is None else tuple(map(str, names)),
        classes if len(classes) == len(coef) > 1 and is_by_class else None,
        _units(model) or _LinearModel.units,
        classes[1] if (len(coef), len(classes)) == (1, 2) else None,
    )


def _checked_terms(coef: Any, intercept: Any) -> tuple[Floats, Floats]:
    coef = np.atleast_2d(as_numbers("coef", coef.toarray() if hasattr(coef, "tocsr") else coef))
    intercept = as_numbers("intercept", intercept)
    if coef.ndim > 2 or not coef.size or intercept.shape not in ((1,), (len(coef),)):
        raise ModelError(
            f"coef has shape {coef.shape} and intercept {intercept.shape}, but they must be "
            "(features,) and a number, or (outputs, features) and (outputs,)"
        )
    for name, terms in (("coef", coef), ("intercept", intercept)):
        for term in terms[~np.isfinite(terms)][:1]:
            raise ModelError(f"the linear model's {name} holds {term}")
    return coef.copy(), intercept.copy()


class _LinearSolver(Solver):
    method = "linear, interventional"

    def __init__(
        self,
        model: _LinearModel,
        data: Any,
        feature_names: Any,
        weights: Any,
        groups: Groups | None,
        settings: RunSettings,
    ) -> None:
        background, shares = background_shares("a linear model", data, weights)
        self._coef, self.settings = model.coef.T, settings
        self.output_names, self.units = model.output_names, model.units
        self.explained_class = model.explained_class
        self.n_outputs, n_features = model.coef.shape
        schema = Schema(
            n_features=n_features, names=model.names, allows_nan=False, allows_infinity=False
        )
        self.players = Players(schema, groups, feature_names, background)
        matrix = encode(schema, Layout(self.players, background).features)
        self._mean = _weighted_mean(matrix, shares, np.asarray)
        # A mean is a running sum, and each row may add half a unit in the last place to its error.
        error = DOUBLE_ERROR + len(shares) * np.finfo(np.float64).eps / 2
        self._error: Floats = error * _weighted_mean(matrix, shares, np.abs) @ np.abs(self._coef)
        self._expected: Floats = self._mean @ self._coef + model.intercept

    def expected_value(self) -> Floats:
        return self._expected

    def rounding(self, values: Floats, base_values: Floats) -> Rounding:
        return Rounding(self._error)

    def solve(self, layout: Layout, query: Query) -> Floats:
        query.refuse_labels()
        result = self.empty_result(layout.table.n_rows, layout.size, query.interactions)
        is_direct = layout.is_identity and not query.interactions
        at = layout.positions[self.players.of_feature]
        with Run(self.settings, layout.table.n_rows) as run:
            for rows, deviations in self._deviations(layout.features, run):
                if is_direct:
                    np.multiply(deviations[..., None], self._coef, out=result[rows])
                    continue
                result[rows] = 0
                cells: Any = (slice(None), *[at] * (1 + query.interactions))
                np.add.at(result[rows], cells, deviations[..., None] * self._coef)
        return result

    def _deviations(self, features: Table, run: Run) -> Iterator[tuple[slice, Floats]]:
        for rows in run.slices(self._coef.size, 1):
            matrix = encode(self.players.schema, features.rows(rows.start, rows.stop))
            if isinstance(matrix, SparseRows):
                deviations = np.tile(-self._mean, (rows.stop - rows.start, 1))
                deviations[_row_of_entries(matrix), matrix.columns] += matrix.values
                yield rows, deviations
            else:
                yield rows, np.subtract(matrix, self._mean, dtype=np.float64)


def _weighted_mean(matrix: Matrix, shares: Floats, of: Callable[[Any], Any]) -> Floats:
    if not isinstance(matrix, SparseRows):
        return np.asarray(np.einsum("r,rf->f", shares, of(matrix)))
    terms = of(matrix.values) * shares[_row_of_entries(matrix)]
    return np.bincount(matrix.columns, terms, matrix.n_columns).astype(np.float64)


def _row_of_entries(matrix: SparseRows) -> Any:
    return np.repeat(np.arange(len(matrix.row_offsets) - 1), np.diff(matrix.row_offsets))
