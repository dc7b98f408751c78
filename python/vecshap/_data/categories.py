"""Turns one column into the numbers that the trees compare: its values, or category codes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.cityhash import catboost_hashes
from vecshap._data.columns import (
    FEW_LABELS,
    Column,
    Labels,
    Numbers,
    is_missing,
    is_real,
    kind_of,
    parsed,
)
from vecshap._data.frame_codes import require_training_order
from vecshap._data.meaning import Meaning, column_type, meaning_of_numbers
from vecshap._data.new_labels import refuse_if_mistaken
from vecshap._data.schema import Categories, Schema
from vecshap._data.spelling import known_labels
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError, VecshapError

Encoded = NDArray[np.float64]

_NO_LABELS = "but the model stores no category names for it: pass the training codes as numbers"
_SAY_WHICH = (
    "use TreeEnsemble.from_model(model, codes=False) for labels, or codes=True for codes. A pandas "
    "column of category dtype always holds labels"
)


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


def labels_as_numbers(column: Labels, schema: Schema, place: Place) -> Encoded:
    """Encode labels that were given for a feature with no stored categories."""
    declared = place.table.categorical(place.position)
    reason = "but the model reads it as a real number"
    if place.position in schema.uses_frame_codes:
        require_training_order(declared, schema, place.position, str(place))
        if declared:
            return np.where(declared.codes < 0, np.nan, declared.codes)
        reason = _NO_LABELS
    elif declared and not schema.allows_category_as_number:
        raise InputTypeError(f"{place} has a category dtype, but the model reads it as a number")
    return _translate(column, lambda label: _as_float(label, reason), place)


def category_codes(
    column: Column, categories: Categories, schema: Schema, place: Place
) -> Encoded | None:
    """The model's code for each row, or None if the column's numbers are those already."""
    meaning = meaning_of_numbers(schema, categories, column_type(place.table, column))
    if meaning == "codes" and isinstance(column, Numbers):
        return None
    labels = _as_labels(column, categories, place.table)
    codes = _look_up(labels, categories, meaning, place)
    # Later slices are not judged: in a table sorted by date, they may well be all new.
    is_judged = categories.values and not (schema.allows_new_labels or place.table.first_row)
    may_hide_mistakes = meaning in ("labels", "checked labels") and categories.unknown != "error"
    if is_judged and may_hide_mistakes and not (codes < len(categories.values)).any():
        refuse_if_mistaken(labels, categories, str(place))
    return codes


def _look_up(labels: Labels, categories: Categories, meaning: Meaning, place: Place) -> Encoded:
    is_hashed = categories.lookup == "catboost_hash"
    is_plain = meaning == "labels" and not (is_hashed and labels.codes.min(initial=0) < 0)
    if is_plain and (codes := _codes_of_all(labels.labels, categories)) is not None:
        return np.asarray(codes.take(labels.codes))
    labels = _hashed(labels, place) if is_hashed else labels
    return _translate(labels, lambda label: _code(label, categories, meaning), place)


def _codes_of_all(labels: Any, categories: Categories) -> Encoded | None:
    """The codes of a column's few labels and then NaN, or None if one might be refused.

    The last answer is kept: a service's frames share their category dtypes, whose labels are
    immutable, and looking them up again is a quarter of a call on a few rows.
    """
    last_labels, codes = categories.last_lookup[0]
    if labels is not last_labels:
        if len(labels) > FEW_LABELS:
            return None
        try:
            if categories.lookup == "catboost_hash":
                hashes = catboost_hashes(labels.tolist()).tolist()
                found = [_code(each, categories, "labels") for each in hashes]
            else:
                found = list(map(categories.code_of.__getitem__, labels.tolist()))
        except (KeyError, TypeError, InputError, _RefusedLabel):
            return None
        codes = np.array([*found, np.nan])
        categories.last_lookup[0] = labels, codes
    return np.asarray(codes)


def _as_labels(column: Column, categories: Categories | None, table: Table) -> Labels:
    if isinstance(column, Labels):
        return _retyped(column, categories) if table.has_objects_as_text and categories else column
    labels, codes = np.unique(column.values, return_inverse=True)
    if column.values.dtype.kind == "f":
        codes[np.isnan(column.values)] = -1
    if column.missing is not None:
        codes[column.missing] = -1
    return Labels(codes, labels)


def _retyped(column: Labels, categories: Categories) -> Labels:
    """Undo `str` on the labels that the model knows as booleans or numbers."""
    labels = np.fromiter(column.labels.tolist(), object, len(column.labels))
    printed = [at for at, x in enumerate(labels) if _is_printed(x)]
    for at, known in zip(printed, known_labels(labels[printed].tolist(), categories), strict=True):
        if known is not None:
            labels[at] = known
        elif "text" not in categories.kinds and categories.lookup != "catboost_hash":
            labels[at] = parsed(labels[at])
    return Labels(column.codes, labels)


def _is_printed(label: Any) -> bool:
    """Whether `str` could have made it of a value. It never makes "01" of 1."""
    return isinstance(label, str) and str(parsed(label)) in (label, label.removesuffix(".0"))


def _translate(column: Labels, convert: Callable[[Any], float], place: Place) -> Encoded:
    # The extra last entry is for code -1, a missing value.
    translated = np.full(len(column.labels) + 1, np.nan)
    codes, labels = column.used()
    for code, label in zip(codes.tolist(), labels, strict=True):
        try:
            translated[code] = np.nan if is_missing(label) else convert(label)
        except _RefusedLabel as refusal:
            row = int(np.argmax(column.codes == code))
            raise refusal.error_type(f"{place.holding(label, row)}, {refusal.reason}") from None
    return np.asarray(translated.take(column.codes))


def _as_float(label: Any, reason: str) -> float:
    if not is_real(type(label)):
        raise _RefusedLabel(InputTypeError, reason)
    try:
        return float(label)
    except (OverflowError, ValueError):
        raise _RefusedLabel(InputError, "which no float can hold") from None


def _code(label: Any, categories: Categories, meaning: Meaning) -> float:
    code = categories.code_of.get(label) if type(label).__hash__ is not None else None
    if meaning != "labels" and is_real(type(label)):
        number = _as_float(label, "")
        could_be_code = code is None and number < len(categories.values)
        if meaning == "codes" or (meaning == "checked codes" and could_be_code):
            return number
        if meaning == "checked codes":
            raise _RefusedLabel(InputError, f"but no such category code exists: {_SAY_WHICH}")
        if meaning == "ambiguous" or could_be_code:
            reason = f"and its plain numbers could be training labels or their codes: {_SAY_WHICH}"
            raise _RefusedLabel(InputTypeError, reason)
    if code is not None:
        return code
    if categories.values and kind_of(type(label)) not in categories.kinds:
        kinds = " and ".join(sorted(categories.kinds))
        reason = f"but the model's categories for it are {kinds}, such as {categories.values[0]!r}"
        raise _RefusedLabel(InputTypeError, reason)
    if categories.unknown == "error" and not categories.values:
        raise _RefusedLabel(InputError, _NO_LABELS)
    if categories.unknown == "error":
        raise _RefusedLabel(InputError, "a category that the model was not trained on")
    return np.nan if categories.unknown == "missing" else len(categories.values)


def column_hashes(
    table: Table, position: int, categories: Categories | None = None
) -> NDArray[np.uint32]:
    """CatBoost's hash of each row's label in one column."""
    labels = _as_labels(table.column(position), categories, table)
    hashed = _hashed(labels, Place(table, position, None))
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
