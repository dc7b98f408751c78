"""The result of explaining some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._schema import Label


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """For each row, `base_values` plus the sum of its `values` is the model's output."""

    values: NDArray[np.float64]
    """(rows, features[, features][, outputs]). A 1-D input has no axis of rows."""
    base_values: NDArray[np.float64]
    """(rows[, outputs])."""
    data: Any
    """(rows, features): the input as it was given, labels included."""
    feature_names: list[str]
    output_names: list[Label] | None
    instance_names: NDArray[Any] | None
    """The frame's index."""
    error_std: NDArray[np.float64] | None = None
    """The standard error of each value, where it was sampled."""
    method: str
    units: str
    axes: tuple[str, ...]
    """What each axis of `values` runs over: "row", "feature" or "output"."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)
