"""Converts a scikit-learn Pipeline, so that its trees credit the raw columns."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from types import NoneType
from typing import Any

import numpy as np

from vecshap._converters.estimators import (
    require_fitted,
    require_own_prediction,
    transforming_steps,
)
from vecshap._converters.sklearn.inputs import column_sources, feature_names
from vecshap._converters.sklearn.missing_labels import (
    LabelTypes,
    as_pandas,
    other_null,
    with_known_nulls,
)
from vecshap._converters.sklearn.pipeline_lineage import (
    Step,
    first_reader,
    runs_custom_code,
    trace,
    untraceable,
)
from vecshap._data.categories import Place
from vecshap._data.encoding import SparseRows, encode_derived
from vecshap._data.frames import ArrowTable, PandasTable, PolarsTable
from vecshap._data.inputs import as_table
from vecshap._data.schema import Schema
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError, ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion
from vecshap._model.verify import check_conversion

# Every other row, reversed: this changes a batch's statistics and each row's neighbours.
_TRIAL_ROWS = slice(None, None, -2)


@dataclass(frozen=True)
class _Transform:
    """Runs a Pipeline's steps, then encodes their output as its last step would."""

    steps: tuple[Step, ...]
    names: tuple[str, ...] | None
    final: Schema
    sources: tuple[tuple[int, ...], ...]
    custom_steps: tuple[str, ...]
    label_types: LabelTypes
    description: str = "a scikit-learn Pipeline"

    @property
    def inner_schemas(self) -> list[Schema]:
        return [self.final]

    def __call__(self, table: Table) -> Any:
        if not table.n_rows:  # scikit-learn refuses to transform nothing.
            return np.empty((0, len(self.sources)))
        columns = self._columns(self._as_in_training(table), table)
        if not (self._is_respelt(table) or table.is_sparse):
            self._require_known_nulls(table, columns)
        # Rows that come in one piece are transformed just as the Pipeline's own `predict` does it.
        if self.custom_steps and table.is_part and table.n_rows > 1:
            self._require_row_by_row(table, columns)
        return columns

    def _require_known_nulls(self, table: Table, columns: Any) -> None:
        """The steps got the caller's own table, as in `predict`, so it cannot be mended."""
        if not (found := other_null(table, self.label_types)) or not find_spec("pandas"):
            return
        respelt = with_known_nulls(self._converted(table), self.label_types)
        if not _are_close(self._columns(respelt, table), columns):
            position, row, cell = found
            known = "None" if NoneType in self.label_types[position] else "NaN"
            raise InputError(
                f"{Place(table, position, self.names).holding(cell, row)}, but the Pipeline was "
                f"fitted with {known} for a missing label, and takes this for a new category. "
                f"Write {known} there, or pass pyarrow.table(X), whose nulls are read as {known}"
            )

    def _require_row_by_row(self, table: Table, columns: Any) -> None:
        rows = self._as_in_training(table)[_TRIAL_ROWS]
        if isinstance(table, ArrowTable) and hasattr(rows, "reset_index"):
            rows = rows.reset_index(drop=True)  # Steps may count on the index that Arrow gives.
        if not _are_close(self._columns(rows, table), columns[_TRIAL_ROWS]):
            raise UnsupportedModelError(
                f"what the Pipeline's step {' or '.join(map(repr, self.custom_steps))} makes of a "
                "row depends on the other rows, and these cannot all be transformed at once. "
                "Use TreeExplainer(pipeline[-1]) on pipeline[:-1].transform(X)."
            )

    def _columns(self, rows: Any, source: Table) -> Any:
        n_rows = rows.shape[0]
        transformed = as_table(self._transform(rows))
        if (transformed.n_rows, transformed.n_columns) != (n_rows, self.final.n_features):
            raise InputError(
                f"the Pipeline's steps turned {n_rows} rows into {transformed.n_rows} rows "
                f"of {transformed.n_columns} columns, but its model has {self.final.n_features}"
            )
        matrix = encode_derived(self.final, transformed, source, self.description)
        if not isinstance(matrix, SparseRows):
            return matrix
        from scipy.sparse import csr_array

        entries = matrix.values, matrix.columns, matrix.row_offsets
        return csr_array(entries, shape=(n_rows, matrix.n_columns))

    def _as_in_training(self, table: Table) -> Any:
        """The rows, with the names that the steps know."""
        rows = table.native if self._is_native(table) else self._converted(table)
        return with_known_nulls(rows, self.label_types) if self._is_respelt(table) else rows

    def _is_native(self, table: Table) -> bool:
        return isinstance(table, PandasTable | PolarsTable) and self._are_known(
            table.native.columns
        )

    def _converted(self, table: Table) -> Any:
        if self.names is not None and not table.is_sparse and find_spec("pandas"):
            return as_pandas(table).set_axis(self.names, axis=1)
        return table.to_numpy()

    def _is_respelt(self, table: Table) -> bool:
        """Whether the table has one null, which stands for whichever the encoders know."""
        has_one_null = table.has_one_null or isinstance(table, ArrowTable)
        return has_one_null and bool(self.label_types and find_spec("pandas"))

    def _are_known(self, labels: Iterable[Any]) -> bool:
        """scikit-learn keeps only labels that are text."""
        return (tuple(label for label in labels if isinstance(label, str)) or None) == self.names

    def _transform(self, rows: Any) -> Any:
        rows = rows.copy() if hasattr(rows, "copy") else rows  # Steps may write to them.
        for name, step in self.steps:
            try:
                rows = step.transform(rows)
            except (ValueError, TypeError) as error:
                kind = InputError if isinstance(error, ValueError) else InputTypeError
                raise kind(f"the Pipeline's step {name!r} refused the rows: {error}") from error
        return rows


def _are_close(first: Any, second: Any) -> bool:
    if not isinstance(first, np.ndarray):
        if not all(map(np.array_equal, first.nonzero(), second.nonzero())):
            return False
        first, second = (each.data[each.data != 0] for each in (first, second))
    # A step may round differently in batches of other sizes.
    return np.allclose(first, second, rtol=1e-4, atol=1e-5, equal_nan=True)


def convert_pipeline(pipeline: Any, convert: Callable[[Any], Conversion]) -> Conversion:
    require_own_prediction(pipeline)
    if not pipeline.steps:
        raise ModelError("the Pipeline has no steps")
    final = convert(pipeline.steps[-1][1])
    steps = transforming_steps(pipeline, with_final=False)
    if not steps:
        return final
    reader = first_reader(steps[0][1])
    if reader is None:
        if not runs_custom_code(
            steps[0][1]
        ):  # A step of one's own need not show that it is fitted.
            require_fitted(steps[0][1])
        raise untraceable(*steps[0], "does not say how many columns it reads")
    n_features, names = int(reader.n_features_in_), feature_names(reader)
    label_types: LabelTypes = {}
    features = trace(steps, np.arange(n_features), final.schema.n_features, label_types)
    # The steps cannot be inverted to reach given thresholds, so only the last step is probed.
    check_conversion(final)
    derivation = _Transform(
        # Like the trees, the steps are copied, so that refitting the Pipeline changes nothing here.
        steps=copy.deepcopy(tuple(steps)),
        names=names,
        final=final.schema,
        sources=tuple(column_sources(final.schema, features.tolist())),
        custom_steps=tuple(name for name, step in steps if runs_custom_code(step)),
        label_types=label_types,
    )
    schema = Schema(
        n_features=n_features, names=names, absent=final.schema.absent, derivation=derivation
    )
    return replace(final, schema=schema, probe=None)
