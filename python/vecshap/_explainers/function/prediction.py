"""The function that stands for a model, and the checks on what it returns."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from vecshap._converters import library_of
from vecshap._converters.dropped_columns import refill, without_dropped_columns
from vecshap._converters.estimators import (
    PREDICTIONS,
    last_step,
    overrides,
    refitted,
    scores_pairs_of_classes,
    target_class_names,
)
from vecshap._converters.library import Calling
from vecshap._data.columns import REAL_KINDS
from vecshap._data.inputs import as_table
from vecshap._data.schema import Label, Schema
from vecshap._data.table import Table
from vecshap._errors import InputError, ModelError, UnsupportedModelError
from vecshap._explainers.base import Floats, background_shares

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
    is_score: bool = False
    """A classifier's one output is the score of its second class, and not a predicted label."""
    reads_texts: bool = False
    """The function takes a flat list with a text for each row. Here those are one column."""

    def for_background(self, data: Any) -> "Prediction":
        """A flat list of texts is one row, except to a model that was not fitted on columns."""
        has_columns = hasattr(self.model, "n_features_in_") or self._own_schema is not None
        takes_texts = self.model is not None and not has_columns and _are_texts(data)
        return replace(self, reads_texts=takes_texts)

    def background(self, data: Any, weights: Any) -> tuple[Table, Floats]:
        return background_shares(self.name, None if data is None else self.as_table(data), weights)

    def as_table(self, rows: Any) -> Table:
        if self.reads_texts and _are_texts(rows):
            rows = rows.to_frame() if hasattr(rows, "to_frame") else np.array(rows, object)[:, None]
        return as_table(rows)

    @cached_property
    def _own_schema(self) -> Schema | None:
        schema = _calling(self.model).trained_columns(self.model)
        return schema and without_dropped_columns(schema, self.model)

    def _as_in_training(self, rows: Any) -> Any:
        if self.reads_texts:
            return as_table(rows).to_numpy()[:, 0]
        schema = self._own_schema
        return refill(schema, as_table(rows)) if schema and schema.dropped else rows

    def schema(self, background: Table) -> Schema:
        """The model's own columns if it names them, and otherwise the background's."""
        return self._own_schema or Schema(n_features=background.n_columns, names=background.names)

    def call(self, rows: Any) -> Any:
        try:
            answer = self.function(self._as_in_training(rows))
        except Exception as error:
            raise ModelError(
                f"{self.name} raised {type(error).__name__} on a {type(rows).__name__} of shape "
                f"{rows.shape}: {error}"
            ) from error
        # With several targets, predict_proba gives an array for each.
        is_split = isinstance(answer, list) and _has_several_targets(self.model)
        return np.column_stack(answer) if is_split else answer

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
        if classes is not None and _has_several_targets(self.model):
            classes = target_class_names(classes)
        if classes is None or np.shape(classes) != (n_outputs,):
            return None
        return list(np.asarray(classes).tolist())

    def explained_class(self, n_outputs: int) -> Label | None:
        classes = getattr(self.model, "classes_", ()) if self.is_score and n_outputs == 1 else ()
        return list(np.asarray(classes).tolist())[1] if np.shape(classes) == (2,) else None


def _are_texts(rows: Any) -> bool:
    is_flat = isinstance(rows, list | tuple) or len(getattr(rows, "shape", ())) == 1
    return is_flat and all(isinstance(row, str) for row in rows)


def _has_several_targets(model: Any) -> bool:
    classes = getattr(model, "classes_", None)
    return isinstance(classes, list) and all(map(np.ndim, classes))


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
    library_of(model)  # It refuses what only looks like a model.
    if isinstance(model, type):
        raise ModelError(f"{model.__name__} is a class: pass a fitted instance")
    if callable(model):
        if model_output != "raw":
            raise InputError("model_output is for models: a function is explained as it is")
        return _of_function(model)
    if not any(hasattr(model, name) for name in PREDICTIONS):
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
    is_binary = len(getattr(model, "classes_", ())) == 2 and not _has_several_targets(model)
    if model_output != "predict_proba" and has_margin and is_binary:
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
        is_score=name != "predict",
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
            is_score=True,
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
    labels = np.asarray(model.predict(rows))
    if not _has_several_targets(model):
        return labels[:, None] == model.classes_
    return np.hstack([labels[:, [target]] == own for target, own in enumerate(model.classes_)])
