"""Tells scikit-learn's classes apart by name, so that none of its modules need be imported."""

from collections.abc import Mapping
from typing import Any, TypeVar

from vecshap._errors import ModelError, UnsupportedModelError

Entry = TypeVar("Entry")

# imbalanced-learn's Pipeline differs only in skipping samplers, which its `_iter` does.
_KNOWN_PACKAGES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")

_TESTED_RELEASES = ("1.9.", "1.10.")
_COMPUTING_METHODS = {"predict", "predict_proba", "decision_function"}
_COMPUTING_METHODS |= {"_validate_X_predict", "_raw_predict", "_raw_predict_init"}


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def is_unaltered(estimator: Any) -> bool:
    """Whether it is of scikit-learn's own class, with no method replaced."""
    cls = type(estimator)
    return _package(cls) == "sklearn" and not any(
        callable(value) and hasattr(cls, name) for name, value in vars(estimator).items()
    )


def is_as_tested(estimator: Any) -> bool:
    """Whether it is known what its methods compute: it is unaltered, it is from a release that
    vecshap is tested with, and nothing has patched its class."""
    import sklearn

    if not (is_unaltered(estimator) and sklearn.__version__.startswith(_TESTED_RELEASES)):
        return False
    methods = filter(None, (getattr(type(estimator), name, None) for name in _COMPUTING_METHODS))
    # A wrapper may copy a function's `__module__`, but not its globals.
    homes = (getattr(method, "__globals__", {}).get("__name__", "") for method in methods)
    return all(home.startswith("sklearn.") for home in homes)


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
