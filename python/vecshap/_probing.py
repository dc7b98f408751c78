"""Checks converted trees against the live model's own prediction."""

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._encoding import encode, match_columns
from vecshap._errors import UnsupportedModelError
from vecshap._table import as_table
from vecshap.converters.conversion import Conversion

_N_ROWS = 32
_N_NODES = 4096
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
    raise UnsupportedModelError(
        f"the model's own prediction {difference}, so values from those trees would be wrong. "
        "It may change its input or output in a way that vecshap does not know. "
        "Use vecshap.Explainer(model, data), which explains any model."
    )


def _probe_rows(conversion: Conversion) -> NDArray[np.float64]:
    arrays, schema = conversion.arrays, conversion.schema
    random = np.random.default_rng(0)
    left = np.asarray(arrays.left)
    # Every row meets the roots, so their thresholds are sure to be tried.
    nodes = np.asarray(arrays.tree_offsets)[:-1][:_N_NODES]
    nodes = np.append(nodes, random.integers(len(left), size=_N_NODES) if len(left) else nodes)
    nodes = nodes[left[nodes] != -1]
    columns = np.asarray(arrays.column)[nodes]
    kept = (columns >= 0) & (columns < arrays.n_columns)  # Unreached nodes may hold anything.
    order = np.argsort(columns[kept], kind="stable")
    nodes, columns = nodes[kept][order], columns[kept][order]

    used, starts, counts = np.unique(columns, return_index=True, return_counts=True)
    chosen = nodes[starts + random.integers(counts, size=(_N_ROWS, len(used)))]
    thresholds = np.nan_to_num(np.asarray(arrays.threshold, dtype=np.float64)[chosen])
    values = np.clip(thresholds, -_LARGEST, _LARGEST).astype(arrays.precision)
    toward = np.choose(random.integers(3, size=values.shape), [values, -_LARGEST, _LARGEST])
    values = np.nextafter(values, toward.astype(values.dtype))
    if arrays.category_set is not None:
        is_set = (np.asarray(arrays.category_set)[chosen] >= 0).any(axis=0)
        most_codes = 32 * np.diff(arrays.sets.offsets).max(initial=1)
        values[:, is_set] = random.integers(most_codes, size=(_N_ROWS, is_set.sum()))

    rows = np.zeros((_N_ROWS, arrays.n_columns))
    rows[:, used] = values
    if arrays.range_is_missing is not None:
        rows[random.random(rows.shape) < 0.05] = sum(arrays.missing_range) / 2
    for column, categories in schema.categories.items():
        if categories.values and schema.derivation is None:
            rows[:, column] = random.integers(len(categories.values), size=_N_ROWS)
    if schema.allows_nan:
        rows[:, used] = np.where(random.random(values.shape) < 0.08, np.nan, rows[:, used])
    return rows
