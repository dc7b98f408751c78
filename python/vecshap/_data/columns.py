"""One column of a table, in a form that no longer depends on the library it came from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._data.schema import kind_of

REAL_KINDS = "biuf"

FEW_LABELS = 256
"""Up to here, listing all of a column's labels is quicker than picking out those in use."""


class Numbers(NamedTuple):
    values: NDArray[Any]
    """In their own dtype, so that large integers are still exact."""
    missing: NDArray[np.bool_] | None = None
    """Marks the missing rows that are not NaN in `values`."""
    were_objects: bool = False


class Labels:
    """Text, categories, or anything else that is not a real number."""

    def __init__(self, codes: NDArray[np.integer], labels: Any, is_category: bool = False) -> None:
        self.codes = codes
        """Each row's position in `labels`, or -1 where it is missing."""
        self.labels = labels
        """An array of any library that has `take` and `tolist`."""
        self.is_category = is_category
        """The caller's dtype lists the labels, so the codes mean something to the caller too."""

    def used(self) -> tuple[NDArray[np.intp], list[Any]]:
        """The codes that some row has, and their labels. A frame may list far more."""
        is_used = np.zeros(len(self.labels) + 1, dtype=bool)
        is_used[self.codes] = True
        codes = is_used[:-1].nonzero()[0]
        if len(self.labels) > FEW_LABELS:
            return codes, self.labels.take(codes).tolist()
        return codes, list(map(self.labels.tolist().__getitem__, codes.tolist()))

    def objects(self, gap: Any) -> NDArray[np.object_]:
        """Each row's label, or `gap`."""
        codes, labels = self.used()
        by_code = np.full(len(self.labels) + 1, gap, object)
        by_code[codes] = np.fromiter(labels, object, len(labels))
        return np.asarray(by_code.take(self.codes))


class ListedLabels(Labels):
    """The labels of a few rows. Looking them up one by one is quicker than any call on an array,
    so the codes are read only if something asks for them."""

    def __init__(self, items: list[Any], read: Callable[[Any], Labels], source: Any) -> None:
        self.items = items
        """Each row's label, or None."""
        self._read, self._source = read, source

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        vars(self).update(vars(self._read(self._source)))
        return object.__getattribute__(self, name)

    def objects(self, gap: Any) -> NDArray[np.object_]:
        items = [gap if item is None else item for item in self.items]
        return np.fromiter(items, object, len(items))


Column = Numbers | Labels


def is_missing(label: Any) -> bool:
    if isinstance(label, float | np.floating):
        return bool(np.isnan(label))
    return label is None or type(label).__name__ == "NAType"


def is_real(label_type: type) -> bool:
    is_other = issubclass(label_type, complex | np.complexfloating | np.timedelta64)
    return kind_of(label_type) == "numbers" and not is_other


def read_array(values: NDArray[Any]) -> Column:
    kind = values.dtype.kind
    if kind in REAL_KINDS:
        return Numbers(values)
    # `tolist` would turn nanosecond times into integers.
    return read_objects(list(values) if kind in "mM" else values.tolist())


def read_objects(items: list[Any]) -> Column:
    types = set(map(type, items))
    gaps = {each for each in types if each.__name__ in ("NoneType", "NAType")}
    types -= gaps
    if not all(map(is_real, types)):
        return factorize(items)
    missing = np.array([type(item) in gaps for item in items]) if gaps else None
    values = np.array([False if type(item) in gaps else item for item in items] if gaps else items)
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
