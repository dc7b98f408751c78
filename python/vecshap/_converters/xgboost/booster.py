"""Converts XGBoost models, live or saved. The raw output is the margin."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap._converters.estimators import require_own_prediction
from vecshap._converters.xgboost.missing import as_sentinel
from vecshap._converters.xgboost.nodes import read_nodes
from vecshap._converters.xgboost.objectives import Version, find_objective
from vecshap._converters.xgboost.schema import read_schema
from vecshap._converters.xgboost.trees import Indices, assemble, linear_booster_error
from vecshap._core import read_ubjson
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion, Rounds, no_best_round
from vecshap._support.advice import SAVE_IN_PYTHON, advice

Document = dict[str, Any]

_OLDEST, _NEWEST = (1, 6), (3, 5)
_OLDEST_WITH_CATEGORIES = (1, 7, 3)

# An unknown field is refused: it could be an optional one of these, renamed or damaged.
_BOOSTER_FIELDS = {"name", "gbtree", "model", "weight_drop"}
_BOOSTER_FIELDS |= {"gbtree_model_param", "trees", "tree_info", "iteration_indptr", "cats"}


def convert(model: Any, *, missing: float | None, rounds: Rounds = None) -> Conversion:
    """Convert a Booster, or one of the scikit-learn wrappers around it."""
    import xgboost

    is_wrapper = isinstance(model, xgboost.XGBModel)
    if not is_wrapper and not isinstance(model, xgboost.Booster):
        raise UnsupportedModelError(
            f"{type(model).__name__} is neither a Booster nor a scikit-learn wrapper of XGBoost: "
            "pass the trained Booster"
        )
    if is_wrapper and not model.__sklearn_is_fitted__():
        raise ModelError(f"this {type(model).__name__} is not fitted: call fit() first")
    require_own_prediction(model)
    booster = model.get_booster() if is_wrapper else model
    try:
        content = bytes(booster.save_raw(raw_format="ubj"))
    except xgboost.core.XGBoostError as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"this Booster is not fitted, or cannot be saved: {cause}") from error
    document = read_ubjson(content)
    if missing is None and is_wrapper:
        missing = _wrappers_missing(model.missing, document)
    n_rounds = _count_rounds(document, rounds, stops_at_best=is_wrapper)

    def probe(rows: NDArray[np.float64]) -> tuple[Any, ArrayLike]:
        return rows, booster.inplace_predict(
            rows,
            iteration_range=(0, n_rounds or 0),
            predict_type="margin",
            missing=as_sentinel(missing),
            validate_features=False,
        )

    conversion = replace(_convert(document, missing, n_rounds), probe=probe)
    return _describe_wrapper(conversion, model) if is_wrapper else conversion


def convert_ubjson(content: bytes, *, missing: float | None, rounds: Rounds = None) -> Conversion:
    """Convert the content of a .ubj file."""
    return convert_document(read_ubjson(content), missing=missing, rounds=rounds)


def convert_document(
    document: Document, *, missing: float | None, rounds: Rounds = None
) -> Conversion:
    """Convert a parsed model file, to predict as the class that saved it would."""
    # Minor releases have changed the format's meaning, and a file has no prediction to check.
    if _release(document) > _NEWEST:
        raise UnsupportedModelError(
            f"it is from XGBoost {_spell(document['version'])}, and the newest known format is "
            f"{_spell(_NEWEST)}: "
            + advice(
                "load it with XGBoost and pass the model, which is then checked against its own "
                "predictions",
                command=SAVE_IN_PYTHON,
            )
        )
    booster = document["learner"]["gradient_booster"]
    for field in sorted((booster | _find_trees(booster)[0]).keys() - _BOOSTER_FIELDS)[:1]:
        raise UnsupportedModelError(f"its booster has the unknown field {field!r}")
    wrapper = document["learner"]["attributes"].get("scikit_learn")
    if missing is None and wrapper is not None:
        # Only the wrappers before 2.0 saved this.
        missing = _wrappers_missing(json.loads(wrapper).get("missing"), document)
    n_rounds = _count_rounds(document, rounds, stops_at_best=wrapper is not None)
    conversion = _convert(document, missing, n_rounds)
    if rounds is None and wrapper is None:
        _require_no_early_stop(document, conversion)
    return conversion


def _require_no_early_stop(document: Document, conversion: Conversion) -> None:
    best, n_rounds = (
        _best_rounds(document),
        len(np.unique(np.asarray(conversion.arrays.tree_round))),
    )
    if best is not None and best < n_rounds:
        raise ModelError(
            f"training stopped early. R and PySpark predict with the best {best} of its {n_rounds} "
            "rounds, and Python's Booster with all. Choose with "
            + advice(
                'TreeEnsemble.from_model(path, rounds="best") or rounds="all".',
                command="--rounds best or --rounds all.",
            )
        )


def _wrappers_missing(missing: Any, document: Document) -> Any:
    """A wrapper's default, NaN, leaves open whether its rows were sparse, unless it had a frame."""
    return missing if missing == missing or document["learner"]["feature_types"] else None


def _release(document: Document) -> tuple[int, int]:
    major, minor, _ = document["version"]
    return int(major), int(minor)


def _spell(version: Any) -> str:
    return ".".join(map(str, version))


def _require_version(document: Document, oldest: Version, what: str) -> None:
    if tuple(document["version"]) < oldest:
        raise UnsupportedModelError(
            f"the model is from XGBoost {_spell(document['version'])}, and the oldest known {what} "
            f"is that of {_spell(oldest)}: load it with a newer XGBoost and save it again"
        )


def _best_rounds(document: Document) -> int | None:
    best = document["learner"]["attributes"].get("best_iteration")
    return None if best is None else int(best) + 1


def _count_rounds(document: Document, rounds: Rounds, *, stops_at_best: bool) -> int | None:
    """None stands for all."""
    best = _best_rounds(document)
    if rounds == "best" and best is None:
        raise no_best_round()
    return best if rounds == "best" or (rounds is None and stops_at_best) else None


def _describe_wrapper(conversion: Conversion, model: Any) -> Conversion:
    """Add what the wrapper knows and its Booster does not."""
    link = conversion.arrays.link
    if callable(model.objective) and link == "least_squares":
        return replace(conversion, arrays=replace(conversion.arrays, link="identity"))
    n_outputs = np.size(conversion.arrays.base_value)
    if not hasattr(model, "classes_") or (link != "softmax" and n_outputs > 1):
        return conversion
    return conversion.with_classes(model.classes_)


def _convert(document: Document, missing: float | None, n_rounds: int | None) -> Conversion:
    release = _release(document)
    _require_version(document, _OLDEST, "format")
    learner = document["learner"]
    model, weights = _find_trees(learner["gradient_booster"])
    objective = find_objective(learner["objective"]["name"])
    parameters = learner["learner_model_param"]
    n_outputs = max(int(parameters["num_class"]), int(parameters["num_target"]))
    tree_round = _read_rounds(model, n_outputs)
    n_trees = len(tree_round) if n_rounds is None else int(np.searchsorted(tree_round, n_rounds))
    nodes = read_nodes(model["trees"][:n_trees])
    if len(nodes.set_nodes):
        _require_version(document, _OLDEST_WITH_CATEGORIES, "rule for unseen categories")
    tree_output = np.asarray(model["tree_info"], dtype=np.int64)[:n_trees]
    n_fed = len(set(tree_output.tolist())) * nodes.value.shape[1]
    if len(tree_round) and (n_fed != n_outputs or tree_output.min() < 0):
        raise ModelError(f"the model is corrupt: it has {n_outputs} outputs, and trees for {n_fed}")
    return assemble(
        nodes,
        schema=read_schema(learner, model, nodes, release),
        objective=objective,
        base_margin=objective.base_margin(parameters["base_score"], n_outputs, release),
        tree_output=tree_output,
        tree_round=tree_round[:n_trees],
        tree_weights=None if weights is None else weights[:n_trees],
        missing=missing,
        is_from_frame=bool(learner["feature_types"]),
    )


def _find_trees(booster: Document) -> tuple[Document, NDArray[np.float64] | None]:
    """The part of the document that holds the trees, and dart's weight for each."""
    if booster["name"] == "gbtree":
        model = booster["model"]
    elif booster["name"] == "dart":
        model = booster["gbtree"]["model"]
    elif booster["name"] == "gblinear":
        raise linear_booster_error()
    else:
        raise UnsupportedModelError(f"XGBoost booster {booster['name']!r} is unknown")
    # From 3.3 dart goes by the name gbtree, and from 3.4 its weights are inside the model.
    weights = (
        booster["weight_drop"]
        if booster["name"] == "dart"
        else (booster | model).get("weight_drop")
    )
    n_trees = int(model["gbtree_model_param"]["num_trees"])
    per_tree = {"trees": model["trees"], "tree_info": model["tree_info"], "weight_drop": weights}
    for key, entries in per_tree.items():
        if entries is not None and len(entries) != n_trees:
            raise ModelError(
                f"the model is corrupt: {key} has {len(entries)} entries, not {n_trees}"
            )
    return model, None if weights is None else np.asarray(weights, np.float32).astype(np.float64)


def _read_rounds(model: Document, n_outputs: int) -> Indices:
    n_trees = len(model["trees"])
    if "iteration_indptr" not in model:
        per_round = n_outputs * int(model["gbtree_model_param"]["num_parallel_tree"])
        if per_round < 1:
            raise ModelError(f"the model is corrupt: it has {per_round} trees in each round")
        return np.arange(n_trees) // per_round
    sizes = np.diff(np.asarray(model["iteration_indptr"], dtype=np.int64))
    if ((sizes < 0) | (sizes > n_trees)).any() or sizes.sum() != n_trees:
        raise ModelError(f"the model is corrupt: iteration_indptr does not divide {n_trees} trees")
    return np.repeat(np.arange(len(sizes)), sizes)
