"""Explanations as Arrow columns, for the jobs that stream: the command line, Spark and Dask."""

from typing import Any

import numpy as np
import pyarrow as pa

from vecshap._explanation import tables
from vecshap._explanation.explanation import Explanation

Columns = list[tuple[str, Any]]

# By this many rows, the explainer's set-up is a negligible part of each batch.
_MAX_BATCH_ROWS = 2**16
_BATCH_CELLS = 2**22


def batch_rows(cells_per_row: int) -> int:
    """How many rows to explain at once."""
    return min(max(_BATCH_CELLS // max(cells_per_row, 1), 256), _MAX_BATCH_ROWS)


def result_columns(
    e: Explanation, top: int | None, direction: str, *, are_numbers: bool
) -> Columns:
    """All the values or the `top` reasons, and then the base values.

    `are_numbers` says whether every feature is a number. It sets the type of the reasons' values,
    which must not depend on what one batch holds.
    """
    if top is None:
        names, table = tables.wide_table(e)
        # With thousands of columns, slicing one Arrow array is far quicker than converting each.
        cells, n_rows = pa.array(table.T.ravel()), len(table)
        return [(name, cells.slice(at * n_rows, n_rows)) for at, name in enumerate(names)]
    reasons = tables.rank_reasons(e, top, direction)
    features, rows = pa.array(e.feature_names), np.arange(len(e))
    are_numbers = are_numbers and not e.groups
    kind = pa.float64() if are_numbers else pa.string()
    suffixes = list(enumerate(tables.output_suffixes(e)))
    columns: Columns = []
    for rank in range(reasons.shap.shape[-1]):
        for output, suffix in suffixes:
            chosen = reasons.features[:, output, rank]
            is_absent, stem = chosen < 0, f"reason_{rank + 1}"
            values = tables.feature_values(e, rows, chosen, as_numbers=are_numbers)
            is_nan = np.isnan(values) if are_numbers else False
            columns += [
                (f"{stem}{suffix}", features.take(pa.array(chosen, mask=is_absent))),
                (f"{stem}_value{suffix}", pa.array(values, kind, mask=is_absent | is_nan)),
                (f"{stem}_shap{suffix}", pa.array(reasons.shap[:, output, rank], mask=is_absent)),
            ]
    base = tables.base_table(e)
    return columns + [(f"base_value{suffix}", base[:, output]) for output, suffix in suffixes]
