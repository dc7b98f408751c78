"""Converts scikit-learn's two gradient boosters. Their raw output is the margin."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.estimators import is_a, look_up, overrides
from vecshap._converters.sklearn import inputs
from vecshap._converters.sklearn.nodes import add_bitsets, gather_trees
from vecshap._data.schema import Schema
from vecshap._errors import UnsupportedModelError
from vecshap._model.conversion import Conversion, not_a_sum_of_trees
from vecshap._model.tree_arrays import CategorySets, Link, TreeArrays, offsets_of

# The link, its scale, and the units of the margin.
_LINKS: dict[str, tuple[Link, float, str]] = {
    "IdentityLink": ("identity", 1.0, "model output"),
    "LogLink": ("exp", 1.0, "log of the prediction"),
    "LogitLink": ("logistic", 1.0, "log-odds"),
    "HalfLogitLink": ("logistic", 2.0, "half log-odds"),
    "MultinomialLogit": ("softmax", 1.0, "logit"),
}


def _regression_margin(model: Any, rows: Any) -> Any:
    return model._loss.link.link(model.predict(rows))


def _booster(
    model: Any, arrays: TreeArrays, base_value: Any, schema: Schema, known: inputs.Known
) -> Conversion:
    """Add the link and the rounds. Each round has one tree for each output, in order."""
    found = look_up(_LINKS, model._loss.link)
    if found is None:
        raise UnsupportedModelError(
            f"{type(model).__name__} has the link {type(model._loss.link).__name__}, which "
            "vecshap does not know"
        )
    link, link_scale, units = found
    if is_a(model._loss, "HalfSquaredError"):
        link = "least_squares"
    if overrides(model, "predict_proba"):
        link = "unknown"
    n_outputs = model.n_trees_per_iteration_
    tree_round, tree_output = np.divmod(np.arange(np.size(arrays.tree_offsets) - 1), n_outputs)
    classes = inputs.labels(model.classes_) if hasattr(model, "classes_") else None
    return Conversion(
        arrays=replace(
            arrays,
            base_value=np.ravel(base_value),
            tree_round=tree_round,
            tree_output=tree_output,
            link=link,
            link_scale=link_scale,
        ),
        schema=schema,
        output_names=classes if n_outputs > 1 else None,
        classes=classes,
        units=units,
        probe=inputs.make_probe(model, known, inputs.decision if classes else _regression_margin),
    )


def _require_constant_start(model: Any) -> None:
    init = model.init_
    is_constant = is_a(init, "DummyRegressor") or (
        is_a(init, "DummyClassifier") and init.strategy != "stratified"
    )
    if not (is_constant or isinstance(init, str)):
        raise not_a_sum_of_trees(
            f"{type(model).__name__} with init={init!r}", "each row starts from a value of its own"
        )


def convert_gradient_boosting(model: Any) -> Conversion:
    _require_constant_start(model)
    trees = model.estimators_.ravel().tolist()
    arrays = gather_trees(
        trees, lambda index: trees[index].tree_.value[:, 0], scale=model.learning_rate, known={}
    )
    schema = inputs.read_schema(
        model, {}, precision="float32", allows_nan=False, allows_infinity=False
    )
    row = np.zeros((1, model.n_features_in_), np.float32)
    return _booster(model, arrays, model._raw_predict_init(row), schema, {})


def _histogram_sets(trees: list[Any], nodes: NDArray[Any], sets: CategorySets) -> NDArray[np.int32]:
    bitsets = [tree.raw_left_cat_bitsets for tree in trees]
    first_set = np.cumsum([0, *map(len, bitsets[:-1])])
    set_index = np.repeat(first_set, [len(tree.nodes) for tree in trees]) + nodes["bitset_idx"]
    is_categorical = (nodes["is_categorical"] == 1) & (nodes["is_leaf"] == 0)
    category_set = np.full(len(nodes), -1, np.int32)
    used = np.concatenate(bitsets)[set_index[is_categorical]]
    category_set[is_categorical] = add_bitsets(sets, used)
    return category_set


def convert_histogram_boosting(model: Any) -> Conversion:
    trees = [tree for one_round in model._predictors for tree in one_round]
    # np.concatenate would compare the record types of all the trees, which takes far longer.
    nodes = np.frombuffer(b"".join(tree.nodes.data for tree in trees), trees[0].nodes.dtype)
    known = inputs.known_categories(model)
    column = nodes["feature_idx"]
    sets = CategorySets()
    category_set = None
    if known:
        column = inputs.categorical_first(model.is_categorical_)[column]
        category_set = _histogram_sets(trees, nodes, sets)
    arrays = TreeArrays(
        n_columns=model.n_features_in_,
        base_value=(),
        tree_offsets=offsets_of([len(tree.nodes) for tree in trees]),
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int32)),
        right=nodes["right"].astype(np.int32),
        column=column.astype(np.int32),
        threshold=nodes["num_threshold"].copy(),
        cover=nodes["count"].astype(np.float64),
        value=nodes["value"].copy(),
        missing_left=nodes["missing_go_to_left"].copy(),
        category_set=category_set,
        sets=sets,
    )
    schema = inputs.read_schema(model, known, absent="error")
    return _booster(model, arrays, model._baseline_prediction, schema, known)
