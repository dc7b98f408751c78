"""The interactions of listed pairs of players, a slice of rows at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._explainers.base import Floats
from vecshap._explainers.layout import Layout
from vecshap._explainers.tree.solver import TreeSolver
from vecshap._explanation.rounding import without_noise
from vecshap._support.running import Run

PlayerPairs = NDArray[np.int32]

# A slice has at least 32 rows, so past this many pairs x outputs, the outputs are taken in groups.
_CELLS_PER_ROW = 2**18


def pair_slices(
    solver: TreeSolver, layout: Layout, pairs: PlayerPairs, *, banzhaf: bool
) -> Iterator[tuple[slice, Floats]]:
    """Each slice of the rows, with its cells: (rows, pairs, outputs)."""
    with Run(solver.settings, layout.table.n_rows) as run:
        for rows, matrix in solver.slices(layout, run, len(pairs) * solver.n_outputs):
            shape = (rows.stop - rows.start, len(pairs), solver.core.n_outputs)
            cells = np.empty(shape, solver.dtype)
            request = (banzhaf, None, 0, None, run.for_core)
            _core_of(solver).pair_interactions(matrix, pairs, cells, request)
            yield rows, solver.from_core(cells)


def total_magnitudes(solver: TreeSolver, layout: Layout) -> tuple[PlayerPairs, Floats]:
    """The pairs that share a path, and each one's magnitude: summed over the rows, and averaged
    over the outputs."""
    pairs = _interacting_pairs(solver)
    # Two classes' probabilities cost no more than one.
    step = max(_CELLS_PER_ROW // max(len(pairs), 1), 2)
    if step >= solver.n_outputs:
        return pairs, _summed(solver, layout, pairs) / solver.n_outputs
    keys, first = np.unique(_keys(pairs), return_index=True)
    totals = np.zeros(len(keys))
    for start in range(0, solver.n_outputs, step):
        group = solver.with_outputs(slice(start, start + step))
        own = _interacting_pairs(group)
        totals[np.searchsorted(keys, _keys(own))] += _summed(group, layout, own)
    return pairs[first], totals / solver.n_outputs


def _summed(solver: TreeSolver, layout: Layout, pairs: PlayerPairs) -> Floats:
    totals = np.zeros(len(pairs))
    for _, cells in pair_slices(solver, layout, pairs, banzhaf=False):
        sums = np.abs(cells, out=cells).sum(axis=0, dtype=np.float64)
        absolute, relative = solver.raw_rounding.bound
        noise = len(cells) * absolute + relative * sums.max(axis=0, initial=0)
        totals += without_noise(sums, noise).sum(axis=-1)
    return totals


def _keys(pairs: PlayerPairs) -> NDArray[np.int64]:
    return pairs.view(np.int64)[:, 0]


def _interacting_pairs(solver: TreeSolver) -> PlayerPairs:
    return _core_of(solver).interacting_pairs(solver.settings.quiet)


def _core_of(solver: TreeSolver) -> _core.TreeExplainer:
    assert isinstance(solver.core, _core.TreeExplainer)
    return solver.core
