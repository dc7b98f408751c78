"""Converts CatBoost models: live ones, and JSON and .cbm files without CatBoost installed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.catboost.cbm import read_cbm
from vecshap._converters.catboost.combinations import CombinationColumns, refusal
from vecshap._converters.catboost.json import read_json
from vecshap._converters.catboost.model import StoredModel
from vecshap._converters.catboost.outputs import describe_outputs
from vecshap._converters.catboost.splits import Conditions, read_conditions
from vecshap._converters.estimators import require_own_prediction
from vecshap._data.cityhash import labels_with_hashes
from vecshap._data.schema import Categories, Schema
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion
from vecshap._model.tree_arrays import TreeArrays

# CatBoost gives -inf to a class that was declared but absent from training. This margin is finite,
# and its probability is still exactly 0.
_ABSENT_CLASS_MARGIN = -1000.0


def convert(model: Any, *, combinations: str | None = None) -> Conversion:
    """Convert a live model."""
    import catboost

    if not isinstance(model, catboost.CatBoost):
        raise UnsupportedModelError(f"CatBoost's {type(model).__name__} is not a model")
    if not model.is_fitted():
        raise ModelError(f"this {type(model).__name__} is not fitted")
    require_own_prediction(model)
    # `save_model` writes only to a disk. Every pickle of a model holds the same bytes by this key.
    stored = read_cbm(bytes(catboost.CatBoost.__getstate__(model)["__model"]))
    conversion = _convert(stored, combinations)
    return replace(conversion, probe=partial(_probe, model, stored, conversion.schema))


def convert_document(document: Mapping[str, Any], *, combinations: str | None = None) -> Conversion:
    """Convert a parsed JSON file."""
    return _convert(read_json(document), combinations)


def convert_cbm(content: bytes, *, combinations: str | None = None) -> Conversion:
    """Convert a .cbm file. It is not handed to CatBoost, which a corrupt one can crash."""
    return _convert(read_cbm(content), combinations)


def _convert(model: StoredModel, combinations: str | None) -> Conversion:
    outputs = describe_outputs(model)
    conditions = read_conditions(model)
    if conditions.combinations and combinations is None:
        raise refusal(model, conditions.combinations[0])
    nodes = model.nodes
    n_trees = len(nodes.tree_offsets) - 1
    bias = np.broadcast_to(model.bias or 0.0, model.n_outputs)
    arrays = TreeArrays(
        n_columns=model.n_features + len(conditions.combinations),
        base_value=outputs.for_every_class(bias, _ABSENT_CLASS_MARGIN),
        tree_offsets=nodes.tree_offsets,
        tree_round=np.arange(n_trees),
        left=nodes.left,
        right=nodes.right,
        column=conditions.column[nodes.split],
        threshold=conditions.threshold[nodes.split],
        missing_left=conditions.missing_left[nodes.split],
        category_set=conditions.category_set[nodes.split],
        sets=conditions.sets,
        cover=nodes.cover,
        value=outputs.for_every_class(nodes.value * model.scale, 0),
        precision="float32",
        link=outputs.link,
    )
    return Conversion(
        arrays=arrays,
        schema=_schema(model, conditions),
        output_names=outputs.names,
        classes=outputs.classes,
        units=outputs.units,
    )


def _schema(model: StoredModel, conditions: Conditions) -> Schema:
    schema = Schema(
        n_features=model.n_features,
        names=model.column_names,
        categories={
            model.column(model.categorical[index]): Categories(
                tuple(hashes.tolist()), lookup="catboost_hash", unknown="other"
            )
            for index, hashes in conditions.hashes.items()
        },
        precision="float32",
        allows_category_as_number=False,
    )
    if not conditions.combinations:
        return schema
    return replace(schema, derivation=CombinationColumns(model, schema, conditions.combinations))


def _probe(
    model: Any, stored: StoredModel, schema: Schema, matrix: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    import catboost

    rows = matrix[:, : schema.n_features]
    if schema.categories:
        rows = rows.astype(object)
    for column, categories in schema.categories.items():
        # Hash 0 stands for the unseen ones. It does no harm if a known category has it.
        hashes = np.array([*categories.values, 0], dtype=np.uint32)
        codes = np.nan_to_num(matrix[:, column]).clip(0, len(hashes) - 1).astype(np.intp)
        rows[:, column] = labels_with_hashes(hashes[codes])
    as_trained = np.zeros((len(rows), stored.features[-1].position + 1), dtype=rows.dtype)
    as_trained[:, [feature.position for feature in stored.features]] = rows[
        :, [stored.column(feature) for feature in stored.features]
    ]
    # CatBoostRanker's own predict has no prediction_type.
    raw = catboost.CatBoost.predict(model, as_trained, "RawFormulaVal", thread_count=1)
    return rows, np.where(np.isneginf(raw), _ABSENT_CLASS_MARGIN, raw)
