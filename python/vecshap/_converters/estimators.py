"""Inspects estimators with scikit-learn's interface. Classes are told apart by name, so that none
of its modules need be imported."""

from collections.abc import Mapping
from typing import Any, TypeVar

from vecshap._errors import ModelError, UnsupportedModelError

Entry = TypeVar("Entry")

# Their methods do not count as overrides. imbalanced-learn's Pipeline only adds samplers, which
# prediction skips.
_KNOWN_PACKAGES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")

PREDICTIONS = ("predict", "predict_proba", "decision_function")


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def look_up(entries: Mapping[str, Entry], estimator: Any) -> Entry | None:
    """The entry of the nearest scikit-learn class that the estimator derives from."""
    for cls in type(estimator).__mro__:
        if _package(cls) == "sklearn" and cls.__name__ in entries:
            return entries[cls.__name__]
    return None


def is_a(estimator: Any, class_name: str) -> bool:
    return look_up({class_name: True}, estimator) is not None


def overrides(estimator: Any, method: str) -> bool:
    """Whether the method comes from outside the known libraries, and may compute anything."""
    return method in getattr(estimator, "__dict__", ()) or any(
        method in vars(cls) and _package(cls) not in _KNOWN_PACKAGES
        for cls in type(estimator).__mro__
    )


def has_custom_prediction(model: Any) -> bool:
    """Whether the model, or any that it holds, overrides a prediction or a private part of one."""
    if isinstance(model, list | tuple):
        return any(map(has_custom_prediction, model))
    if not any(hasattr(type(model), name) for name in ("fit", "predict")):
        return False
    methods = (name for name in dir(type(model)) if "predict" in name or name in PREDICTIONS)
    return any(overrides(model, name) for name in methods) or has_custom_prediction(
        list(getattr(model, "__dict__", {}).values())
    )


def require_own_prediction(model: Any) -> None:
    """Refuse a subclass with its own prediction, where no probe could check what that does."""
    for method in PREDICTIONS:
        if overrides(model, method):
            raise UnsupportedModelError(
                f"{type(model).__name__} overrides {method}, so its output may not be that of its "
                "trees. Explain the tree model inside it or its saved file, or use "
                "vecshap.Explainer(model, data), which explains any model."
            )


def require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise ModelError(f"{type(estimator).__name__} is not fitted: call its fit first") from None


def refitted(model: Any) -> Any:
    """The model that a parameter search predicts with, or any other model itself."""
    return getattr(model, "best_estimator_", model)


def last_step(model: Any) -> Any:
    """The model at the end of any searches and Pipelines."""
    model = refitted(model)
    return last_step(model.steps[-1][1]) if hasattr(model, "named_steps") else model


def target_class_names(classes: Any) -> tuple[str, ...]:
    """For a classifier of several targets, whose classes lie side by side."""
    return tuple(f"y{target}={label}" for target, own in enumerate(classes) for label in own)


def scores_pairs_of_classes(model: Any, method: str) -> bool:
    """One against one, three classes give three outputs too, but each is for a pair of classes."""
    shape = getattr(last_step(model), "decision_function_shape", None)
    return method == "decision_function" and shape == "ovo"


def transforming_steps(pipeline: Any, *, with_final: bool) -> list[tuple[str, Any]]:
    """Not `steps`, which also lists "passthrough" and imbalanced-learn's samplers."""
    return [(name, step) for _, name, step in pipeline._iter(with_final=with_final)]
