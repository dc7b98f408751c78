"""Decides whether a column's numbers are category labels or codes.

The decision rests on the model and on the column's declared type, never on its cells, so a row is
read the same way whichever rows come with it.
"""

from typing import Literal

from vecshap._data.columns import Column, Numbers
from vecshap._data.schema import Categories, Schema
from vecshap._data.table import Table

ColumnType = Literal["labels", "numbers", "objects", "array", "list"]
"""Of a frame: category or text, a numeric dtype, or objects that are numbers. Otherwise: a numeric
array, or a list or object array, which declares nothing."""

Meaning = Literal["labels", "codes", "checked labels", "checked codes", "ambiguous"]
"""The checked ones refuse a number that can only be the other. `ambiguous` refuses every number."""


def column_type(table: Table, column: Column) -> ColumnType:
    if not isinstance(column, Numbers):
        return "labels" if table.is_frame else "list"
    if column.were_objects:
        return "objects" if table.is_frame else "list"
    return "numbers" if table.is_frame else "array"


def meaning_of_numbers(schema: Schema, categories: Categories, declared: ColumnType) -> Meaning:
    if categories.lookup != "labelled" or declared == "labels":
        return "labels"
    if schema.numbers_are_codes is not None:
        return "codes" if schema.numbers_are_codes else "labels"
    if declared in ("list", "objects") and schema.lists_hold_labels:
        return "labels"
    if categories.overlap == "none" and declared in ("array", "list"):
        return "checked codes"
    if categories.overlap == "none":
        return "checked labels" if categories.resemble_codes else "checked codes"
    if categories.overlap == "some":
        return "labels" if declared == "objects" else "ambiguous"
    return "codes"
