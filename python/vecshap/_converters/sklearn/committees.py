"""Converts the scikit-learn models that add up other models: Bagging, Voting and AdaBoost."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.estimators import is_a, overrides, require_fitted
from vecshap._converters.sklearn import inputs
from vecshap._converters.sklearn.members import Member, join
from vecshap._errors import UnsupportedModelError
from vecshap._model.conversion import Conversion, not_a_sum_of_trees, only_as_a_function
from vecshap._model.tree_arrays import Link

Convert = Callable[[Any], Conversion]
"""Converts a member, from any library."""


def _additive_members(model: Any, convert: Convert) -> list[Conversion]:
    """Convert members whose raw output is what the committee averages."""
    require_fitted(model)
    is_classifier = hasattr(model, "classes_")
    links = ("probabilities",) if is_classifier else ("identity", "least_squares")
    conversions = []
    for member in model.estimators_:
        try:
            conversion = convert(member)
        except UnsupportedModelError as error:
            raise type(error)(f"in {type(model).__name__}, {error}") from error
        if conversion.arrays.link not in links or conversion.arrays.link_scale != 1:
            added = "probabilities" if is_classifier else "predictions"
            raise not_a_sum_of_trees(
                type(model).__name__,
                f"it combines {added}, and those of its {type(member).__name__} lie behind a link",
            )
        conversions.append(conversion)
    return conversions


def _add_up(model: Any, members: Sequence[Member]) -> Conversion:
    if hasattr(model, "classes_"):
        conversion = join(model, members, "probabilities", inputs.probabilities)
        return replace(conversion, **inputs.class_outputs(model.classes_))
    is_squared = all(member.conversion.arrays.link == "least_squares" for member in members)
    return join(model, members, "least_squares" if is_squared else "identity", inputs.prediction)


def _outputs(conversion: Conversion) -> NDArray[np.intp]:
    """Members are trained on the positions of the committee's classes, and may not see them all."""
    if conversion.classes is None:
        return np.arange(np.size(conversion.arrays.base_value))
    return np.array(conversion.classes, np.intp)


def convert_bagging(model: Any, convert: Convert) -> Conversion:
    conversions = _additive_members(model, convert)
    members = [
        Member(each, 1 / len(conversions), _outputs(each), features)
        for each, features in zip(conversions, model.estimators_features_, strict=True)
    ]
    conversion = _add_up(model, members)
    if not is_a(model.estimators_[0], "BaseDecisionTree"):
        return conversion
    arrays = replace(conversion.arrays, tree_round=np.arange(len(members)), averaged=True)
    return replace(conversion, arrays=arrays)


def convert_voting(model: Any, convert: Convert) -> Conversion:
    if getattr(model, "voting", "soft") != "soft":
        raise not_a_sum_of_trees(
            f"{type(model).__name__} with voting={model.voting!r}", "it takes a majority of labels"
        )
    conversions = _additive_members(model, convert)
    is_kept = [member != "drop" for _, member in model.estimators]
    weights = np.ones(len(is_kept)) if model.weights is None else np.array(model.weights, float)
    weights = weights[is_kept]
    shares = (weights / weights.sum()).tolist()
    return _add_up(
        model, [Member(c, share, _outputs(c)) for c, share in zip(conversions, shares, strict=True)]
    )


def convert_multi_output(model: Any, convert: Convert) -> Conversion:
    """One member for each target."""
    members = []
    n_outputs = 0
    for conversion in _additive_members(model, convert):
        own = np.arange(np.size(conversion.arrays.base_value))
        members.append(Member(conversion, 1.0, n_outputs + own))
        n_outputs += len(own)
    return _add_up(model, members)


def _votes(tree: Conversion, classes: NDArray[Any]) -> Conversion:
    """Turn a tree's class fractions into its vote, in `decision_function`'s layout."""
    n_classes = len(classes)
    own_classes = np.searchsorted(classes, np.array(tree.classes, classes.dtype))
    winner = own_classes[np.argmax(tree.arrays.value, axis=1)]
    if n_classes > 2:
        table = np.where(np.eye(n_classes), 1.0, -1 / (n_classes - 1))
    else:
        table = np.array([[-2.0], [2.0]] if n_classes == 2 else [[0.0]])
    arrays = replace(tree.arrays, value=table[winner], base_value=np.zeros(table.shape[1]))
    # The tree's own probe asks for fractions.
    return replace(tree, arrays=arrays, probe=None)


def convert_adaboost(model: Any, convert: Convert) -> Conversion:
    """The raw output is `decision_function`."""
    require_fitted(model)
    if getattr(model, "algorithm", None) == "SAMME.R":  # The default before scikit-learn 1.6.
        raise only_as_a_function(
            f'vecshap reads {type(model).__name__} only with algorithm="SAMME"'
        )
    first = model.estimators_[0]
    if not is_a(first, "DecisionTreeClassifier") or overrides(first, "predict"):
        raise not_a_sum_of_trees(
            f"{type(model).__name__} of {type(first).__name__}",
            "it adds up its members' labels, and they are not plain decision trees",
        )
    weights = (model.estimator_weights_ / model.estimator_weights_.sum()).tolist()
    n_classes = len(model.classes_)
    outputs = np.arange(n_classes if n_classes > 2 else 1)
    features = np.arange(model.n_features_in_)
    members = [
        Member(_votes(convert(tree), model.classes_), weight, outputs, features)
        # Training that stops early leaves weights of zero without a tree.
        for tree, weight in zip(model.estimators_, weights, strict=False)
    ]
    link: Link = "softmax" if n_classes > 2 else "logistic"
    if n_classes == 1 or overrides(model, "predict_proba"):
        link = "unknown"
    conversion = join(model, members, link, inputs.decision)
    classes = inputs.labels(model.classes_)
    return replace(
        conversion,
        arrays=replace(conversion.arrays, link_scale=1 / max(n_classes - 1, 1)),
        schema=replace(conversion.schema, allows_nan=False),
        output_names=classes if n_classes > 2 else None,
        classes=classes,
        units="decision function",
    )
