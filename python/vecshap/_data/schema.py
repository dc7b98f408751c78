"""What a model expects of its input, as data that can be saved beside the trees."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, get_args

import numpy as np

from vecshap._data.columns import is_real, kind_of, parsed
from vecshap._data.table import Table
from vecshap._errors import ModelError, UnsupportedModelError

Label = str | int | float | bool

Lookup = Literal["labelled", "all", "catboost_hash"]
Unknown = Literal["missing", "error", "other"]
Absent = Literal["zero", "missing", "error"]
Precision = Literal["float32", "float64", "float32_for_arrays"]


@dataclass(frozen=True)
class Categories:
    """The categories of one feature. A category's code is its position in `values`."""

    values: tuple[Label, ...]
    lookup: Lookup
    """`labelled`: the library looks up category columns, and takes plain numbers for codes.
    `all`: numbers are looked up too. `catboost_hash`: `values` holds the labels' hashes."""
    unknown: Unknown
    """What a label outside `values` becomes. `other` is the code `len(values)`."""

    @cached_property
    def code_of(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.values)}

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(map(kind_of, set(map(type, self.values))))

    @cached_property
    def resemble_codes(self) -> bool:
        """Whether the labels include numbers, and differ from their codes."""
        return "numbers" in self.kinds and self.values != tuple(range(len(self.values)))

    @cached_property
    def overlap(self) -> Literal["harmless", "none", "some"]:
        """Between the numeric labels and the codes. It is harmless if each such label is its own
        code, or there are none. Numerals count, since reading a file turns "1" into 1."""
        values: list[Any] = [parsed(x) if isinstance(x, str) else x for x in self.values]
        numbers = {code: value for code, value in enumerate(values) if is_real(type(value))}
        if all(code == value for code, value in numbers.items()):
            return "harmless"
        is_in_range = (0 <= value < len(self.values) for value in numbers.values())
        return "some" if any(is_in_range) else "none"

    @cached_property
    def last_lookup(self) -> list[tuple[Any, Any]]:
        """Room for one array of labels and their codes."""
        return [(None, None)]

    def __getstate__(self) -> dict[str, Any]:
        """Without the caches, which may hold a caller's labels."""
        return {"values": self.values, "lookup": self.lookup, "unknown": self.unknown}

    def to_json(self) -> dict[str, Any]:
        values = [_label_to_json(label) for label in self.values]
        return {"values": values, "lookup": self.lookup, "unknown": self.unknown}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Categories":
        return cls(
            tuple(map(_label_from_json, fields["values"])),
            _one_of(get_args(Lookup), "lookup", fields["lookup"]),
            _one_of(get_args(Unknown), "unknown", fields["unknown"]),
        )


@dataclass(frozen=True)
class CutLabels:
    """One feature's labels, where the library truncated them: enough to recognise them by."""

    lengths: tuple[int, ...]
    """Of each label: all in characters, or all in bytes of UTF-8."""
    start: str
    """How the labels begin, joined."""

    def could_be(self, labels: Sequence[Any]) -> bool:
        if not all(isinstance(label, str) for label in labels):
            return False
        lengths = tuple(map(len, labels)), tuple(len(label.encode()) for label in labels)
        return self.lengths in lengths and "".join(labels).startswith(self.start)

    def to_json(self) -> dict[str, Any]:
        return {"lengths": list(self.lengths), "start": self.start}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "CutLabels":
        return cls(tuple(fields["lengths"]), fields["start"])


class Derivation(Protocol):
    """Computes the columns that the trees read, where those are not the features themselves."""

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        """For each column, the features that share its SHAP value equally. More than one entry
        marks a column made from several features, so if only one of those is credited (CatBoost
        credits no numeric member), it is repeated."""

    @property
    def description(self) -> str:
        """What this is, for errors: for example "a scikit-learn Pipeline"."""

    @property
    def inner_schemas(self) -> Sequence["Schema"]:
        """Of the models that read the derived columns."""

    def __call__(self, table: Table) -> Any:
        """Turn the features, in the model's order, into a float array or a scipy sparse one."""


# Saved files hold these names and values. A file that lacks a setting gets the field's default,
# so neither the names nor the defaults may change.
_SETTINGS: dict[str, tuple[Any, ...]] = {
    "absent": get_args(Absent),
    "precision": get_args(Precision),
    "allows_nan": (False, True),
    "allows_infinity": (False, True),
    "allows_category_as_number": (False, True),
    "spaces_as_underscores": (False, True),
    "numbers_are_codes": (False, True),
    "allows_new_labels": (False, True),
}


@dataclass(frozen=True, kw_only=True)
class Schema:
    n_features: int
    names: tuple[str, ...] | None = None
    """As the library stores them. Generated names such as `f0` count as none when matching."""
    dropped: Mapping[int, str] = field(default_factory=dict)
    """Training columns that the model never reads, by their positions. They are not features."""
    spaces_as_underscores: bool = False
    """The library stored the names with their spaces replaced."""
    categories: Mapping[int, Categories] = field(default_factory=dict)
    unplaced_categories: tuple[Categories, ...] = ()
    """One for each category column of the training frame, where the library did not store which
    columns those were. They are assigned to a frame's category columns in order, and
    take precedence over `categories`."""
    uses_frame_codes: tuple[int, ...] = ()
    """Categorical features whose labels were not stored: a category column gives its own codes."""
    cut_labels: Mapping[int, CutLabels] = field(default_factory=dict)
    """For some of `uses_frame_codes`, a check on the labels that the column lists."""
    code_counts: Mapping[int, int] = field(default_factory=dict)
    """For `uses_frame_codes`, how many categories the splits imply. It is not saved."""
    numbers_are_codes: bool | None = None
    """The caller's word on what plain numbers mean in features with `labelled` categories."""
    allows_new_labels: bool | None = None
    """The caller's word that a column may hold nothing but labels that the model does not know."""
    absent: Absent = "zero"
    """What an entry that a sparse matrix leaves out stands for."""
    sparse_dummies: tuple[int, ...] = ()
    """Features that the model appears to have seen only as 1 or absent."""
    precision: Precision = "float64"
    """What the library casts other numbers to. Going through float64 to float32 would round large
    integers twice. `float32_for_arrays`: frames become float64, and integer arrays float32."""
    allows_nan: bool = True
    allows_infinity: bool = True
    """With `precision="float32"`, a number too large for float32 is infinite too."""
    allows_category_as_number: bool = True
    """Whether a numeric feature may be a category column whose labels are the numbers."""
    derivation: Derivation | None = None
    """When given, it does all the encoding, and only `absent`, `precision` and the `allows_`
    fields apply to its result."""

    @classmethod
    def of_names(cls, names: Iterable[Any] | None, **fields: Any) -> "Schema | None":
        """For a model of which only the features' names are known, if it has any."""
        texts = () if names is None else tuple(map(str, names))
        return cls(n_features=len(texts), names=texts, **fields) if texts else None

    @property
    def training_positions(self) -> list[int]:
        """Where each feature stood among the training columns."""
        return [j for j in range(self.n_features + len(self.dropped)) if j not in self.dropped]

    @property
    def training_names(self) -> tuple[str, ...]:
        """Of the features and the dropped columns. Empty if they have no names."""
        names = list(self.names or ())
        for position, name in sorted(self.dropped.items()):
            names.insert(position, name)
        return tuple(names)

    def as_told(self, codes: bool | None, new_labels: bool | None) -> "Schema":
        """With what the caller has said about the rows, if anything."""
        return replace(
            self,
            numbers_are_codes=self.numbers_are_codes if codes is None else codes,
            allows_new_labels=new_labels or self.allows_new_labels,
        )

    def names_only(self) -> "Schema":
        """The same features, as plain numbers."""
        spelling = self.spaces_as_underscores
        return Schema(n_features=self.n_features, names=self.names, spaces_as_underscores=spelling)

    def as_stored(self, name: str) -> str:
        """A column's name as the model's library would have stored it."""
        return name.replace(" ", "_") if self.spaces_as_underscores else name

    @property
    def keeps_names(self) -> bool:
        """Whether `names` are exactly those of the training frame."""
        return self.names is not None and not self.spaces_as_underscores

    @cached_property
    def lists_hold_labels(self) -> bool:
        """Whether to read all of a list as labels. Numeric labels need that, and a feature with
        text labels makes it safe, since it then refuses a list of codes."""
        every = [*self.categories.values(), *self.unplaced_categories]
        clear = [each for each in every if not (each.resemble_codes or each.overlap == "some")]
        return len(clear) < len(every) and any(each.kinds == {"text"} for each in clear)

    @property
    def has_frame_codes(self) -> bool:
        """Whether this model, or any inside it, reads a category column by its codes."""
        inner = self.derivation.inner_schemas if self.derivation else ()
        return bool(self.uses_frame_codes) or any(each.has_frame_codes for each in inner)

    @property
    def reads_floats_as_given(self) -> bool:
        return not (
            self.derivation or self.categories or self.unplaced_categories or self.sparse_dummies
        )

    def to_json(self) -> dict[str, Any]:
        """Every field but `derivation`, in strict JSON."""
        return {
            "n_features": int(self.n_features),
            "names": None if self.names is None else list(self.names),
            "categories": {str(j): each.to_json() for j, each in self.categories.items()},
            "unplaced_categories": [each.to_json() for each in self.unplaced_categories],
            "uses_frame_codes": list(map(int, self.uses_frame_codes)),
            "cut_labels": {str(j): each.to_json() for j, each in self.cut_labels.items()},
            **({"sparse_dummies": list(self.sparse_dummies)} if self.sparse_dummies else {}),
            **{name: value for name in _SETTINGS if (value := getattr(self, name)) is not None},
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Schema":
        rest = dict(fields)
        n_features = int(rest.pop("n_features"))
        names = rest.pop("names", None)
        placed = {int(j): Categories.from_json(c) for j, c in rest.pop("categories", {}).items()}
        unplaced = tuple(map(Categories.from_json, rest.pop("unplaced_categories", ())))
        frame_codes = tuple(rest.pop("uses_frame_codes", ()))
        cut = {int(j): CutLabels.from_json(c) for j, c in rest.pop("cut_labels", {}).items()}
        dummies = tuple(rest.pop("sparse_dummies", ()))
        if names is not None and len(names) != n_features:
            raise ModelError(f"it has {len(names)} names for {n_features} features")
        for feature in (*placed, *frame_codes, *cut, *dummies):
            if type(feature) is not int or not 0 <= feature < n_features:
                raise ModelError(f"feature {feature!r} is categorical, but there are {n_features}")
        return cls(
            n_features=n_features,
            names=None if names is None else tuple(names),
            categories=placed,
            unplaced_categories=unplaced,
            uses_frame_codes=frame_codes,
            cut_labels=cut,
            sparse_dummies=dummies,
            **{name: _one_of(_SETTINGS.get(name, ()), name, rest[name]) for name in rest},
        )


def _one_of(choices: tuple[Any, ...], name: str, value: Any) -> Any:
    if value not in choices:
        raise ModelError(f"its input setting {name}={value!r} is unknown to this vecshap release")
    return value


def _label_to_json(label: Any) -> Any:
    if isinstance(label, np.generic) and label.dtype.kind in "biufU":
        label = label.item()
    if isinstance(label, float) and not math.isfinite(label):
        return {"float": repr(label)}
    if label is None or isinstance(label, Label):
        return label
    raise UnsupportedModelError(
        f"the category {label!r} cannot be saved: only text, numbers and booleans can"
    )


def _label_from_json(label: Any) -> Any:
    return float(label["float"]) if isinstance(label, dict) else label
