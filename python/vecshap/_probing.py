"""Checks converted trees against the live model's own prediction."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap import _core
from vecshap._arrays import TreeArrays, tree_entries
from vecshap._encoding import encode
from vecshap._inputs import as_table
from vecshap._matching import match_columns
from vecshap.converters.conversion import Conversion, only_as_a_function

_N_TREES = 32
_N_NODES = 64
_LARGEST = float(np.finfo(np.float32).max)


def check_conversion(conversion: Conversion, trees: _core.Ensemble | None = None) -> None:
    """Raise unless both agree on rows around the thresholds. `trees` saves validating again."""
    if conversion.probe is None:
        return
    trees = trees or conversion.arrays.validated()
    rows, answer = conversion.probe(_probe_rows(conversion))
    table = as_table(rows)
    table = table.select(match_columns(conversion.schema, table))
    ours = trees.predict(encode(conversion.schema, table), (1, None))
    theirs = np.asarray(answer, dtype=np.float64)
    if theirs.size == ours.size:
        # A library that sums in float32 errs in proportion to the terms, not to their total.
        scale = max(np.abs(ours).max(initial=0), trees.output_bound / 8)
        error = np.abs(ours - theirs.reshape(ours.shape)).max(initial=0)
        if error <= conversion.probe_tolerance * scale:
            return
        difference = f"differs from the sum of its trees by {error:.3g}"
    else:
        difference = f"has shape {theirs.shape}, where its trees give {ours.shape}"
    raise only_as_a_function(
        f"the model's own prediction {difference}, so values from those trees would be wrong. "
        "It may change its input or output in a way that vecshap does not know"
    )


def _top_splits(arrays: TreeArrays) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The column, threshold and category set of the first splits of some trees, by column. Rows
    are likelier to meet these than any others."""
    offsets = np.asarray(arrays.tree_offsets)
    trees = range(0, len(offsets) - 1, len(offsets) // _N_TREES + 1)

    def read(field: ArrayLike) -> NDArray[Any]:
        return np.concatenate([[], *(tree_entries(field, offsets, i)[:_N_NODES] for i in trees)])

    columns = read(arrays.column)
    sets = np.full(len(columns), -1) if arrays.category_set is None else read(arrays.category_set)
    # Nodes that no root reaches may hold anything.
    kept = np.flatnonzero((read(arrays.left) != -1) & (columns >= 0) & (columns < arrays.n_columns))
    kept = kept[np.argsort(columns[kept], kind="stable")]
    return columns[kept].astype(np.intp), read(arrays.threshold)[kept], sets[kept]


def _probe_rows(conversion: Conversion) -> NDArray[np.float64]:
    arrays, schema = conversion.arrays, conversion.schema
    random = np.random.default_rng(0)
    # In a large model, fewer rows still try thousands of splits.
    offsets = np.asarray(arrays.tree_offsets)
    n_rows = 32 if len(offsets) <= 128 and offsets[-1] < 2**18 else 16
    columns, thresholds, sets = _top_splits(arrays)
    used, starts, counts = np.unique(columns, return_index=True, return_counts=True)
    chosen = starts + random.integers(counts, size=(n_rows, len(used)))
    values = np.clip(np.nan_to_num(thresholds[chosen]), -_LARGEST, _LARGEST).astype(
        arrays.precision
    )
    toward = np.choose(random.integers(3, size=values.shape), [values, -_LARGEST, _LARGEST])
    values = np.nextafter(values, toward.astype(values.dtype))
    is_set = (sets[chosen] >= 0).any(axis=0)
    most_codes = 32 * np.diff(arrays.sets.offsets).max(initial=1)
    values[:, is_set] = random.integers(most_codes, size=(n_rows, is_set.sum()))

    rows = np.zeros((n_rows, arrays.n_columns))
    rows[:, used] = values
    if arrays.range_is_missing is not None:
        rows[random.random(rows.shape) < 0.05] = sum(arrays.missing_range) / 2
    for column, categories in schema.categories.items():
        if categories.values and schema.derivation is None:
            rows[:, column] = random.integers(len(categories.values), size=n_rows)
    if schema.allows_nan:
        rows[:, used] = np.where(random.random(values.shape) < 0.08, np.nan, rows[:, used])
    return rows
