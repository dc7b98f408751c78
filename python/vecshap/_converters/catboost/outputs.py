"""What a CatBoost model's raw outputs mean: their link, units and class labels."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from vecshap._converters.catboost.model import StoredModel
from vecshap._data.schema import Label
from vecshap._errors import ModelError
from vecshap._model.conversion import only_as_a_function
from vecshap._model.limits import MOST_OUTPUTS, require_at_most
from vecshap._model.tree_arrays import Link
from vecshap._support.allocation import allocate

_BINARY = ("Logloss", "CrossEntropy", "Focal")
MULTI_CLASS = ("MultiClass", "MultiClassOneVsAll")
_MULTI_LABEL = ("MultiLogloss", "MultiCrossEntropy")
_REGRESSION = "MAE MAPE RMSPE Quantile MultiQuantile Expectile Lq Huber LogCosh"
_RANKING = (
    "PairLogit PairLogitPairwise YetiRank YetiRankPairwise LambdaMart StochasticFilter "
    "StochasticRank QueryRMSE QuerySoftMax QueryCrossEntropy GroupQuantile"
)
_CUSTOM = (
    "PythonUserDefinedPerObject PythonUserDefinedMultiTarget UserPerObjMetric UserQuerywiseMetric "
    "Combination"
)

_MEANINGS: dict[str | None, tuple[Link, str]] = {
    **dict.fromkeys(("RMSE", "MultiRMSE"), ("least_squares", "model output")),
    **dict.fromkeys(_REGRESSION.split(), ("identity", "model output")),
    "MultiRMSEWithMissingValues": ("identity", "model output"),
    **dict.fromkeys(_RANKING.split(), ("identity", "ranking score")),
    **dict.fromkeys((*_BINARY, *_MULTI_LABEL, "MultiClassOneVsAll"), ("logistic", "log-odds")),
    "MultiClass": ("softmax", "logit"),
    **dict.fromkeys(("Poisson", "Tweedie"), ("exp", "log of the prediction")),
    # CatBoost's predict leaves these three as logarithms, so a "response" would be ambiguous.
    "LogLinQuantile": ("unknown", "log of the prediction"),
    "SurvivalAft": ("unknown", "log survival time"),
    "Cox": ("unknown", "log hazard ratio"),
    # Its two outputs have different links.
    "RMSEWithUncertainty": ("unknown", "model output"),
    **dict.fromkeys((*_CUSTOM.split(), None), ("unknown", "model output")),
}

_LABEL_TYPES: dict[str, type[Label]] = {"Float": float, "Boolean": bool}


class Outputs(NamedTuple):
    link: Link
    units: str
    names: tuple[Label, ...] | None = None
    classes: tuple[Label, ...] | None = None
    seen: tuple[int, ...] | None = None
    """If some classes were absent from training, the position of each of the others."""

    def for_every_class(self, stored: Any, absent: float) -> Any:
        """Spread the last axis over the declared classes, as `predict` does."""
        if self.seen is None or self.classes is None:
            return stored
        spread = allocate((*stored.shape[:-1], len(self.classes)), "Declare fewer classes.")
        spread.fill(absent)
        spread[..., self.seen] = stored
        return spread


def parsed_entry(metadata: Mapping[str, Any], key: str) -> Any:
    """An entry of a model's metadata. A JSON file holds some as objects, and others as text."""
    entry = metadata.get(key) or {}
    return json.loads(entry) if isinstance(entry, str | bytes) else entry


def class_params_of(metadata: Mapping[str, Any]) -> Any:
    """Early releases, such as 0.20, use another key, and only for several classes."""
    return parsed_entry(metadata, "class_params") or parsed_entry(metadata, "multiclass_params")


def loss_of(metadata: Mapping[str, Any]) -> str | None:
    """`sum_models` stores the loss outside "params", or not at all if the losses differ."""
    entry = parsed_entry(metadata, "loss_function")
    entry = entry or parsed_entry(metadata, "params").get("loss_function", {})
    loss: str | None = entry.get("type")
    return loss


def describe_outputs(model: StoredModel) -> Outputs:
    if model.loss not in _MEANINGS:
        raise only_as_a_function(f"unknown CatBoost loss function {model.loss!r}")
    link, units = _MEANINGS[model.loss]
    if model.loss in _BINARY:
        return Outputs(link, units, classes=_labels(model, 2))
    if model.loss in MULTI_CLASS:
        seen, count = _declared_classes(model)
        labels = _labels(model, count)
        return Outputs(link, units, labels, labels, None if seen == tuple(range(count)) else seen)
    if model.loss in _MULTI_LABEL:
        return Outputs(link, units, _labels(model, model.n_outputs))
    if model.loss == "RMSEWithUncertainty":
        return Outputs(link, units, ("mean", "log standard deviation"))
    return Outputs(link, units)


def _declared_classes(model: StoredModel) -> tuple[tuple[int, ...], int]:
    """The position of each stored output among the classes, and how many of those there are."""
    params = model.class_params
    seen = tuple(int(index) for index in params.get("class_to_label") or range(model.n_outputs))
    count = int(params.get("classes_count") or len(params.get("class_names") or seen))
    require_at_most(MOST_OUTPUTS, count, "outputs")
    if len(set(seen)) != len(seen) or len(seen) != model.n_outputs:
        raise ModelError(
            f"the CatBoost model lists {len(set(seen))} classes, but predicts {model.n_outputs}"
        )
    if min(seen) < 0 or max(seen) >= count:
        raise ModelError(f"the CatBoost model has {count} classes, but lists {list(seen)!r:.100}")
    return seen, count


def _labels(model: StoredModel, count: int) -> tuple[Label, ...]:
    params = model.class_params
    labels = params.get("class_names") or range(count)
    if len(labels) != count:
        raise ModelError(f"the CatBoost model lists {len(labels)} classes, but predicts {count}")
    cast = _LABEL_TYPES.get(params.get("class_label_type", ""))
    return tuple(map(cast, labels)) if cast else tuple(labels)
