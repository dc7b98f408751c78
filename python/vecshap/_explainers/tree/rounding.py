"""How large the rounding error of a tree ensemble's values can be."""

import numpy as np
from numpy.typing import NDArray

from vecshap._core import Ensemble, Link
from vecshap._explainers.base import Floats, output_sizes
from vecshap._explanation.rounding import DOUBLE_ERROR, Rounding, error_of

_N_PROBES = 32


class TreeRounding:
    """A value is a sum of leaves, so its error follows their size and not its own.

    `chosen` picks the raw outputs that are explained.
    `single_mean` is the expected output if values are computed in float32, and otherwise None.
    """

    def __init__(
        self, trees: Ensemble, chosen: slice | NDArray[np.int32], single_mean: Floats | None
    ) -> None:
        self._link = trees.link
        self._scale = np.full(trees.n_outputs, trees.output_bound)
        self.bound = Rounding(DOUBLE_ERROR * self._scale[chosen])
        """For raw outputs."""
        has_several_units = trees.n_outputs > 1 and trees.link in (
            Link.identity,
            Link.least_squares,
        )
        if single_mean is None and not has_several_units:
            return
        outputs = trees.predict(trees.probe_rows(_N_PROBES, None, False), (1, None))
        if has_several_units:  # The bound on the output is only that of the largest one.
            sizes = np.abs(outputs).max(axis=0)
            self._scale[sizes > 0] *= sizes[sizes > 0] / sizes.max()
        self.bound = Rounding(DOUBLE_ERROR * self._scale[chosen])
        if single_mean is not None:
            # An offset is taken out of the leaves before they are rounded, so the spread counts.
            spread, error = (
                np.median(np.abs(outputs[:, chosen] - single_mean), axis=0),
                error_of(np.float32),
            )
            self.bound = Rounding(self.bound.absolute + error * spread, error)

    def behind_link(self, values: Floats, base_values: Floats) -> Rounding:
        """The raw error times the link's slope, which is bounded from the size of the output."""
        sizes = output_sizes(values, base_values)
        if self._link in (Link.least_squares, Link.signed_square):
            slopes = 2 * np.sqrt(sizes)
        else:
            slopes = sizes + (self._link == Link.expm1)
        return Rounding(DOUBLE_ERROR * (sizes + slopes * self._scale.max()))
