"""What a model expects of its input, as data that can be saved beside the trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from vecshap._table import Table

Label = str | int | float | bool


@dataclass(frozen=True)
class Categories:
    """The categories of one feature. A category's code is its position in `values`."""

    values: tuple[Label, ...]
    lookup: Literal["labelled", "all", "catboost_hash"]
    """`labelled`: category and text columns are looked up, and numbers are already codes.
    `all`: numbers are looked up too. `catboost_hash`: `values` holds the labels' hashes."""
    unknown: Literal["missing", "error", "other"]
    """What a label outside `values` becomes. `other` is the code `len(values)`."""


class Derivation(Protocol):
    """Computes the columns that the trees read, where those are not the features themselves."""

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        """For each column, the feature it is credited to. Several share its value equally."""

    @property
    def description(self) -> str:
        """What this is, for errors: for example "a scikit-learn Pipeline"."""

    def __call__(self, table: "Table") -> Any:
        """Turn the features, in the model's order, into a float array or a scipy sparse one."""


@dataclass(frozen=True, kw_only=True)
class Schema:
    n_features: int
    names: tuple[str, ...] | None = None
    """As the library stores them. Generated names such as `f0` count as none when matching."""
    categories: Mapping[int, Categories] = field(default_factory=dict)
    uses_frame_codes: tuple[int, ...] = ()
    """Categorical features whose labels were not stored: a category column gives its own codes."""
    absent: Literal["zero", "missing", "error"] = "zero"
    """What an entry that a sparse matrix leaves out stands for."""
    allows_nan: bool = True
    allows_infinity: bool = True
    derivation: Derivation | None = None
    """When given, it does all the encoding, and only `absent` and the `allows_` fields apply to
    its result."""

    def to_json(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Schema":
        raise NotImplementedError
