"""Finds the converter for a scikit-learn model, and refuses those that are no sum of trees."""

from collections.abc import Callable
from functools import partial
from typing import Any

from vecshap import converters
from vecshap._errors import ModelError
from vecshap.converters import sklearn_boosting, sklearn_committees, sklearn_forests
from vecshap.converters.conversion import Conversion, not_a_sum_of_trees
from vecshap.converters.pipeline import convert_pipeline
from vecshap.converters.sklearn_classes import (
    look_up,
    require_fitted,
    require_own_prediction,
)
from vecshap.converters.sklearn_committees import Convert


def _convert_search(model: Any, convert_inner: Convert) -> Conversion:
    require_fitted(model)
    if not hasattr(model, "best_estimator_"):
        raise ModelError(
            f"{type(model).__name__} was run with refit=False, so it holds no fitted model: "
            "fit one with its best_params_"
        )
    return _convert_wrapper(model, convert_inner)


def _convert_wrapper(model: Any, convert_inner: Convert) -> Conversion:
    """A model that hands `predict_proba` and `decision_function` on to the one it holds."""
    require_own_prediction(model)
    held = next(
        name for name in ("best_estimator_", "estimator_", "estimator") if name in vars(model)
    )
    return convert_inner(getattr(model, held))


_TREE_MODELS: dict[str, Callable[[Any], Conversion]] = {
    "BaseDecisionTree": sklearn_forests.convert_forest,
    "ForestClassifier": sklearn_forests.convert_forest,
    "ForestRegressor": sklearn_forests.convert_forest,
    "IsolationForest": sklearn_forests.convert_isolation_forest,
    "BaseGradientBoosting": sklearn_boosting.convert_gradient_boosting,
    "BaseHistGradientBoosting": sklearn_boosting.convert_histogram_boosting,
}

_HOLDERS: dict[str, Callable[[Any, Convert], Conversion]] = {
    "BaggingClassifier": sklearn_committees.convert_bagging,
    "BaggingRegressor": sklearn_committees.convert_bagging,
    "VotingClassifier": sklearn_committees.convert_voting,
    "VotingRegressor": sklearn_committees.convert_voting,
    "MultiOutputClassifier": sklearn_committees.convert_multi_output,
    "MultiOutputRegressor": sklearn_committees.convert_multi_output,
    "AdaBoostClassifier": sklearn_committees.convert_adaboost,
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


def convert(model: Any, **options: Any) -> Conversion:
    """Convert a live model. `options` go to the models of other libraries that it holds."""
    if (convert_trees := look_up(_TREE_MODELS, model)) is not None:
        require_fitted(model)
        return convert_trees(model)
    if (convert_holder := look_up(_HOLDERS, model)) is not None:
        return convert_holder(model, partial(converters.convert, **options))
    why = look_up(_REFUSALS, model) or "it is none of the tree models that vecshap reads"
    raise not_a_sum_of_trees(type(model).__name__, why)
