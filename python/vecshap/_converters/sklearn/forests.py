"""Converts scikit-learn's decision trees and the forests that average them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.sklearn import inputs
from vecshap._converters.sklearn.nodes import gather_trees
from vecshap._model.conversion import Conversion
from vecshap._model.tree_arrays import Link, TreeArrays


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


def _allows_nan(tree: Any) -> bool:
    return bool(tree._support_missing_values(np.empty(0)))


def convert_forest(model: Any) -> Conversion:
    """A forest or a lone tree. The raw output is `predict`, or a classifier's `predict_proba`."""
    trees = getattr(model, "estimators_", [model])
    known = inputs.known_categories(model)
    is_classifier = hasattr(model, "classes_")
    link: Link = "probabilities"
    if not is_classifier:
        is_squared = model.criterion in ("squared_error", "friedman_mse")
        link = "least_squares" if is_squared else "identity"
    raw_output = inputs.probabilities if is_classifier else inputs.prediction
    return Conversion(
        arrays=_mean_of(trees, lambda index: _stored_values(trees[index]), known, link),
        schema=inputs.read_schema(
            model,
            known,
            precision="float32",
            allows_nan=_allows_nan(trees[0]),
            allows_infinity=False,
        ),
        probe=inputs.make_probe(model, known, raw_output),
        **(inputs.class_outputs(model.classes_) if is_classifier else {}),
    )


def _mean_path_length(model: Any, rows: Any) -> Any:
    """Inverts the score, 2 ** -(path length / c(n)), of Liu, Ting and Zhou (2008)."""
    n = model.max_samples_
    c = 2 * (np.log(n - 1) + np.euler_gamma - (n - 1) / n) if n > 2 else n - 1
    return -np.log2(-model.score_samples(rows)) * c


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
        schema=inputs.read_schema(
            model, {}, precision="float32", allows_nan=_allows_nan(model.estimators_[0])
        ),
        units="mean path length",
        probe=inputs.make_probe(model, {}, _mean_path_length),
    )
