"""Reads the JSON that CatBoost's `save_model(format="json")` writes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from vecshap._converters.catboost.ctr import EMPTY_KEY, FREQUENCY_TYPES, Ctr, CtrTable, Projection
from vecshap._converters.catboost.model import (
    Feature,
    StoredModel,
    numeric_feature,
    unsupported_features,
)
from vecshap._converters.catboost.outputs import MULTI_CLASS, class_params_of, loss_of, parsed_entry
from vecshap._converters.catboost.trees import Indices, Nodes, stepped_nodes, symmetric_nodes
from vecshap._errors import UnsupportedModelError

Json = Mapping[str, Any]

_SPLIT_TYPES = {"FloatFeature", "OneHotFeature", "OnlineCtr"}
_ELEMENT_TYPES = {"cat_feature_value", "float_feature", "cat_feature_exact_value"}


def read_json(document: Json) -> StoredModel:
    info, metadata = document["features_info"], document.get("model_info") or {}
    for kind in ("text", "embedding"):
        if info.get(f"{kind}_features"):
            raise unsupported_features(kind)
    categorical = info.get("categorical_features") or []
    scale, bias = document.get("scale_and_bias", (1.0, None))
    model = StoredModel(
        numeric={
            entry["feature_index"]: numeric_feature(
                entry["flat_feature_index"],
                _name(entry),
                entry["borders"] or [],
                entry["has_nans"],
                entry["nan_value_treatment"],
            )
            for entry in info.get("float_features") or []
        },
        categorical={
            entry["feature_index"]: Feature(entry["flat_feature_index"], _name(entry))
            for entry in categorical
        },
        one_hot={
            entry["feature_index"]: np.array(entry["values"], dtype=np.int64).astype(np.uint32)
            for entry in categorical
            if entry.get("values")
        },
        ctrs=_ctrs(info.get("ctrs") or [], document),
        nodes=(
            _nested_trees(document["trees"])
            if "trees" in document
            else _symmetric_trees(document["oblivious_trees"])
        ),
        scale=float(scale),
        bias=[] if bias is None else np.atleast_1d(np.array(bias, dtype=np.float64)).tolist(),
        loss=loss_of(metadata),
        class_params=class_params_of(metadata),
    )
    _refuse_overwritten_tables(model, metadata)
    return model


def _name(entry: Json) -> str:
    return str(entry.get("feature_name") or entry.get("feature_id") or "")


def _check_known(what: str, found: Iterable[str], known: set[str]) -> None:
    if unknown := set(found) - known:
        raise UnsupportedModelError(f"unknown kind of CatBoost {what}: {min(unknown)!r}")


def _split_numbers(splits: Sequence[Json]) -> Indices:
    _check_known("split", (split["split_type"] for split in splits), _SPLIT_TYPES)
    return np.array([split["split_index"] for split in splits], dtype=np.int64)


def _symmetric_trees(trees: Sequence[Json]) -> Nodes:
    def joined(key: str) -> list[Any]:
        return list(chain.from_iterable(tree.get(key) or [] for tree in trees))

    depths = [len(tree["splits"] or []) for tree in trees]
    n_outputs = len(trees[0]["leaf_values"]) >> depths[0]
    for index, (tree, depth) in enumerate(zip(trees, depths, strict=True)):
        if not 0 < len(tree["leaf_values"]) == n_outputs << depth:
            raise ValueError(
                f"tree {index} has {depth} splits but {len(tree['leaf_values'])} leaf values"
            )
    return symmetric_nodes(
        np.array(depths, dtype=np.int64),
        _split_numbers(joined("splits")),
        np.array(joined("leaf_values"), dtype=np.float64).reshape(-1, n_outputs),
        np.array(joined("leaf_weights"), dtype=np.float64),
    )


def _nested_trees(trees: Sequence[Json]) -> Nodes:
    nodes: list[Json] = []
    sizes, steps = [], []
    for tree in trees:
        queue = [tree]
        for index, node in enumerate(queue):
            if "split" in node:
                steps.append((len(queue) - index, len(queue) + 1 - index))
                queue += node["left"], node["right"]
            else:
                steps.append((0, 0))
        sizes.append(len(queue))
        nodes += queue
    is_leaf = np.array(["split" not in node for node in nodes], dtype=bool)
    leaves = [node for node in nodes if "split" not in node]
    splits = np.zeros(len(nodes), dtype=np.int64)
    splits[~is_leaf] = _split_numbers([node["split"] for node in nodes if "split" in node])
    return stepped_nodes(
        np.array(sizes, dtype=np.int64),
        np.array(steps, dtype=np.int64),
        splits,
        np.cumsum(is_leaf) - 1,
        np.array([leaf["value"] for leaf in leaves], dtype=np.float64).reshape(len(leaves), -1),
        np.array([leaf["weight"] for leaf in leaves], dtype=np.float64),
    )


def _ctrs(entries: Sequence[Json], document: Json) -> list[Ctr]:
    users = {entry["identifier"]: entry for entry in entries}
    tables = {name: _table(entry, document["ctr_data"][name]) for name, entry in users.items()}
    return [
        Ctr(
            table=tables[entry["identifier"]],
            target_class=entry["target_border_idx"],
            prior_numerator=float(entry["prior_numerator"]),
            prior_denominator=float(entry["prior_denomerator"]),  # CatBoost's spelling.
            shift=float(entry["shift"]),
            scale=float(entry["scale"]),
            borders=np.array(entry["borders"], dtype=np.float32),
        )
        for entry in entries
    ]


def _table(ctr: Json, stored: Json) -> CtrTable:
    rows = np.array(stored["hash_map"], dtype=object).reshape(-1, stored["hash_stride"])
    keys = rows[:, 0].astype(np.uint64)
    used = keys != EMPTY_KEY
    return CtrTable(
        ctr["ctr_type"],
        _projection(ctr["elements"]),
        keys[used],
        rows[used, 1:].astype(np.float64),
        float(stored["counter_denominator"]),
    )


def _projection(elements: Sequence[Json]) -> Projection:
    def of_kind(kind: str) -> list[Json]:
        return [element for element in elements if element["combination_element"] == kind]

    _check_known("CTR element", (e["combination_element"] for e in elements), _ELEMENT_TYPES)
    return Projection(
        tuple(e["cat_feature_index"] for e in of_kind("cat_feature_value")),
        tuple(
            (e["float_feature_index"], float(np.float32(e["border"])))
            for e in of_kind("float_feature")
        ),
        tuple(
            (e["cat_feature_index"], e["value"] % 2**32) for e in of_kind("cat_feature_exact_value")
        ),
    )


def _refuse_overwritten_tables(model: StoredModel, metadata: Json) -> None:
    """CatBoost's JSON keys a CTR table by its type and columns, but not by its target.

    Where two differ only in that, the file keeps one, and CatBoost itself mispredicts from it.
    """
    types = {ctr.table.ctr_type for ctr in model.ctrs} - set(FREQUENCY_TYPES)
    several_targets = model.loss in ("SurvivalAft", "PythonUserDefinedMultiTarget") or (
        model.n_outputs > 1
        and model.loss not in (*MULTI_CLASS, "MultiQuantile", "RMSEWithUncertainty")
    )
    if types and (several_targets or types & _types_with_several_binnings(metadata)):
        raise UnsupportedModelError(
            "CatBoost's JSON drops CTR tables when a model has several targets, or lists one CTR "
            "type with several binnings of the target: pass the live model or a .cbm file"
        )


def _types_with_several_binnings(metadata: Json) -> set[str]:
    types = set()
    # A sum of models keeps each one's parameters, under "model0:params" and so on.
    for key in (key for key in metadata if key.rpartition(":")[2] == "params"):
        options = parsed_entry(metadata, key).get("cat_feature_params", {})
        lists = [options.get("simple_ctrs", []), options.get("combinations_ctrs", [])]
        for ctrs in (*lists, *options.get("per_feature_ctrs", {}).values()):
            listed = Counter(ctr["ctr_type"] for ctr in ctrs)
            types |= {ctr_type for ctr_type, count in listed.items() if count > 1}
    return types
