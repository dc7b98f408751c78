"""Inspects estimators with scikit-learn's interface. Classes are told apart by name, so that none
of its modules need be imported."""

from collections.abc import Mapping
from typing import Any, TypeVar

from vecshap._errors import ModelError, UnsupportedModelError

Entry = TypeVar("Entry")

# Their methods do not count as overrides. imbalanced-learn's Pipeline only adds samplers, which
# prediction skips.
_KNOWN_PACKAGES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")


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
    return method in vars(estimator) or any(
        method in vars(cls) and _package(cls) not in _KNOWN_PACKAGES
        for cls in type(estimator).__mro__
    )


def require_own_prediction(model: Any) -> None:
    """Refuse a subclass with its own prediction, where no probe could check what that does."""
    for method in ("predict", "predict_proba", "decision_function"):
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


def scores_pairs_of_classes(model: Any, method: str) -> bool:
    """One against one, three classes give three outputs too, but each is for a pair of classes."""
    shape = getattr(last_step(model), "decision_function_shape", None)
    return method == "decision_function" and shape == "ovo"
