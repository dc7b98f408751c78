"""The names and labels that come with a model's trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vecshap._data.schema import Label, Schema
from vecshap._errors import ModelError


@dataclass(frozen=True)
class OutputLabels:
    """What the raw outputs stand for. These field names are part of the saved format."""

    output_names: Sequence[Label] | None = None
    classes: Sequence[Label] | None = None
    units: str = "model output"


def check_labels(schema: Schema, labels: OutputLabels, n_outputs: int) -> None:
    """Validate what a file may have supplied, once, so that later code can trust it."""
    _require_text("feature names", schema.names or ())
    _require_text("units", [labels.units])
    _require_text("category names", [cut.start for cut in schema.cut_labels.values()])
    for categories in (*schema.categories.values(), *schema.unplaced_categories):
        _require_labels("categories", categories.values)
    for what, given, counts in (
        ("output names", labels.output_names, [n_outputs]),
        ("classes", labels.classes, [n_outputs, max(n_outputs, 2)]),
    ):
        if given is None:
            continue
        if not isinstance(given, list | tuple) or len(given) not in counts:
            raise ModelError(f"the model has {n_outputs} outputs, but the {what} {given!r:.100}")
        _require_labels(what, given)
        _require_text(what, [label for label in given if isinstance(label, str)])


def _require_text(what: str, texts: Sequence[Any]) -> None:
    try:
        "".join(texts).encode()
    except (TypeError, UnicodeEncodeError) as error:
        raise ModelError(f"the model's {what} must be text: {error}") from error


def _require_labels(what: str, labels: Sequence[Any]) -> None:
    try:
        hash(tuple(labels))
    except TypeError as error:
        raise ModelError(f"the model's {what} must be single values: {error}") from error
