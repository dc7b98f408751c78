"""scikit-learn's encoders take None and NaN for different categories. These helpers keep a
missing label the same one that the encoder was fitted on."""

from types import NoneType
from typing import Any

import numpy as np

from vecshap._data.frames import ArrowTable
from vecshap._data.table import Table

LabelTypes = dict[int, frozenset[type]]
"""For raw columns, the types of the labels that their first encoder knows, missing values included.
The set is empty if a custom step comes first."""


def with_known_nulls(rows: Any, label_types: LabelTypes) -> Any:
    """Spell missing labels as None or NaN, whichever the encoders know. They would take the other
    for a new category."""
    import pandas

    is_array = isinstance(rows, np.ndarray)
    frame = pandas.DataFrame(rows, dtype=rows.dtype if is_array else None, copy=True)
    for position, types in label_types.items():
        column = frame.iloc[:, position]
        null: Any = None if NoneType in types else np.nan
        knows_one = types and not types >= {NoneType, float}
        if knows_one and pandas.api.types.is_string_dtype(column.dtype) and column.hasnans:
            labels = np.where(column.isna(), null, column.to_numpy(object))
            respelled: Any = pandas.Series(labels, frame.index, object)
            frame.isetitem(position, respelled)
    return frame.to_numpy() if is_array else frame


def as_pandas(table: Table) -> Any:
    """scikit-learn tells None from NaN, so dtype inference must not turn one into the other."""
    import pandas

    if isinstance(table, ArrowTable):
        return table.native.to_pandas(ignore_metadata=True)
    values = table.to_numpy()
    given = pandas.DataFrame(values, dtype=values.dtype)
    inferred = given.infer_objects()
    # A column with no value may be one of text, which encoders refuse as floats.
    is_text = inferred.dtypes.map(pandas.api.types.is_string_dtype) | given.isna().all()
    for position in np.flatnonzero(is_text):
        inferred[position] = given[position]
    return inferred
