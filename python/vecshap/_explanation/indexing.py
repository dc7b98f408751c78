"""Turns the key of `explanation[key]` into positions along each axis."""

import sys
from collections.abc import Hashable, Sequence
from itertools import compress, count
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import InputError
from vecshap._explanation.validation import require_same_order
from vecshap._support.wording import abridged

Pick = int | slice | NDArray[np.intp]
"""The selection along one axis. An integer drops the axis."""

Names = Sequence[Any] | NDArray[Any] | None

EVERYTHING = slice(None)


class SelectionError(InputError, IndexError):
    """A position, mask or name does not fit the axis it was given for."""


def one_key_per_axis(key: Any, axes: tuple[str, ...]) -> list[Any]:
    keys = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, each in enumerate(keys) if each is Ellipsis]
    n_given = len(keys) - len(ellipses)
    if n_given > len(axes) or len(ellipses) > 1:
        raise SelectionError(f"{len(keys)} indices do not fit an Explanation with the axes {axes}")
    at = ellipses[0] if ellipses else len(keys)
    keys[at : at + 1] = [EVERYTHING] * (len(axes) - n_given)
    return keys


def pick(key: Any, axis: str, size: int, names: Names) -> Pick:
    """Integers are positions, and booleans in an array are a mask. The rest are names, as are the
    integers of a pandas Index."""
    if isinstance(key, slice):
        ends = key.start, key.stop, key.step
        if not all(end is None or isinstance(end, Integral) for end in ends) or key.step == 0:
            raise SelectionError(f"a slice of {axis}s takes positions, but this one is {key}")
        return EVERYTHING if key.indices(size) == (0, size, 1) else key
    keys = np.asarray(key, dtype=object if isinstance(key, list | tuple) else None)
    if keys.ndim == 0:
        return _positions([key], axis, size, names)[0]
    if keys.ndim > 1:
        raise SelectionError(f"{axis}s are chosen by a 1-D array, not one of shape {keys.shape}")
    if keys.dtype == object and set(map(type, keys)) in ({bool}, {np.bool_}):
        keys = keys.astype(bool)
    if keys.dtype == bool:
        if len(keys) != size:
            raise SelectionError(f"the mask has {len(keys)} entries, but there are {size} {axis}s")
        if axis == "row":
            require_same_order("the mask", key, names)
        return np.flatnonzero(keys)
    if axis == "row" and keys.dtype.kind in "iu" and _holds_labels(key, names):
        keys = keys.astype(str)
    if keys.dtype.kind not in "iu":
        return np.array(_positions(list(keys), axis, size, names), dtype=np.intp)
    for outside in keys[(keys >= size) | (keys < -size)][:1]:
        _positions([outside], axis, size, names)
    return keys.astype(np.intp) % max(size, 1)


def _holds_labels(key: Any, names: Names) -> bool:
    """Whether `key` is a pandas Index, such as `X.index[mask]`, for rows with integer labels."""
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(key, pandas.Index) and np.asarray(names).dtype.kind in "iu")


def _positions(keys: list[Any], axis: str, size: int, names: Names) -> list[int]:
    labels = [key for key in keys if not _is_integer(key) and isinstance(key, Hashable)]
    matches = _matches(labels, names)
    positions = []
    for key in keys:
        if _is_integer(key):
            if not -size <= int(key) < size:
                is_label = _matches([str(key)], names)
                raise SelectionError(
                    f"there is no {axis} at position {key}: there are {size} {axis}s"
                    + (f' (the one labelled {key} is "{key}")' if is_label else "")
                )
            positions.append(int(key) % size)
            continue
        key = str(key) if isinstance(key, str) else key
        found = matches.get(key, []) if isinstance(key, Hashable) else []
        if len(found) > 1:
            raise SelectionError(f"{len(found)} {axis}s are named {key!r}: choose one by position")
        if not found:
            raise SelectionError(f"there is no {axis} named {key!r}{_hint(key, axis, names)}")
        positions.append(found[0])
    return positions


def _is_integer(key: Any) -> bool:
    return isinstance(key, Integral) and not isinstance(key, bool | np.timedelta64)


def _matches(keys: list[Any], names: Names) -> dict[Any, list[int]]:
    """The positions named by each key that names some. Text also matches `str(label)`: "3" finds
    the label 3."""
    if names is None or not keys:
        return {}
    labels = names if isinstance(names, np.ndarray) else np.fromiter(names, object, len(names))
    wanted = {key: _as_label(key, labels.dtype) for key in keys}
    found = _search(set(wanted.values()), labels)
    matches = {key: found[label] for key, label in wanted.items() if label in found}
    texts = {key for key in keys if isinstance(key, str) and key not in matches}
    if texts and labels.dtype.kind not in "iu":
        matches |= _search(texts, np.fromiter(map(str, labels), object, len(labels)))
    return matches


def _as_label(key: Any, dtype: np.dtype[Any]) -> Any:
    """`key` as an array of `dtype` would list it."""
    if dtype.kind in "iu" and isinstance(key, str) and key.removeprefix("-").isdecimal():
        return int(key)
    if dtype.kind not in "mM":
        return key
    try:
        time = dtype.type(key.to_numpy() if hasattr(key, "to_numpy") else key)
    except (TypeError, ValueError):
        return key
    return time.astype(dtype).item() if time.astype(dtype) == time else key


def _search(wanted: set[Any], labels: NDArray[Any]) -> dict[Any, list[int]]:
    """One pass over `labels`, however many are wanted."""
    if len(wanted) == 1:  # Comparing takes a quarter of the time of hashing.
        is_found = labels == np.fromiter(wanted, object).reshape(())
        return dict.fromkeys(wanted, np.flatnonzero(is_found).tolist()) if is_found.any() else {}
    listed = labels.tolist()
    found: dict[Any, list[int]] = {}
    for position in compress(count(), map(wanted.__contains__, listed)):
        found.setdefault(listed[position], []).append(position)
    return found


def _hint(key: Any, axis: str, names: Names) -> str:
    import difflib

    if axis == "row":
        return f" (for a feature, write e[:, {key!r}])"
    known = [] if names is None else list(map(str, names))
    close = difflib.get_close_matches(str(key), known, n=1)
    if close:
        return f": did you mean {close[0]!r}?"
    return f": they are {abridged(known)}" if known else f": the {axis}s have no names"


def take(array: Any, picks: Sequence[Pick]) -> Any:
    """Apply each pick to its own axis. Sparse data stays sparse while it keeps both axes."""
    if array is None:
        return None
    if hasattr(array, "tocsr"):
        rows, columns = ([each] if isinstance(each, int) else each for each in picks)
        chosen = (array if rows is EVERYTHING else array[rows, :])[:, columns]
        rest = tuple(0 if isinstance(each, int) else EVERYTHING for each in picks)
        return chosen.toarray()[rest] if 0 in rest else chosen
    if not picks:
        return array
    # Views come first, so that only what is wanted is copied.
    array = array[tuple(EVERYTHING if isinstance(each, np.ndarray) else each for each in picks)]
    for axis, each in enumerate(each for each in picks if not isinstance(each, int)):
        if isinstance(each, np.ndarray):
            array = array[(EVERYTHING,) * axis + (each,)]
    return array


def take_names(names: Sequence[Any], chosen: Pick) -> list[Any]:
    if isinstance(chosen, slice):
        return list(names[chosen])
    return [names[position] for position in np.atleast_1d(chosen).tolist()]


def take_row_ids(ids: NDArray[Any] | None, chosen: Pick, n_rows: int) -> NDArray[Any] | None:
    """Rows without ids get their present positions, so that they can still be identified."""
    if chosen is EVERYTHING:
        return ids
    if ids is not None:
        return ids[chosen : chosen + 1] if isinstance(chosen, int) else ids[chosen]
    if isinstance(chosen, slice):
        return np.arange(*chosen.indices(n_rows))
    return np.atleast_1d(chosen)
