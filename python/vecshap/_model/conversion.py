"""What a converter hands back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap import _core
from vecshap._data.schema import Label, Schema
from vecshap._errors import InputError, UnsupportedModelError
from vecshap._model.tree_arrays import TreeArrays
from vecshap._support.advice import advice, option

Probe = Callable[[NDArray[np.float64]], tuple[Any, ArrayLike]]
"""Asks the live model about some rows, to check the conversion.

It gets a matrix of the columns that the trees read: values at and beside thresholds, category
codes, and NaN where the schema allows it. It turns those into rows that its library accepts, and
returns these rows and the library's own raw output for them.
"""

Rounds = Literal["best", "all"] | None
"""Of a model that stopped early. By default, those that the model itself predicts with."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Conversion:
    arrays: TreeArrays
    schema: Schema
    output_names: tuple[Label, ...] | None = None
    """One per raw output, where the outputs have names."""
    classes: tuple[Label, ...] | None = None
    """A classifier's labels: two of them for a binary model with one raw output."""
    units: str = "model output"
    """Of the raw output, as an axis would say it: "log-odds", "probability"."""
    probe: Probe | None = None
    probe_tolerance: float = 1e-9
    """The library's own rounding, relative to the size of the output."""
    is_as_fitted: bool = True
    """False if an option, such as `rounds`, may make it predict otherwise than the model does."""

    def with_classes(self, labels: ArrayLike) -> "Conversion":
        """Take a classifier's labels, if each has an output or the two share one."""
        classes = tuple(np.asarray(labels).tolist())
        n_outputs = np.size(self.arrays.base_value)
        if len(classes) != max(n_outputs, 2):
            return self
        return replace(self, classes=classes, output_names=classes if n_outputs > 1 else None)


def no_best_round() -> InputError:
    return InputError(
        f"the model records no best round for {option('rounds', 'best')}: use "
        f"{option('rounds', 'all')} or a number"
    )


def not_a_sum_of_trees(what: str, why: str) -> UnsupportedModelError:
    return only_as_a_function(f"{what} is not a sum of trees: {why}")


def only_as_a_function(why: str) -> UnsupportedModelError:
    use = advice("Use", command="The command explains only trees. In Python, use")
    return UnsupportedModelError(
        f"{why}. {use} vecshap.Explainer(model, data), which explains any model."
    )


def with_code_counts(schema: Schema, get_trees: Callable[[], _core.Ensemble]) -> Schema:
    """Where a model stores no labels, only its splits show how many categories there were."""
    if not schema.uses_frame_codes or schema.code_counts:
        return schema
    counts = get_trees().code_counts()
    return replace(schema, code_counts={j: int(counts[j]) for j in schema.uses_frame_codes})
