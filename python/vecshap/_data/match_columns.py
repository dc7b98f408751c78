"""Finds the model's features among a table's columns."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vecshap._data.schema import Schema
from vecshap._data.table import Table, every_column
from vecshap._errors import InputError
from vecshap._support.advice import advice

# What XGBoost, scikit-learn, LightGBM and Polars put before a column's position to name it.
_GENERATED_PREFIXES = ("f", "x", "Column_", "column_")

_NAMES_SHOWN = 5

_BY_POSITION = (
    ". Without names on both sides they are matched by position, so name each other column in "
    "--keep or --id, or remove it"
)


def match_columns(schema: Schema, table: Table) -> NDArray[np.intp]:
    """For each of the model's features, its column in the table. The result is read-only."""
    wanted, given = schema.names, table.names
    is_as_trained = table.n_columns == schema.n_features + len(schema.dropped)
    if schema.dropped and is_as_trained and set(wanted or ()).isdisjoint(given or ()):
        whole = Schema(n_features=table.n_columns, names=schema.training_names)
        return match_columns(whole, table)[schema.training_positions]
    if wanted is not None and table.row_fields:
        given = _fields_in_another_order(wanted, table.row_fields)
    if wanted is not None and given is not None and wanted != given:
        if (spelled := table.tuple_names) and not set(wanted).isdisjoint(spelled):
            given = spelled
        known = set(wanted)
        given = tuple(name if name in known else schema.as_stored(name) for name in given)
        if _are_comparable(wanted, given):
            return _match_names(wanted, given)
    if table.n_columns != schema.n_features:
        what = "the row has {} values" if table.is_one_row else "the rows have {} columns"
        raise InputError(
            f"{what.format(table.n_columns)}, but the model has {schema.n_features} features"
            + advice("", command=_BY_POSITION)
        )
    return every_column(schema.n_features)


def _fields_in_another_order(
    wanted: tuple[str, ...], row_fields: frozenset[tuple[str, ...]]
) -> tuple[str, ...] | None:
    """The rows' field names, if they put any of the model's features at another position."""
    spelled = [name.replace(" ", "_") for name in wanted]  # A named tuple allows no spaces.
    known = set(spelled)
    for fields in row_fields:
        pairs = zip((field.replace(" ", "_") for field in fields), spelled, strict=False)
        is_moved = any(field in known and field != name for field, name in pairs)
        if is_moved and len(fields) == len(wanted):
            if len(row_fields) > 1:
                raise InputError("the rows label their values in different ways: pass a data frame")
            original = dict(zip(spelled, wanted, strict=True))
            return tuple(each if each in wanted else original.get(each, each) for each in fields)
    return None


def _counts_up(names: tuple[str, ...], prefix: str) -> bool:
    """Whether these are the prefix followed by 0, 1, 2 and so on, in any order."""
    return f"{prefix}0" in names and set(names) == {f"{prefix}{i}" for i in range(len(names))}


def _are_digits(names: tuple[str, ...]) -> bool:
    return all(map(str.isdecimal, names))


def _are_generated(names: tuple[str, ...]) -> bool:
    return _are_digits(names) or any(_counts_up(names, each) for each in _GENERATED_PREFIXES)


def _are_comparable(wanted: tuple[str, ...], given: tuple[str, ...]) -> bool:
    """Whether to match by name. Generated names such as `f0` count if both sides have them."""
    if set(wanted).isdisjoint(given):
        return not (_are_generated(wanted) or _are_generated(given))
    if _are_digits(wanted) and _are_digits(given) and set(wanted) != set(given):
        # An array's positions overlap a frame's integer labels by accident.
        return not (_counts_up(wanted, "") or _counts_up(given, ""))
    return True


def _match_names(wanted: tuple[str, ...], given: tuple[str, ...]) -> NDArray[np.intp]:
    position_of = {name: position for position, name in enumerate(given)}
    if absent := [name for name in wanted if name not in position_of]:
        others = set(given).difference(wanted)
        hint = f" (they have {_listing(sorted(others))}, which it does not use)" if others else ""
        raise InputError(f"the rows lack {_listing(absent)}, which the model needs{hint}")
    if len(position_of) < len(given):
        counts = Counter(given)
        if repeated := [name for name in wanted if counts[name] > 1]:
            raise InputError(f"the rows have {_listing(repeated)} more than once")
    columns = np.fromiter(map(position_of.__getitem__, wanted), np.intp, len(wanted))
    if len(set(wanted)) < len(wanted):
        repeated = [name for name, count in Counter(wanted).items() if count > 1]
        unnamed = advice("an array", command="a file of only the features, with --no-header")
        raise InputError(f"the model has {_listing(repeated)} more than once: pass {unnamed}")
    return columns


def _listing(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN]))
    rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"column{'s' if len(names) > 1 else ''} {shown}{rest}"
