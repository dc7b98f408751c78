"""A CatBoost model as it is stored, whichever format it was read from."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.catboost.ctr import Ctr
from vecshap._converters.catboost.trees import Nodes
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.conversion import only_as_a_function
from vecshap._model.limits import MOST_COLUMNS, MOST_OUTPUTS, require_at_most

# In the order of their numbers in the binary format.
NAN_TREATMENTS = ("AsIs", "AsFalse", "AsTrue")


class Feature(NamedTuple):
    position: int
    """Among the columns that the model was trained on."""
    name: str
    borders: NDArray[np.float32] = np.empty(0, dtype=np.float32)
    nan_is_high: bool = False
    """NaN counts as infinity. Otherwise it is above no border."""


def numeric_feature(
    position: int, name: str, borders: Any, has_nans: bool, nan_treatment: str
) -> Feature:
    if nan_treatment not in NAN_TREATMENTS:
        raise UnsupportedModelError(f"unknown CatBoost treatment of NaN {nan_treatment!r}")
    nan_is_high = has_nans and nan_treatment == "AsTrue"
    return Feature(position, name, np.asarray(borders, dtype=np.float32), nan_is_high)


def unsupported_features(kind: str) -> UnsupportedModelError:
    return only_as_a_function(
        f"this CatBoost model has {kind} features, which its trees read through further models"
    )


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """Splits are numbered through all numeric borders, then one-hot values, then CTR borders."""

    numeric: Mapping[int, Feature]
    """Keyed by index among the numeric features, as `categorical` is among its own."""
    categorical: Mapping[int, Feature]
    one_hot: Mapping[int, NDArray[np.uint32]]
    """The hashes that each categorical feature is compared with."""
    ctrs: Sequence[Ctr]
    nodes: Nodes
    scale: float
    bias: Sequence[float]
    """One per output, one for all, or none."""
    loss: str | None
    class_params: Mapping[str, Any]

    def __post_init__(self) -> None:
        positions = [operator.index(feature.position) for feature in self.features]
        if len(set(positions)) != len(positions) or min(positions, default=-1) < 0:
            raise ModelError("the CatBoost model's features do not each have a column of their own")
        require_at_most(MOST_COLUMNS, self.n_features, "columns")
        require_at_most(MOST_OUTPUTS, self.n_outputs, "outputs")
        if len(self.bias) not in (0, 1, self.n_outputs):
            raise ModelError(
                f"the CatBoost model has {len(self.bias)} biases for {self.n_outputs} outputs"
            )

    @property
    def n_outputs(self) -> int:
        return int(self.nodes.value.shape[1])

    @cached_property
    def features(self) -> list[Feature]:
        features = [*self.numeric.values(), *self.categorical.values()]
        return sorted(features, key=lambda feature: feature.position)

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        names = tuple(feature.name or str(feature.position) for feature in self.features)
        return None if names == tuple(str(f.position) for f in self.features) else names

    @property
    def column_names(self) -> tuple[str, ...] | None:
        """A frame's labels 0, 1, 2 and so on are stored, and CatBoost matches columns by them."""
        if self.names is None and any(feature.name for feature in self.features):
            return tuple(map(str, range(self.n_features)))
        return self.names

    @property
    def n_features(self) -> int:
        return len(self.names) if self.names else self.features[-1].position + 1

    def column(self, feature: Feature) -> int:
        """Features that `drop_unused_features` removed keep a column only if there are no names."""
        return self._ranks[feature.position] if self.names else feature.position

    @cached_property
    def _ranks(self) -> dict[int, int]:
        return {feature.position: rank for rank, feature in enumerate(self.features)}
