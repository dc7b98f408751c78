"""Finds a lazy frame's feature columns, and checks their types before any row is read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from vecshap._data.inputs import as_table
from vecshap._data.meaning import meaning_of_numbers
from vecshap._data.schema import Categories, Schema
from vecshap._errors import InputError, InputTypeError
from vecshap._explainers.base import Solver
from vecshap._explainers.function.solver import FunctionSolver
from vecshap._explainers.players import Players
from vecshap._support.wording import abridged

Holds = Literal[
    "numbers", "text", "objects", "categories", "unlisted categories", "nested", "other"
]

_AMBIGUOUS = "plain numbers, which could be the training labels or their codes: for labels, pass"


class FrameColumn(NamedTuple):
    name: str
    holds: Holds
    """Objects may be anything. The codes of unlisted categories differ between partitions."""
    type: str
    """As the frame's library writes it."""


def named_columns(argument: str, given: Any, columns: Sequence[FrameColumn]) -> list[str]:
    """An argument that is None, a column's name or a list of names, as a list."""
    if given is None:
        return []
    names = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    present = [column.name for column in columns]
    for name in names:
        if not isinstance(name, str | int):
            raise InputTypeError(f"`{argument}` takes column names, not a {type(name).__name__}")
        if str(name) not in present:
            raise InputError(f"`{argument}` names {name!r}, but the frame has {abridged(present)}")
    return list(map(str, names))


def find_features(
    players: Players, columns: Sequence[FrameColumn], set_aside: Iterable[str]
) -> list[int]:
    """The column of each of the model's features. Columns in `set_aside`, such as row ids, are
    matched only by name, never by position."""
    known = {*players.feature_labels(None), *(players.schema.names or ())}
    others = {name for name in set_aside if known.isdisjoint([name, name.replace(" ", "_")])}
    offered = [j for j, column in enumerate(columns) if column.name not in others]
    header = as_table(pa.table([pa.nulls(0)] * len(offered), [columns[j].name for j in offered]))
    try:
        return [offered[j] for j in players.columns_in(header)]
    except InputError:
        _refuse_nested(columns[j] for j in offered if columns[j].type == "vector")
        raise


def require_unambiguous(used: Iterable[str], columns: Sequence[FrameColumn]) -> None:
    counts = Counter(column.name for column in columns)
    for name in used:
        if counts[name] > 1:
            raise InputError(f"the frame has {counts[name]} columns named {name!r}: rename one")


def check_types(solver: Solver, features: Sequence[FrameColumn]) -> None:
    """`features` are in the model's order."""
    _refuse_nested(features)
    schema = solver.players.schema
    # Inside a Pipeline or a committee, any column may be the one that is read by its codes.
    passes_codes_on = schema.derivation is not None and schema.has_frame_codes
    for feature, (name, holds, _) in enumerate(features):
        takes_codes = passes_codes_on or feature in schema.uses_frame_codes
        if takes_codes and holds == "unlisted categories":
            raise InputTypeError(
                f"column {name!r} has other category codes in each partition, and the model stores "
                "no labels: pass the training codes as numbers, or in Dask, the training dtype"
            )
    _check_encoded_text(getattr(schema.derivation, "label_types", {}), features)
    if isinstance(solver, FunctionSolver) or schema.derivation:
        return
    if schema.unplaced_categories:
        _check_unplaced(schema, features)
        return
    for feature, (name, holds, kind) in enumerate(features):
        categories = schema.categories.get(feature)
        if categories is None and holds in ("text", "other"):
            raise InputTypeError(
                f"column {name!r} is of type {kind}, but the model reads it as a number"
            )
        if holds == "numbers" and categories and _is_ambiguous(schema, categories):
            raise InputTypeError(f"column {name!r} holds {_AMBIGUOUS} categories=[{name!r}]")


def _check_encoded_text(
    label_types: Mapping[int, frozenset[type]], features: Sequence[FrameColumn]
) -> None:
    """A Pipeline's encoder that was fitted on True may silently read "True" as unknown."""
    for feature, types in label_types.items():
        name, holds, _ = features[feature]
        others = {each.__name__ for each in types} - {"NoneType", "NAType", "NaNType"}
        if holds == "text" and others and not any(issubclass(each, str) for each in types):
            raise InputTypeError(
                f"column {name!r} holds text, but the Pipeline's labels for it are of type "
                f"{' and '.join(sorted(others))}. Dask turns all objects into text unless its "
                "setting dataframe.convert-string is False."
            )


def _is_ambiguous(schema: Schema, categories: Categories) -> bool:
    return meaning_of_numbers(schema, categories, "numbers") == "ambiguous"


def _check_unplaced(schema: Schema, features: Sequence[FrameColumn]) -> None:
    unplaced = schema.unplaced_categories
    numeric = [each.name for each in features if each.holds == "numbers"]
    n_lacking = len(unplaced) - (len(features) - len(numeric))
    if n_lacking > 0 and any(_is_ambiguous(schema, each) for each in unplaced):
        raise InputTypeError(
            f"{n_lacking} of the model's {len(unplaced)} category columns, among "
            f"{abridged(numeric)}, hold {_AMBIGUOUS} their names in categories=[...]"
        )


def _refuse_nested(columns: Iterable[FrameColumn]) -> None:
    for name, holds, kind in columns:
        if holds == "nested":
            advice = " with pyspark.ml.functions.vector_to_array" * (kind == "vector")
            raise InputTypeError(
                f"column {name!r} is of type {kind}, but each feature needs a column of its own: "
                f"split it{advice}"
            )
