"""What every explainer shares: reading rows, shaping results and streaming batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._data.inputs import as_table
from vecshap._data.schema import Label
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError
from vecshap._explainers.layout import Layout
from vecshap._explainers.players import Players
from vecshap._explanation.explanation import Explanation
from vecshap._explanation.rounding import Rounding
from vecshap._support.advice import memory_advice
from vecshap._support.allocation import FLOAT64, allocate, reports_memory
from vecshap._support.running import RunSettings

Floats = NDArray[np.float64]


class Query(NamedTuple):
    interactions: bool = False
    banzhaf: bool = False
    y: Any = None
    check_additivity: bool = True
    budget: int | None = None
    """The coalitions that a sampler may evaluate for each background row."""

    def refuse_labels(self) -> None:
        if self.y is not None:
            raise InputError('`y` is only for model_output="log_loss" of trees: leave it out')


class Solver(ABC):
    """One way to compute values. Its arrays always have an axis of rows and one of outputs."""

    players: Players
    settings: RunSettings
    n_outputs: int
    output_names: list[Label] | None
    explained_class: Label | None = None
    method: str
    units: str
    dtype: np.dtype[Any] = FLOAT64

    @abstractmethod
    def expected_value(self) -> Floats:
        """(outputs,)."""

    @abstractmethod
    def solve(self, layout: Layout, query: Query) -> Floats:
        """(rows, layout.size[, layout.size], outputs)."""

    @abstractmethod
    def rounding(self, values: Floats, base_values: Floats) -> Rounding:
        """The bound on the rounding error of these results, for (rows, outputs) or (outputs,)."""

    def as_table(self, rows: Any) -> Table:
        return as_table(rows)

    def estimate(self, layout: Layout, query: Query) -> tuple[Floats, Floats | None]:
        """The result of `solve`, and its standard errors if it is sampled."""
        return self.solve(layout, query), None

    def base_values(self, n_rows: int, y: Any) -> Floats:
        """(rows, outputs)."""
        return self.expected_value()[None].repeat(n_rows, axis=0)

    def empty_result(self, n_rows: int, size: int, interactions: bool) -> Floats:
        if not interactions:
            fewer_rows = memory_advice("Use iter_explain on batches of rows.")
            return allocate((n_rows, size, self.n_outputs), fewer_rows, self.dtype)
        return allocate(
            (n_rows, size, size, self.n_outputs),
            "TreeExplainer's shap_interaction_values(X, pairs=[...]) gives chosen cells, and its "
            "top_interactions(X) ranks all pairs.",
            self.dtype,
        )


class BaseExplainer:
    """Results follow the caller's column order. Their last axis is the output's, if there are
    several, and a 1-D row gives results with no axis of rows."""

    _solver: Solver

    @property
    def expected_value(self) -> float | Floats:
        """The output that the values start from: a float, or one for each output."""
        mean = self._solver.expected_value()
        return float(mean[0]) if len(mean) == 1 else mean.copy()

    def shap_values(self, X: Any, y: Any = None, *, check_additivity: bool = True) -> Floats:
        """(n, p) or (n, p, k). `y` is for model_output="log_loss"."""
        return self._solve(X, Query(y=y, check_additivity=check_additivity))

    def __call__(
        self, X: Any, y: Any = None, interactions: bool = False, check_additivity: bool = True
    ) -> Explanation:
        return self._explain(X, Query(interactions, False, y, check_additivity))

    def iter_explain(self, batches: Iterable[Any], **options: Any) -> Iterator[Explanation]:
        """One Explanation for each batch of rows. `options` are those of a call."""
        if hasattr(batches, "shape") or not isinstance(batches, Iterable):
            raise InputTypeError(
                f"iter_explain takes an iterable of tables, not a {type(batches).__name__}"
            )
        return (self(batch, **options) for batch in batches)

    def _place(self, X: Any) -> Layout:
        return Layout(self._solver.players, self._solver.as_table(X))

    @reports_memory
    def _solve(self, X: Any, query: Query) -> Floats:
        layout = self._place(X)
        return shaped(self._solver.solve(layout, query), layout.table)

    @reports_memory
    def _explain(self, X: Any, query: Query) -> Explanation:
        layout = self._place(X)
        values, errors = self._solver.estimate(layout, query)
        base_values = self._solver.base_values(len(values), query.y)
        return self._explanation(layout, values, base_values, errors)

    def _explanation(
        self, layout: Layout, values: Floats, base_values: Floats, errors: Floats | None = None
    ) -> Explanation:
        solver, table = self._solver, layout.table
        data, index = layout.data(), table.index
        absolute, relative = solver.rounding(values, base_values)
        absolute = shaped(np.broadcast_to(absolute, base_values.shape), table)
        return Explanation(
            values=shaped(values, table),
            base_values=shaped(base_values, table),
            data=data[0] if table.is_one_row else data,
            feature_names=layout.names,
            unused_features=layout.unused_names,
            unused_integers=layout.unused_integers() if data.dtype.kind == "f" else None,
            output_names=None if solver.output_names is None else list(solver.output_names),
            instance_names=None if index is None else index.copy(),
            groups=layout.groups(),
            categorical_features=layout.categorical_names,
            rounding=Rounding(absolute, relative),
            error_std=None if errors is None else shaped(errors, table),
            method=solver.method,
            units=solver.units,
            explained_class=solver.explained_class,
            axes=("row",) * (not table.is_one_row)
            + ("feature",) * (values.ndim - 2)
            + ("output",) * (solver.n_outputs > 1),
        )


def output_sizes(values: Floats, base_values: Floats) -> Floats:
    """(rows, outputs): the magnitude of each row's output plus that of its base value."""
    outputs = base_values + values.sum(axis=tuple(range(1, values.ndim - 1)), dtype=np.float64)
    return np.asarray(np.abs(outputs) + np.abs(base_values))


def shaped(result: Floats, table: Table) -> Floats:
    """Drop the axis of rows for a 1-D row, and that of outputs if there is one."""
    result = result[..., 0] if result.shape[-1] == 1 else result
    return result[0] if table.is_one_row else result


def as_numbers(name: str, given: Any) -> Floats:
    try:
        return np.ascontiguousarray(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(f"{name} must be numbers: {error}") from error


def per_row(name: str, given: Any, n_rows: int, width: int) -> Floats:
    """An argument with `width` finite numbers for each row, as (n_rows, width)."""
    numbers = as_numbers(name, given)
    shapes = [(n_rows, width), *[(n_rows * width,)] * (n_rows == 1 or width == 1)]
    if numbers.shape not in shapes:
        raise InputError(f"{name} has shape {numbers.shape}, but should have {shapes[-1]}")
    numbers = numbers.reshape(n_rows, width)
    for row, k in np.argwhere(~np.isfinite(numbers))[:1]:
        raise InputError(f"{name} is {numbers[row, k]} for row {row}")
    return numbers


def background_weights(weights: Any, background: Table | None) -> Floats | None:
    """A checked copy of `weights`, for a background that is checked to have rows."""
    if background is not None and background.n_rows == 0:
        raise InputError("the background `data` has no rows")
    if weights is None:
        return None
    if background is None:
        raise InputError("`weights` are for the rows of `data`, and there is no `data`")
    numbers = per_row("weights", weights, background.n_rows, 1)[:, 0].copy()
    for row in np.flatnonzero(numbers < 0)[:1]:
        raise InputError(f"the weight of background row {row} is negative: {numbers[row]}")
    if not numbers.any():
        raise InputError("the background's weights are all zero")
    return numbers


def background_shares(subject: str, data: Any, weights: Any) -> tuple[Table, Floats]:
    """The background that explaining `subject` needs, and its weights scaled to sum to one."""
    if data is None:
        raise InputError(f"explaining {subject} needs background rows: pass `data`")
    background = as_table(data)
    if background.n_columns == 0:
        raise InputError("the background `data` has no columns")
    given = background_weights(weights, background)
    shares = np.ones(background.n_rows) if given is None else given / given.max()
    return background, shares / shares.sum()
