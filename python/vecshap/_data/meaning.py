"""Decides whether a column's numbers are category labels or codes.

The decision rests on the model and on the column's declared type, never on its cells, so a row is
read the same way whichever rows come with it.
"""

from typing import Literal

from vecshap._data.columns import Column, Numbers
from vecshap._data.schema import Categories, NumberMeaning, Schema
from vecshap._data.table import Table

ColumnType = Literal["numbers", "labels", "objects"]
"""`numbers`: any numeric dtype. `labels`: any other column of a frame. `objects`: a column of a
list or of an object array, which declares nothing."""


def column_type(table: Table, column: Column) -> ColumnType:
    if isinstance(column, Numbers) and not column.were_objects:
        return "numbers"
    return "labels" if table.is_frame else "objects"


def meaning_of_numbers(
    schema: Schema, categories: Categories, declared: ColumnType
) -> NumberMeaning:
    if categories.lookup != "labelled" or declared == "labels":
        return "labels"
    if schema.numbers_are_codes is not None:
        return "codes" if schema.numbers_are_codes else "labels"
    if declared == "objects" and schema.lists_hold_labels:
        return "labels"
    return categories.plain_numbers
