"""What `model_output` means for a given tree model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecshap._core import Link, Output
from vecshap._data.schema import Label
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import InputError
from vecshap._explainers.base import Floats, per_row
from vecshap._support.advice import option

_CHOICES = ("raw", "probability", "predict_proba", "response", "log_loss")
_PROBABILITY_LINKS = (Link.logistic, Link.softmax, Link.probabilities)
_IDENTITY_LINKS = (Link.identity, Link.least_squares, Link.probabilities)


@dataclass(frozen=True)
class ModelOutput:
    quantity: Output
    count: int
    names: list[Label] | None
    units: str
    classes: list[Label] | None = None
    """Of a binary model with one output, which is for the second."""
    total: int = 0
    """What the outputs of those classes add up to: 0 for a margin, and 1 for a probability."""

    @property
    def adds_first_class(self) -> bool:
        """The core explains the second class, and the first is `total` less that."""
        return self.classes is not None and self.count == 2

    def for_both_classes(self) -> "ModelOutput":
        return replace(self, count=2, names=self.classes)

    @classmethod
    def of(cls, ensemble: TreeEnsemble, model_output: str) -> "ModelOutput":
        link, labels = ensemble._trees.link, ensemble._labels
        names = None if labels.output_names is None else list(labels.output_names)
        count = ensemble.n_outputs
        if model_output not in _CHOICES:
            raise InputError(f"model_output is {model_output!r}, but must be one of {_CHOICES}")
        if model_output == "log_loss":
            units = "squared error" if link == Link.least_squares else "log loss"
            if link == Link.softmax:
                return cls(Output.loss, 1, None, units)
            return cls(Output.loss, count, names, units)
        if model_output in ("probability", "predict_proba") and link not in _PROBABILITY_LINKS:
            raise InputError(
                f"{option('model_output', model_output)} needs a model that gives probabilities, "
                f"and this one's link is {link.name}: use {option('model_output', 'raw')} or "
                f"{option('model_output', 'response')}"
            )
        classes = list(labels.classes or (0, 1) * (link == Link.logistic))
        binary = classes if (count, len(classes)) == (1, 2) else None
        if model_output == "raw" or link in _IDENTITY_LINKS:
            is_probability = link in (Link.probabilities, Link.least_squares)
            return cls(Output.raw, count, names, labels.units, binary, int(is_probability))
        units = "probability" if link in _PROBABILITY_LINKS else "response"
        output = cls(Output.response, count, names, units, binary, 1)
        return output.for_both_classes() if binary and model_output == "predict_proba" else output


def loss_targets(ensemble: TreeEnsemble, y: Any, n_rows: int) -> Floats:
    """`y` as one target for each raw output: class labels become indicators."""
    if y is None:
        raise InputError('model_output="log_loss" needs `y`, the true label of each row')
    link, width = ensemble._trees.link, ensemble.n_outputs
    classes = ensemble._labels.classes
    if link == Link.softmax and classes is None:
        classes = range(width)
    if link != Link.least_squares and classes is not None and np.size(y) == n_rows:
        code_of = {label: code for code, label in enumerate(classes)}
        labels = np.asarray(y, dtype=object).ravel().tolist()
        for row, label in enumerate(labels):
            if label not in code_of:
                raise InputError(
                    f"y is {label!r} for row {row}, but the classes are {list(classes)}"
                )
        codes = np.array([code_of[label] for label in labels], dtype=np.intp)
        y = codes[:, None] == np.arange(len(classes))[-width:]
    targets = per_row("y", y, n_rows, width)
    if link != Link.least_squares:
        for row, k in np.argwhere((targets < 0) | (targets > 1))[:1].tolist():
            raise InputError(f"y is {targets[row, k]} for row {row}, but must be from 0 to 1")
    return targets
