"""What a CatBoost model's raw outputs mean: their link, units and class labels."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from vecshap._converters.catboost.model import StoredModel
from vecshap._data.schema import Label
from vecshap._errors import ModelError
from vecshap._model.conversion import only_as_a_function
from vecshap._model.tree_arrays import Link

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


def parsed_entry(metadata: Mapping[str, Any], key: str) -> Any:
    """An entry of a model's metadata. A JSON file holds some as objects, and others as text."""
    entry = metadata.get(key) or {}
    return json.loads(entry) if isinstance(entry, str | bytes) else entry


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
    if model.loss in (*MULTI_CLASS, *_MULTI_LABEL):
        labels = _labels(model, model.n_outputs)
        return Outputs(link, units, labels, labels if model.loss in MULTI_CLASS else None)
    if model.loss == "RMSEWithUncertainty":
        return Outputs(link, units, ("mean", "log standard deviation"))
    return Outputs(link, units)


def _labels(model: StoredModel, count: int) -> tuple[Label, ...]:
    """A class that was declared, but absent from training, has no output and so no label."""
    params = model.class_params
    indices = [int(index) for index in params.get("class_to_label") or range(count)]
    if len(indices) != count:
        raise ModelError(f"the CatBoost model lists {len(indices)} classes, but predicts {count}")
    names = params.get("class_names")
    labels = [names[index] for index in indices] if names else indices
    cast = _LABEL_TYPES.get(params.get("class_label_type", ""))
    return tuple(map(cast, labels)) if cast else tuple(labels)
