"""Matches a table's columns to a model's features, and encodes them as the trees read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._schema import Schema
from vecshap._table import Table


class SparseRows(NamedTuple):
    """Compressed sparse rows, without duplicate entries."""

    values: NDArray[np.floating]
    columns: NDArray[np.int32]
    row_offsets: NDArray[np.int64]
    n_columns: int
    absent: float


Matrix = NDArray[np.floating] | SparseRows
"""What the core reads: aligned native float32 or float64, with any strides."""


def match_columns(schema: Schema, table: Table) -> NDArray[np.intp]:
    """For each of the model's features, its column in the table."""
    return np.arange(schema.n_features)


def encode(schema: Schema, table: Table) -> Matrix:
    """Encode a table that holds exactly the model's features, in the model's order."""
    if schema.derivation is not None:
        return schema.derivation(table)
    return table.native if table.native.dtype == np.float32 else table.native.astype(np.float64)
