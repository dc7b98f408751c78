"""Takes a random part of a table, to serve as a smaller background."""

from typing import Any

import numpy as np

from vecshap._data.frames import ArrowTable, PandasTable
from vecshap._data.inputs import as_table
from vecshap._errors import InputError
from vecshap._support.arguments import require_count


def sample(X: Any, nsamples: int = 100, random_state: Any = 0) -> Any:
    """`nsamples` distinct rows of `X`, in their order and in the same kind of table, or `X` itself
    if it has no more. `random_state` is a seed or a numpy generator."""
    nsamples = require_count("nsamples", nsamples)
    table = as_table(X)
    # A 1-D input is a column, such as the labels: the same seed picks the same rows as of X.
    n_rows = table.n_columns if table.is_one_row else table.n_rows
    if n_rows <= nsamples:
        return X
    try:
        is_legacy = isinstance(random_state, np.random.RandomState)
        random = random_state if is_legacy else np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(f"random_state is {random_state!r}, but must be a seed") from error
    rows = np.sort(random.choice(n_rows, nsamples, replace=False))
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if table.is_one_row:
        return X.take(rows) if table.is_frame else X[rows]
    if isinstance(table, PandasTable | ArrowTable):
        return table.native.take(rows)
    return table.native[rows]
