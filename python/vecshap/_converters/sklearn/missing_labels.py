"""scikit-learn's encoders take None and NaN for different categories. These helpers keep a
missing label the same one that the encoder was fitted on."""

from collections.abc import Iterable
from types import NoneType
from typing import Any

import numpy as np

from vecshap._data.columns import Column, Numbers, is_missing
from vecshap._data.frames import ArrowTable
from vecshap._data.table import Table

LabelTypes = dict[int, frozenset[type]]
"""For raw columns, the types of the labels that their first encoder knows, missing values included.
The set is empty if a custom step comes first."""


class NaNType:
    """Stands for NaN among label types, where `float` would not tell it from 0.5."""


def types_of(labels: Iterable[Any]) -> frozenset[type]:
    return frozenset(NaNType if isinstance(x, float) and x != x else type(x) for x in labels)


def with_known_nulls(rows: Any, label_types: LabelTypes) -> Any:
    """Spell missing labels as None or NaN, whichever the encoders know. They would take the other
    for a new category."""
    import pandas

    is_array = isinstance(rows, np.ndarray)
    frame = pandas.DataFrame(rows, dtype=rows.dtype if is_array else None, copy=True)
    for position, types in label_types.items():
        column = frame.iloc[:, position]
        null: Any = None if NoneType in types else np.nan
        knows_one = types and not types >= {NoneType, NaNType}
        # A column with no value at all may be one of floats, which an encoder of text refuses.
        is_text = pandas.api.types.is_string_dtype(column.dtype) or (
            str in types and column.isna().all()
        )
        if knows_one and is_text and column.hasnans:
            labels = np.where(column.isna(), null, column.to_numpy(object))
            respelled: Any = pandas.Series(labels, frame.index, object)
            frame.isetitem(position, respelled)
    return frame.to_numpy() if is_array else frame


def other_null(table: Table, label_types: LabelTypes) -> tuple[int, int, Any] | None:
    """The column, row and value of a missing label that is not spelt as its encoder's are."""
    hold_nan = {*table.category_columns(), *table.number_columns()}
    for position, types in label_types.items():
        known = NoneType if NoneType in types else float
        if not types or types >= {NoneType, NaNType} or (known is float and position in hold_nan):
            continue
        if not _has_missing(table.column(position)):
            continue
        cells = table.select([position]).to_numpy()[:, 0]
        for row, cell in enumerate(cells.tolist() if cells.dtype == object else ()):
            if not isinstance(cell, known) and is_missing(cell):
                return position, row, cell
    return None


def _has_missing(column: Column) -> bool:
    if isinstance(column, Numbers):
        return column.were_objects or column.missing is not None
    return bool((column.codes < 0).any()) or any(map(is_missing, column.used()[1]))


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
