"""Turns one column into the numbers that the trees compare: its values, or category codes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.cityhash import catboost_hashes
from vecshap._data.columns import FEW_LABELS, Column, Labels, is_missing, is_real, kind_of
from vecshap._data.schema import Categories, Schema
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError, VecshapError

Codes = NDArray[np.float64]

_NO_LABELS = "but the model stores no category names for it: pass the training codes as numbers"


class Place:
    """A column of the table being encoded, for errors to name."""

    def __init__(self, table: Table, position: int, names: tuple[str, ...] | None) -> None:
        self.table, self.position, self.names = table, position, names

    def __str__(self) -> str:
        names = self.table.names or self.names
        return f"column {self.position if names is None else repr(names[self.position])}"

    def holding(self, value: Any, row: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        is_huge = isinstance(value, int) and value.bit_length() > 256
        shown = f"an integer of {value.bit_length():,} bits" if is_huge else repr(value)
        return f"{self} holds {shown} in row {self.table.first_row + row}"


class _RefusedLabel(Exception):
    """Carries an error out to the caller that knows the label's row."""

    def __init__(self, error_type: type[VecshapError], reason: str) -> None:
        self.error_type = error_type
        self.reason = reason


def labels_as_numbers(column: Labels, schema: Schema, place: Place) -> NDArray[np.float64]:
    """Encode labels that were given for a feature with no stored categories."""
    declared = place.table.categorical(place.position)
    if place.position in schema.uses_frame_codes:
        cut = schema.cut_labels.get(place.position)
        if cut is not None and not (declared and cut.could_be(declared.labels.tolist())):
            raise InputError(
                f"{place}: the model stores its category names cut short, so the column must list "
                "the training categories in the training order, or hold codes"
            )
        if declared:
            return np.where(declared.codes < 0, np.nan, declared.codes)
        reason = _NO_LABELS
    elif declared and not schema.allows_category_as_number:
        raise InputTypeError(f"{place} has a category dtype, but the model reads it as a number")
    else:
        reason = "but the model reads it as a real number"

    def as_number(label: Any) -> float:
        if is_missing(label):
            return np.nan
        if not is_real(type(label)):
            raise _RefusedLabel(InputTypeError, reason)
        try:
            return float(label)
        except (OverflowError, ValueError):
            raise _RefusedLabel(InputError, "which no float can hold") from None

    return _translate(column, as_number, place)


def look_up(column: Column, categories: Categories, place: Place) -> Codes:
    """The model's code for each row's label."""
    column = _as_labels(column)
    if categories.lookup == "catboost_hash":
        column = _hashed(column, place)
    if len(column.labels) <= FEW_LABELS:
        # If the model knows every label, there is no need to ask which are in use.
        try:
            known = [*map(categories.code_of.__getitem__, column.labels.tolist()), np.nan]
            return np.asarray(np.array(known).take(column.codes))
        except (KeyError, TypeError):
            pass
    return _translate(column, lambda label: _code(label, categories), place)


def holds_codes(column: Column, categories: Categories, place: Place) -> bool:
    """Whether the column's numbers are category codes, which need no look-up."""
    if isinstance(column, Labels) or categories.lookup != "labelled":
        return False
    table = place.table
    if not categories.resemble_codes or not (table.is_frame or column.were_objects):
        return True
    if column.were_objects and (table.is_frame or _has_labels(table)):
        return False
    if _as_labels(column).codes.max(initial=-1) < 0:
        return True
    raise InputTypeError(
        f"{place} holds plain numbers, which could be the labels that the model was trained on or "
        "their codes: pass labels in a column of category dtype, or codes in a numeric array"
    )


def _has_labels(table: Table) -> bool:
    return any(isinstance(table.column(j), Labels) for j in range(table.n_columns))


def _as_labels(column: Column) -> Labels:
    if isinstance(column, Labels):
        return column
    labels, codes = np.unique(column.values, return_inverse=True)
    if column.values.dtype.kind == "f":
        codes[np.isnan(column.values)] = -1
    if column.missing is not None:
        codes[column.missing] = -1
    return Labels(codes, labels)


def _translate(
    column: Labels, convert: Callable[[Any], float], place: Place
) -> NDArray[np.float64]:
    # The extra last entry is for code -1, a missing value.
    translated = np.full(len(column.labels) + 1, np.nan)
    codes, labels = column.used()
    for code, label in zip(codes.tolist(), labels, strict=True):
        try:
            translated[code] = convert(label)
        except _RefusedLabel as refusal:
            row = int(np.argmax(column.codes == code))
            raise refusal.error_type(f"{place.holding(label, row)}, {refusal.reason}") from None
    return np.asarray(translated.take(column.codes))


def _code(label: Any, categories: Categories) -> float:
    code = categories.code_of.get(label) if type(label).__hash__ is not None else None
    if code is not None:
        return code
    if is_missing(label):
        return np.nan
    if categories.values and kind_of(type(label)) not in categories.kinds:
        kinds = " and ".join(sorted(categories.kinds))
        reason = f"but the model's categories for it are {kinds}, such as {categories.values[0]!r}"
        raise _RefusedLabel(InputTypeError, reason)
    if categories.unknown == "error" and not categories.values:
        raise _RefusedLabel(InputError, _NO_LABELS)
    if categories.unknown == "error":
        raise _RefusedLabel(InputError, "a category that the model was not trained on")
    return np.nan if categories.unknown == "missing" else len(categories.values)


def column_hashes(table: Table, position: int) -> NDArray[np.uint32]:
    """CatBoost's hash of each row's label in one column."""
    hashed = _hashed(_as_labels(table.column(position)), Place(table, position, None))
    return np.asarray(hashed.labels[hashed.codes])


def _hashed(column: Labels, place: Place) -> Labels:
    codes, labels = column.used()
    nulls = [-1, *(code for code, label in zip(codes, labels, strict=True) if is_missing(label))]
    is_null = column.codes < 0 if len(nulls) == 1 else np.isin(column.codes, nulls)
    if is_null.any():
        raise InputError(
            f"{place.holding(np.nan, int(is_null.argmax()))}, but CatBoost allows no missing "
            "category: fill it in as the training data was"
        )
    hashes = np.zeros(len(column.labels), dtype=np.uint32)
    try:
        hashes[codes] = catboost_hashes(labels)
    except (InputError, InputTypeError) as error:
        raise type(error)(f"{place}: {error}") from error
    return Labels(column.codes, hashes)
