"""The function that stands for a model, and the checks on what it returns."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from vecshap._converters import library_of
from vecshap._converters.estimators import last_step, overrides, refitted, scores_pairs_of_classes
from vecshap._converters.library import Calling
from vecshap._data.columns import REAL_KINDS
from vecshap._data.inputs import as_table
from vecshap._data.schema import Label, Schema
from vecshap._data.table import Table
from vecshap._errors import InputError, ModelError, UnsupportedModelError
from vecshap._explainers.base import Floats

_CHOICES = ("raw", "probability", "predict_proba", "response")

_UNITS = {"predict_proba": "probability", "predict_log_proba": "log probability"}


@dataclass(frozen=True)
class Prediction:
    function: Callable[[Any], Any]
    name: str
    """For messages and `method`."""
    model: Any = None
    """The object whose output this is, if it is known."""
    units: str = "model output"
    is_by_class: bool = False
    """Several outputs are the model's classes."""

    def schema(self, background: Table) -> Schema:
        """The model's own columns if it names them, and otherwise the background's."""
        own = _calling(self.model).trained_columns(self.model)
        return own or Schema(n_features=background.n_columns, names=background.names)

    def call(self, rows: Any) -> Any:
        try:
            return self.function(rows)
        except Exception as error:
            raise ModelError(
                f"{self.name} raised {type(error).__name__} on a {type(rows).__name__} of shape "
                f"{rows.shape}: {error}"
            ) from error

    def read(self, answer: Any, n_rows: int, n_outputs: int | None) -> Floats:
        """An answer as (n_rows, n_outputs)."""
        try:
            outputs = np.asarray(answer)
            if outputs.dtype.kind not in REAL_KINDS:
                outputs = np.array(outputs.tolist())
        except (TypeError, ValueError, RuntimeError) as error:
            raise ModelError(f"{self.name} returned no array of numbers: {error}") from error
        if outputs.dtype.kind not in REAL_KINDS:
            raise ModelError(
                f"{self.name} returned {reprlib.repr(answer)}, but must return "
                "real numbers. For a classifier, explain predict_proba or decision_function."
            )
        shape = outputs.shape
        if outputs.ndim < 2:  # A function may squeeze away the axis of a single row.
            outputs = outputs.reshape((1, -1) if n_rows == 1 else (-1, 1))
        if outputs.shape != (n_rows, n_outputs or max(outputs.shape[1], 1)):
            wanted = f"as before, {n_outputs}" if n_outputs else "one number, or one row of them,"
            raise ModelError(
                f"{self.name} returned shape {shape} for {n_rows} rows, but must return {wanted} "
                "for each row"
            )
        return outputs

    def output_names(self, answer: Any, n_outputs: int) -> list[Label] | None:
        if n_outputs == 1:
            return None
        if hasattr(answer, "columns"):
            return list(as_table(answer).names or ())
        classes = getattr(self.model, "classes_", None) if self.is_by_class else None
        if classes is None or np.shape(classes) != (n_outputs,):
            return None
        return list(np.asarray(classes).tolist())


def _calling(model: Any) -> Calling:
    library = library_of(model)
    return library.calling if library else Calling()


def as_prediction(model: Any, model_output: str = "raw") -> Prediction:
    """A function as it is, or the output of a model that `model_output` names."""
    if model_output not in _CHOICES:
        raise InputError(
            f"model_output is {model_output!r}, but for a model that is not a sum of trees it "
            f"must be one of {_CHOICES}"
        )
    if isinstance(model, type):
        raise ModelError(f"{model.__name__} is a class: pass a fitted instance")
    if callable(model):
        if model_output != "raw":
            raise InputError("model_output is for models: a function is explained as it is")
        return _of_function(model)
    if not any(hasattr(model, name) for name in ("predict", "predict_proba", "decision_function")):
        raise UnsupportedModelError(
            f"this {type(model).__name__} is not callable and has no predict method: pass a "
            "fitted model, or a function from rows to outputs"
        )
    if model_output == "raw":
        return _raw(model)
    if not hasattr(model, "predict_proba"):
        if model_output == "response" and not hasattr(model, "classes_"):
            return _method(model, "predict")
        raise InputError(
            f"model_output={model_output!r} needs predict_proba, and this {type(model).__name__} "
            'has none: use "raw", or pass a function'
        )
    prediction = _method(model, "predict_proba")
    # As for trees, a binary model with one margin has one probability: the second class's.
    has_margin = hasattr(model, "decision_function") or _calling(last_step(model)).margin_arguments
    if model_output != "predict_proba" and has_margin and len(getattr(model, "classes_", ())) == 2:
        return replace(prediction, function=partial(_second_class, model))
    return prediction


def _of_function(function: Any) -> Prediction:
    name = getattr(function, "__name__", type(function).__name__)
    model = getattr(function, "__self__", None)
    if hasattr(model, "predict") and name.startswith(("predict", "decision_function")):
        return replace(_method(model, name), function=function)
    return Prediction(function, "the function" if name == "<lambda>" else name)


def _method(model: Any, name: str) -> Prediction:
    return Prediction(
        _calling(model).method(model, name),
        f"{type(model).__name__}.{name}",
        model,
        _UNITS.get(name, "model output"),
        is_by_class=not scores_pairs_of_classes(model, name),
    )


def _raw(model: Any) -> Prediction:
    # A subclass's own method need not take the library's arguments, or have a margin at all.
    is_own = any(overrides(last_step(model), name) for name in ("predict", "predict_proba"))
    if (options := _calling(last_step(model)).margin_arguments) and not is_own:
        prediction = _method(refitted(model), "predict")
        arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
        return replace(
            prediction,
            function=partial(prediction.function, **options),
            name=f"{prediction.name}({arguments})",
        )
    for name in ("decision_function", "predict_proba"):
        if hasattr(model, name):
            return _method(model, name)
    prediction = _method(model, "predict")
    if not hasattr(model, "classes_"):
        return prediction
    # Class labels cannot be averaged, even if they are numbers, so each gets an indicator.
    return replace(prediction, function=partial(_is_predicted, model), units="share of predictions")


def _second_class(model: Any, rows: Any) -> Any:
    return model.predict_proba(rows)[:, 1]


def _is_predicted(model: Any, rows: Any) -> Any:
    return np.asarray(model.predict(rows))[:, None] == model.classes_
