"""Converts scikit-learn's decision trees and the forests that average them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.estimators import is_as_tested, is_unaltered
from vecshap._converters.sklearn import inputs
from vecshap._converters.sklearn.nodes import gather_trees
from vecshap._model.conversion import Conversion, Probe
from vecshap._model.tree_arrays import Link, TreeArrays

_N_DISPATCHED = 3


def _mean_of(
    trees: Sequence[Any],
    leaf_values: Callable[[int], NDArray[np.float64]],
    known: inputs.Known,
    link: Link = "unknown",
) -> TreeArrays:
    rounds = np.arange(len(trees), dtype=np.int32)
    scale = 1 / len(trees)
    return gather_trees(
        trees, leaf_values, scale=scale, known=known, tree_round=rounds, averaged=True, link=link
    )


def _stored_values(estimator: Any) -> NDArray[np.float64]:
    """(n_nodes, outputs): a regressor's targets, or every target's class fractions."""
    tree = estimator.tree_
    padded: NDArray[np.float64] = tree.value
    if tree.n_outputs == 1:
        return padded[:, 0]
    return padded[:, np.arange(tree.max_n_classes) < tree.n_classes[:, None]]


def _sum_of(trees: Sequence[Any], rows: Any) -> Any:
    narrow = np.ascontiguousarray(rows, dtype=np.float32)
    return reduce(iadd, (tree.tree_.predict(narrow) for tree in trees))


def _mostly_by_tree(raw_output: inputs.RawOutput, forest: Any, rows: Any) -> Any:
    """A few trees show whether the forest takes their mean, and the rest are asked directly."""
    few, trees = copy.copy(forest), forest.estimators_
    few.estimators_, few.n_estimators = trees[:_N_DISPATCHED], _N_DISPATCHED
    rest = _sum_of(trees[_N_DISPATCHED:], rows)
    return (_N_DISPATCHED * raw_output(few, rows).reshape(rest.shape) + rest) / len(trees)


def _probe(model: Any, trees: Sequence[Any], known: inputs.Known) -> Probe:
    """The model's own `predict` spends several times this whole conversion on checking its input
    and dispatching its trees, so it is left only what could make a difference."""
    raw_output: inputs.RawOutput = (
        inputs.probabilities if hasattr(model, "classes_") else inputs.prediction
    )
    if model.n_outputs_ == 1 and not known:
        first = trees[:_N_DISPATCHED]
        are_alike = all(hasattr(tree, "classes_") == hasattr(model, "classes_") for tree in first)
        if are_alike and all(map(is_as_tested, [model, *first])):
            return lambda rows: (rows, _sum_of(trees, rows) / len(trees))
        if len(trees) > _N_DISPATCHED and is_unaltered(model):
            raw_output = partial(_mostly_by_tree, raw_output)
    return inputs.make_probe(model, known, raw_output)


def convert_forest(model: Any) -> Conversion:
    """A forest or a lone tree. The raw output is `predict`, or a classifier's `predict_proba`."""
    trees = getattr(model, "estimators_", [model])
    known = inputs.known_categories(model)
    is_classifier = hasattr(model, "classes_")
    link: Link = "probabilities"
    if not is_classifier:
        is_squared = model.criterion in ("squared_error", "friedman_mse")
        link = "least_squares" if is_squared else "identity"
    allows_nan = bool(trees[0]._support_missing_values(np.empty(0)))
    return Conversion(
        arrays=_mean_of(trees, lambda index: _stored_values(trees[index]), known, link),
        schema=inputs.read_schema(
            model, known, precision="float32", allows_nan=allows_nan, allows_infinity=False
        ),
        probe=_probe(model, trees, known),
        **(inputs.class_outputs(model.classes_) if is_classifier else {}),
    )


def _mean_path_length(model: Any, rows: Any) -> Any:
    from sklearn.ensemble._iforest import _average_path_length

    return -np.log2(-model.score_samples(rows)) * _average_path_length([model.max_samples_])


def convert_isolation_forest(model: Any) -> Conversion:
    """The raw output is the mean path length, which is short for an anomaly."""

    def path_lengths(index: int) -> Any:
        depth = model._decision_path_lengths[index] - 1.0
        return (depth + model._average_path_length_per_tree[index])[:, None]

    arrays = _mean_of(model.estimators_, path_lengths, {})
    # Trees that drew every column were fitted on them in their own order, not in the order drawn.
    if arrays.n_columns < model.n_features_in_:
        tree = np.repeat(np.arange(len(model.estimators_)), np.diff(arrays.tree_offsets))
        column = np.asarray(model.estimators_features_)[tree, np.maximum(arrays.column, 0)]
        arrays = replace(arrays, column=column, n_columns=model.n_features_in_)
    return Conversion(
        arrays=arrays,
        schema=inputs.read_schema(model, {}, precision="float32"),
        units="mean path length",
        probe=inputs.make_probe(model, {}, _mean_path_length),
    )
