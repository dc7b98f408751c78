"""How large the rounding error of a tree ensemble's values can be."""

import numpy as np
from numpy.typing import NDArray

from vecshap._core import Ensemble, Link
from vecshap._explainers.base import Floats, output_sizes
from vecshap._explanation.rounding import DOUBLE_ERROR, Rounding, error_of

_N_PROBES = 32


class TreeRounding:
    """A value is a sum of leaves, so its error follows their size and not its own.

    `scales` are the core's for the raw outputs that it reads, and `chosen` picks those outputs.
    `single_mean` is the expected output if values are computed in float32, and otherwise None.
    """

    def __init__(
        self,
        trees: Ensemble,
        scales: tuple[list[float], list[float]],
        chosen: slice | NDArray[np.int32],
        single_mean: Floats | None,
    ) -> None:
        self._link = trees.link
        limits, self._scale = np.array(scales)
        # An outsized leaf adds error only to the rows in whose values it shows.
        self._relative = DOUBLE_ERROR if np.isfinite(limits).any() else 0.0
        self.bound = Rounding(DOUBLE_ERROR * self._scale, self._relative)
        """For raw outputs."""
        if single_mean is None:
            return
        # An offset is taken out of the leaves before they are rounded, so the spread counts.
        outputs = trees.predict(trees.probe_rows(_N_PROBES, None, False), (1, None))[:, chosen]
        spread = np.minimum(np.median(np.abs(outputs - single_mean), axis=0), 2 * self._scale)
        error = error_of(np.float32)
        self.bound = Rounding(self.bound.absolute + error * spread, error)

    def behind_link(self, values: Floats, base_values: Floats) -> Rounding:
        """The raw error times the link's slope, which is bounded from the size of the output."""
        sizes = output_sizes(values, base_values)
        if self._link in (Link.least_squares, Link.signed_square):
            slopes = 2 * np.sqrt(sizes)
        else:
            slopes = sizes + (self._link == Link.expm1)
        scale = self._scale.max() if self._link == Link.softmax else self._scale
        return Rounding(DOUBLE_ERROR * (sizes + slopes * scale), self._relative)
