"""One column of a table, in a form that no longer depends on the library it came from."""

import re
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

REAL_KINDS = "biuf"

FEW_LABELS = 256
"""Listing this many labels is quicker than finding those that the rows use."""

_BOOLEANS = {"true": True, "false": False}
# Longer digit strings are no numbers to pandas, and Python refuses to parse very long ones.
_INTEGER = re.compile(r"([+-]?[0-9]{1,40})(\.0*)?")
_FLOAT = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)", re.IGNORECASE)


class Numbers(NamedTuple):
    values: NDArray[Any]
    """In their own dtype, so that large integers are still exact."""
    missing: NDArray[np.bool_] | None = None
    """Marks the missing rows that are not NaN in `values`."""
    were_objects: bool = False
    """The column has no numeric dtype: its cells merely happen to be numbers."""


class Labels(NamedTuple):
    """Text, categories, or anything else that is not a real number."""

    codes: NDArray[np.integer]
    """Each row's position in `labels`, or -1 where it is missing."""
    labels: Any
    """An array of any library that has `take` and `tolist`."""
    has_chosen_order: bool = True
    """False for an unordered Arrow dictionary, whose order may be an accident of the rows."""

    def used(self) -> tuple[NDArray[np.intp], list[Any]]:
        """The codes that some row has, and their labels. A frame may list far more."""
        is_used = np.zeros(len(self.labels) + 1, dtype=bool)
        is_used[self.codes] = True
        codes = is_used[:-1].nonzero()[0]
        return codes, self.labels.take(codes).tolist()

    def objects(self, missing: Any) -> NDArray[np.object_]:
        """Each row's label, or `missing`."""
        by_code = np.empty(len(self.labels) + 1, object)
        codes, labels = self.used() if len(by_code) > FEW_LABELS else (..., self.labels.tolist())
        by_code[:-1][codes] = np.fromiter(labels, object, len(labels))
        by_code[-1] = missing
        return np.asarray(by_code.take(self.codes))


Column = Numbers | Labels


def kind_of(label_type: type) -> str:
    """Labels of different kinds are never equal."""
    if issubclass(label_type, str):
        return "text"
    return "numbers" if issubclass(label_type, Number | np.bool_) else label_type.__name__


def is_missing(label: Any) -> bool:
    if isinstance(label, float | np.floating):
        return bool(np.isnan(label))
    return label is None or type(label).__name__ == "NAType"


def is_absent(cell: Any) -> bool:
    """Whether a cell is missing, as NaT also is."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return bool(np.isnat(cell))
    return is_missing(cell) or type(cell).__name__ == "NaTType"


def is_real(label_type: type) -> bool:
    is_other = issubclass(label_type, complex | np.complexfloating | np.timedelta64)
    return kind_of(label_type) == "numbers" and not is_other


def parsed(text: str) -> bool | int | float | str:
    """The boolean or number that pandas reads a cell as, or else the text."""
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    return float(text) if _FLOAT.fullmatch(text) else _BOOLEANS.get(text.lower(), text)


def read_array(values: NDArray[Any]) -> Column:
    kind = values.dtype.kind
    if kind in REAL_KINDS:
        return Numbers(values)
    # `tolist` would turn nanosecond times into integers.
    return read_objects(list(values) if kind in "mM" else values.tolist())


def read_objects(items: list[Any]) -> Column:
    types = set(map(type, items))
    null_types = {each for each in types if each.__name__ in ("NoneType", "NAType")}
    types -= null_types
    if not all(map(is_real, types)):
        return factorize(items)
    missing = np.array([type(item) in null_types for item in items]) if null_types else None
    values = np.array(
        [False if type(item) in null_types else item for item in items] if null_types else items
    )
    if values.dtype.kind not in REAL_KINDS:  # Decimals, or integers past 64 bits.
        try:
            values = values.astype(np.float64)
        except (OverflowError, ValueError):  # Encoding refuses the number by name.
            return factorize(items)
    has_integers = any(issubclass(each, int | np.integer) for each in types)
    if has_integers and values.dtype.kind == "f" and (np.abs(values) >= 2.0**53).any():
        return factorize(items)  # They may be identifiers, which rounding would merge.
    return Numbers(values, missing, were_objects=True)


def factorize(items: list[Any]) -> Labels:
    try:
        code_of = {label: code for code, label in enumerate(dict.fromkeys(items))}
    except TypeError:  # Nested values cannot be hashed. Encoding refuses them by name.
        return Labels(np.arange(len(items)), np.fromiter(items, object, len(items)))
    codes = np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))
    return Labels(codes, np.fromiter(code_of, object, len(code_of)))
