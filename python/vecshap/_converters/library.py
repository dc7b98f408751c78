"""What a converter's package tells the rest of vecshap about its library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vecshap._data.schema import Schema
from vecshap._model.conversion import Conversion

Reader = Callable[..., Conversion]
"""Takes a model in some form, and as keywords the options that its library lists."""


def trained_columns(model: Any) -> Schema | None:
    """The columns of an estimator with scikit-learn's interface, if it stores their names."""
    return Schema.of_names(getattr(model, "feature_names_in_", None))


@dataclass(frozen=True, kw_only=True)
class Calling:
    """How to call a model that is explained as a function."""

    margin_arguments: Mapping[str, Any] = field(default_factory=dict)
    """What `predict` takes to return the margin."""
    method: Callable[[Any, str], Any] = lambda model, name: getattr(model, name, None)
    """A model's method of this name, as a function of a plain table."""
    trained_columns: Callable[[Any], Schema | None] = trained_columns


@dataclass(frozen=True, kw_only=True)
class Library:
    name: str
    oldest: tuple[int, ...]
    """The oldest release whose live models are converted."""
    convert: Reader
    """For a live model."""
    options: tuple[str, ...] = ()
    """Those of `TreeEnsemble.from_model` that apply. `convert_member` is a function that converts
    the models held inside one, whichever library they are from."""
    not_models: Mapping[str, str] = field(default_factory=dict)
    """For classes that could be taken for a model, what to pass instead."""
    files: Mapping[bytes, Reader | str] = field(default_factory=dict)
    """By a pattern for how a file starts: the reader of its bytes, or why it is refused."""
    documents: Mapping[str, Reader | str] = field(default_factory=dict)
    """The same for parsed JSON, by a key at its top level."""
    calling: Calling = Calling()
