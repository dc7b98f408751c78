"""Training columns that a ColumnTransformer drops, such as an id. They are not features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecshap._converters.estimators import PREDICTIONS, is_a, look_up, overrides, transforming_steps
from vecshap._data.frames import ArrowTable, PandasTable, PolarsTable
from vecshap._data.inputs import as_table
from vecshap._data.schema import Derivation, Schema
from vecshap._data.table import Table

# The estimators to which each of these hands its rows, unchanged.
_READERS: dict[str, Callable[[Any], Sequence[Any]]] = {
    "Pipeline": lambda model: [step for _, step in transforming_steps(model, with_final=True)][:1],
    "FeatureUnion": lambda model: [part for _, part in model.transformer_list if part != "drop"],
    "FrozenEstimator": lambda model: [model.estimator],
    "BaseSearchCV": lambda model: [model.best_estimator_],
    "BaseThresholdClassifier": lambda model: [model.estimator_],
    "TransformedTargetRegressor": lambda model: [model.regressor_],
    "CalibratedClassifierCV": lambda model: [c.estimator for c in model.calibrated_classifiers_],
    "OneVsRestClassifier": lambda model: model.estimators_,
    **dict.fromkeys(
        ("StackingClassifier", "StackingRegressor"),
        lambda model: () if model.passthrough else model.estimators_,
    ),
    **dict.fromkeys(
        ("VotingClassifier", "VotingRegressor", "MultiOutputClassifier", "MultiOutputRegressor"),
        lambda model: model.estimators_,
    ),
}


def _dropped(model: Any) -> set[int]:
    if any(overrides(model, method) for method in ("transform", *PREDICTIONS)):
        return set()
    if is_a(model, "ColumnTransformer"):
        inputs = model._transformer_to_input_indices
        read = (inputs[name] for name, branch, _ in model.transformers_ if branch != "drop")
        return set(range(model.n_features_in_)).difference(*read)
    readers = look_up(_READERS, model)
    parts = list(map(_dropped, readers(model) if readers else ()))
    return set.intersection(*parts) if parts else set()


def without_dropped_columns(schema: Schema, model: Any) -> Schema:
    """For the schema of a fitted model. Columns without names cannot be left out, so they stay."""
    if schema.names is None or not 0 < len(dropped := _dropped(model)) < schema.n_features:
        return schema
    names = tuple(name for j, name in enumerate(schema.names) if j not in dropped)
    narrow = replace(
        schema,
        n_features=len(names),
        names=names,
        dropped={j: schema.names[j] for j in sorted(dropped)},
    )
    if schema.derivation is None:
        return narrow
    return replace(narrow, derivation=_Refilled(schema.derivation, narrow))


def refill(schema: Schema, features: Table) -> Any:
    """The rows with every training column. A copy of the first feature fills each dropped one."""
    names, sources = schema.training_names, _feature_at(schema).tolist()
    if not isinstance(features, PandasTable | PolarsTable | ArrowTable):
        return features.to_numpy()[:, sources]
    rows = features.native
    if isinstance(features, PandasTable):
        return rows.take(sources, axis=1).set_axis(names, axis=1)
    if isinstance(features, PolarsTable):
        return type(rows)(dict(zip(names, map(rows.to_series, sources), strict=True)))
    return rows.select(sources).rename_columns(names)


def _feature_at(schema: Schema) -> Any:
    """For each training column, its feature, or 0 if it is dropped."""
    features = np.zeros(len(schema.training_names), np.intp)
    features[schema.training_positions] = np.arange(schema.n_features)
    return features


@dataclass(frozen=True)
class _Refilled:
    """A Derivation that gives another one the dropped columns too."""

    inner: Derivation
    schema: Schema

    @property
    def sources(self) -> list[tuple[int, ...]]:
        feature_at = _feature_at(self.schema).tolist()
        return [tuple(feature_at[j] for j in own) for own in self.inner.sources]

    @property
    def description(self) -> str:
        return self.inner.description

    @property
    def inner_schemas(self) -> Sequence[Schema]:
        return self.inner.inner_schemas

    @property
    def label_types(self) -> dict[int, Any]:
        feature_at, types = _feature_at(self.schema), getattr(self.inner, "label_types", {})
        return {int(feature_at[j]): each for j, each in types.items()}

    def __call__(self, table: Table) -> Any:
        whole = as_table(refill(self.schema, table))
        whole.first_row, whole.is_part = table.first_row, table.is_part
        whole.has_one_null = table.has_one_null
        whole.has_objects_as_text = table.has_objects_as_text
        return self.inner(whole)
