"""Finds the converter for a scikit-learn model, and refuses those that are no sum of trees."""

from collections.abc import Callable
from typing import Any

from vecshap._converters.estimators import (
    look_up,
    require_fitted,
    require_own_prediction,
)
from vecshap._converters.sklearn import boosting, committees, forests
from vecshap._converters.sklearn.committees import Convert
from vecshap._converters.sklearn.pipeline import convert_pipeline
from vecshap._errors import ModelError
from vecshap._model.conversion import Conversion, not_a_sum_of_trees


def _convert_search(model: Any, convert_member: Convert) -> Conversion:
    require_fitted(model)
    if not hasattr(model, "best_estimator_"):
        raise ModelError(
            f"{type(model).__name__} was run with refit=False, so it holds no fitted model: "
            "fit one with its best_params_"
        )
    return _convert_wrapper(model, convert_member)


def _convert_wrapper(model: Any, convert_member: Convert) -> Conversion:
    """A model that hands `predict_proba` and `decision_function` on to the one it holds."""
    require_own_prediction(model)
    held = next(
        name for name in ("best_estimator_", "estimator_", "estimator") if name in vars(model)
    )
    return convert_member(getattr(model, held))


_TREE_MODELS: dict[str, Callable[[Any], Conversion]] = {
    "BaseDecisionTree": forests.convert_forest,
    "ForestClassifier": forests.convert_forest,
    "ForestRegressor": forests.convert_forest,
    "IsolationForest": forests.convert_isolation_forest,
    "BaseGradientBoosting": boosting.convert_gradient_boosting,
    "BaseHistGradientBoosting": boosting.convert_histogram_boosting,
}

_HOLDERS: dict[str, Callable[[Any, Convert], Conversion]] = {
    "BaggingClassifier": committees.convert_bagging,
    "BaggingRegressor": committees.convert_bagging,
    "VotingClassifier": committees.convert_voting,
    "VotingRegressor": committees.convert_voting,
    "MultiOutputClassifier": committees.convert_multi_output,
    "MultiOutputRegressor": committees.convert_multi_output,
    "AdaBoostClassifier": committees.convert_adaboost,
    "BaseSearchCV": _convert_search,
    "BaseThresholdClassifier": _convert_wrapper,
    "FrozenEstimator": _convert_wrapper,
    "Pipeline": convert_pipeline,
}

_REFUSALS = {
    "AdaBoostRegressor": "it predicts a weighted median of its members",
    "CalibratedClassifierCV": "it passes its members' scores through fitted curves",
    "_BaseStacking": "it feeds its members' predictions to another model",
    "OneVsRestClassifier": "it normalises the scores of one model per class",
    "OneVsOneClassifier": "it counts the votes of one model per pair of classes",
    "ClassifierChain": "it feeds each member's prediction to the next",
    "RegressorChain": "it feeds each member's prediction to the next",
    "TransformedTargetRegressor": "it transforms the prediction of its regressor_",
    "RandomTreesEmbedding": "it puts out leaves, not a prediction",
    "LinearModel": "it is linear",
    "LinearClassifierMixin": "it is linear",
}


def convert(model: Any, *, convert_member: Convert) -> Conversion:
    if (convert_trees := look_up(_TREE_MODELS, model)) is not None:
        require_fitted(model)
        return convert_trees(model)
    if (convert_holder := look_up(_HOLDERS, model)) is not None:
        return convert_holder(model, convert_member)
    why = look_up(_REFUSALS, model) or "it is none of the tree models that vecshap reads"
    raise not_a_sum_of_trees(type(model).__name__, why)
