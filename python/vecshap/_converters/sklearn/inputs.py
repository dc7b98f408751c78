"""What a scikit-learn estimator expects of its input, and how to call it on probe rows."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap._converters.estimators import target_class_names
from vecshap._converters.sklearn.missing_labels import (
    LabelTypes,
    as_pandas,
    types_of,
    with_known_nulls,
)
from vecshap._data.frames import PandasTable
from vecshap._data.schema import Categories, Label, Schema
from vecshap._data.table import Table
from vecshap._errors import InputTypeError
from vecshap._model.conversion import Probe

Known = Mapping[int, NDArray[Any]]
"""For each categorical feature, its categories in the order of their codes."""

RawOutput = Callable[[Any, Any], Any]
"""Takes a model and rows, and returns the model's raw output."""


def feature_names(estimator: Any) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def labels(values: ArrayLike) -> tuple[Label, ...]:
    return tuple(v.item() if isinstance(v, np.generic) else v for v in np.asarray(values))


def known_categories(model: Any) -> Known:
    """Read the encoder of a tree, a forest or a histogram booster."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    _, encoder, _ = model._preprocessor.transformers_[0]
    features = np.flatnonzero(model.is_categorical_).tolist()
    return {
        # A final NaN is listed, but has no code.
        feature: values[:-1] if _is_nan(values[-1]) else values
        for feature, values in zip(features, encoder.categories_, strict=True)
    }


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def _are_labels(values: NDArray[Any]) -> bool:
    return values.dtype.kind not in "mM" and all(isinstance(v, Label) for v in labels(values))


@dataclass(frozen=True)
class _OwnEncoder:
    """Runs the model's encoder, for categories that a schema cannot list: dates, or None, which
    scikit-learn takes for a category and not for a missing value."""

    encoder: Any
    is_categorical: NDArray[np.bool_]
    description: str
    label_types: LabelTypes
    inner_schemas = ()

    @property
    def sources(self) -> list[tuple[int, ...]]:
        return [(feature,) for feature in range(len(self.is_categorical))]

    def __call__(self, table: Table) -> NDArray[np.float64]:
        encoded = np.empty((table.n_rows, table.n_columns))
        if table.is_sparse:
            raise InputTypeError(f"{self.description} takes no sparse rows: pass a dense array")
        if table.n_rows:
            rows = table.native
            if table.has_one_null:
                names = feature_names(self.encoder) or range(table.n_columns)
                rows = with_known_nulls(as_pandas(table).set_axis(names, axis=1), self.label_types)
            elif not table.is_frame:
                rows = _named_as_in_training(self.encoder, rows)
            elif isinstance(table, PandasTable) and feature_names(self.encoder) is None:
                rows = rows.set_axis(range(table.n_columns), axis=1)
            encoded[:, categorical_first(self.is_categorical)] = self.encoder.transform(rows)
        return encoded


def categorical_first(is_categorical: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The features in the order in which a model's encoder puts them out."""
    return np.argsort(~is_categorical, kind="stable")


def read_schema(model: Any, known: Known, **settings: Any) -> Schema:
    schema = Schema(n_features=int(model.n_features_in_), names=feature_names(model), **settings)
    if not known:
        return schema
    schema = replace(schema, absent="error")
    if all(map(_are_labels, known.values())):
        categories = {
            feature: Categories(labels(values), lookup="all", unknown="missing")
            for feature, values in known.items()
        }
        return replace(schema, categories=categories)
    description = f"a {type(model).__name__} with categories that are neither text nor numbers"
    types = {feature: types_of(values) for feature, values in known.items()}
    encoder = _OwnEncoder(model._preprocessor, model.is_categorical_, description, types)
    return replace(schema, derivation=encoder)


def _named_as_in_training(model: Any, rows: NDArray[Any]) -> Any:
    """scikit-learn warns when a model that was fitted on a frame is given an array."""
    if (names := feature_names(model)) is None or not find_spec("pandas"):
        return rows
    import pandas

    return pandas.DataFrame(rows, columns=names, dtype=rows.dtype)


def _decode(columns: NDArray[np.float64], known: Known) -> NDArray[Any]:
    if not known:
        return columns
    rows = columns.astype(object)
    for feature, values in known.items():
        has_label = np.isfinite(columns[:, feature]) & bool(len(values))
        codes = np.clip(columns[has_label, feature], 0, len(values) - 1).astype(np.intp)
        rows[:, feature] = np.nan
        rows[has_label, feature] = values[codes]
    return rows


def make_probe(model: Any, known: Known, raw_output: RawOutput) -> Probe:
    """`raw_output(model, rows)` must go through any public method that may be overridden."""

    def probe(columns: NDArray[np.float64]) -> tuple[Any, ArrayLike]:
        rows = _decode(columns, known)
        # A few rows are not worth starting worker processes for, or a progress log.
        quiet = copy.copy(model)
        vars(quiet).update(n_jobs=1, verbose=0)
        return rows, raw_output(quiet, _named_as_in_training(model, rows))

    return probe


def prediction(model: Any, rows: Any) -> Any:
    return model.predict(rows)


def decision(model: Any, rows: Any) -> Any:
    return model.decision_function(rows)


def probabilities(model: Any, rows: Any) -> Any:
    """With several targets, their classes lie side by side."""
    result = model.predict_proba(rows)
    return np.hstack(result) if isinstance(result, list) else result


def class_outputs(classes: Any) -> dict[str, Any]:
    """The fields of a Conversion whose raw output is `probabilities`."""
    if isinstance(classes, list):
        return {"output_names": target_class_names(classes), "units": "probability"}
    return {"output_names": labels(classes), "classes": labels(classes), "units": "probability"}


def column_sources(inner: Schema, features: Sequence[int]) -> list[tuple[int, ...]]:
    """The outer features that an inner model's columns credit, given that of each inner feature."""
    if inner.derivation is None:
        return [(feature,) for feature in features]
    return [tuple(sorted(features[j] for j in own)) for own in inner.derivation.sources]
