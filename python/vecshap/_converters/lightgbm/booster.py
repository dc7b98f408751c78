"""Converts LightGBM models, live or saved. Both are read from the text format, which is exact."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.estimators import is_a, require_own_prediction
from vecshap._converters.lightgbm.text import ModelText, parse
from vecshap._data.schema import Categories, Schema
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion, Rounds, no_best_round, not_a_sum_of_trees
from vecshap._model.tree_arrays import CategorySets, Link, TreeArrays, offsets_of

# LightGBM reads a number of at most this size as zero.
_ZERO_BAND = float(np.float32(1e-35))

# A split's `decision_type`: two flags, and above them what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = 0, 1, 2

_LINKS: dict[str, Link] = {
    "custom": "unknown",
    "regression": "least_squares",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "lambdarank": "identity",
    "rank_xendcg": "identity",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclassova": "logistic",
    "cross_entropy_lambda": "softplus",
    "multiclass": "softmax",
    # As format v2 spells the cross-entropies.
    "xentropy": "logistic",
    "xentlambda": "softplus",
}


class _Objective(NamedTuple):
    link: Link
    scale: float

    @property
    def units(self) -> str:
        if self.link == "logistic":
            return "log-odds" if self.scale == 1 else f"log-odds / {self.scale:g}"
        names = {
            "softmax": "logit",
            "exp": "log of the prediction",
            "signed_square": "root of the prediction",
        }
        return names.get(self.link, Conversion.units)


def convert(model: Any, *, rounds: Rounds = None) -> Conversion:
    """Convert a Booster or a scikit-learn wrapper, by default up to its best iteration."""
    booster = _booster_of(model)
    require_own_prediction(model)
    if rounds == "best" and booster.best_iteration < 1:
        raise no_best_round()
    n_rounds = -1 if rounds == "all" else None
    conversion = convert_text(booster.model_to_string(num_iteration=n_rounds))
    arrays = conversion.arrays
    if arrays.link == "unknown" and is_a(model, "RegressorMixin"):
        # With a custom objective, a regressor predicts the raw score.
        conversion = replace(conversion, arrays=replace(arrays, link="identity"))
    # A forest's raw score is the sum of its trees, though `predict` uses their mean.
    divisor = len(np.unique(np.asarray(arrays.tree_round))) if arrays.averaged else 1

    def probe(rows: NDArray[np.float64]) -> tuple[Any, Any]:
        raw = booster.predict(rows, num_iteration=n_rounds, raw_score=True, num_threads=1)
        return rows, raw / divisor

    return replace(conversion, probe=probe).with_classes(getattr(model, "classes_", ()))


def _booster_of(model: Any) -> Any:
    import lightgbm

    name = type(model).__name__
    if isinstance(model, lightgbm.Booster):
        return model
    if not isinstance(model, lightgbm.LGBMModel):
        raise UnsupportedModelError(f"LightGBM's {name} is not a model: pass a trained Booster")
    if not hasattr(model, "booster_"):
        raise ModelError(f"this {name} is not fitted: call fit first")
    if str(getattr(model, "pred_early_stop", False)).lower() in ("true", "+"):
        raise not_a_sum_of_trees(f"{name}(pred_early_stop=True)", "each row stops at its own round")
    return model.booster_


def convert_file(content: bytes, *, rounds: Rounds = None) -> Conversion:
    if rounds == "best":  # `save_model` drops the later rounds, and records nothing about it.
        raise no_best_round()
    return convert_text(content.decode("utf-8-sig"))


def convert_text(text: str) -> Conversion:
    """Convert what `save_model` or `model_to_string` wrote. LightGBM need not be installed."""
    model = parse(text)
    if any(tree.get("is_linear", "0") != "0" for tree in model.trees):
        raise not_a_sum_of_trees(
            "LightGBM with linear_tree=True", "its leaves are linear models, not constants"
        )
    objective = _objective(model.header.get("objective", "custom"))
    schema = _schema(model)
    arrays = _arrays(model, schema.n_features, objective)
    conversion = Conversion(arrays=arrays, schema=schema, units=objective.units)
    if objective.link not in ("logistic", "softmax"):
        return conversion
    return conversion.with_classes(range(max(np.size(arrays.base_value), 2)))


def _objective(line: str) -> _Objective:
    name, *words = line.split(" ")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if name not in _LINKS or not options.keys() <= {"sigmoid", "sqrt", "num_class"}:
        raise UnsupportedModelError(f"LightGBM's objective {line!r} is unknown to vecshap")
    link = "signed_square" if "sqrt" in options else _LINKS[name]
    return _Objective(link, float(options.get("sigmoid", 1)))


def _schema(model: ModelText) -> Schema:
    n_features = int(model.header["max_feature_idx"]) + 1
    names = tuple(model.header["feature_names"].split(" "))
    infos = model.header["feature_infos"].split(" ")
    if not len(names) == len(infos) == n_features:
        raise ValueError(
            f"it has {len(names)} feature_names and {len(infos)} feature_infos "
            f"for {n_features} features"
        )
    # A numeric feature's info is "[low:high]", and a categorical one's lists its codes.
    n_codes = dict.fromkeys(model.declared_categorical, 0) | {
        feature: max(map(int, info.split(":"))) + 1
        for feature, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    categorical = sorted(feature for feature in n_codes if feature < n_features)
    lists = [Categories(tuple(x), "labelled", "missing") for x in model.pandas_categorical or ()]
    # The lists are for the frame's category columns, which are the categorical features unless
    # some were ordered or the features were named by hand.
    placed = dict(zip(categorical, lists, strict=False))
    spans = set(infos)
    fits = len(categorical) == len(lists) and all(
        _is_best_fit(categories, n_codes[feature], spans) for feature, categories in placed.items()
    )
    is_from_array = model.is_from_python and model.pandas_categorical is None
    return Schema(
        n_features=n_features,
        names=names,
        spaces_as_underscores=True,
        categories=placed if fits else {},
        unplaced_categories=tuple(lists),
        uses_frame_codes=tuple(categorical) if is_from_array else (),
        precision="float32_for_arrays",
        allows_category_as_number=False,
    )


def _is_best_fit(categories: Categories, n_codes: int, spans: set[str]) -> bool:
    """Whether a list of labels belongs to the categorical feature that has this many codes."""
    n_labels = len(categories.values)
    if n_codes > n_labels or not categories.resemble_codes:
        return n_codes <= n_labels
    # Text labels on the wrong feature raise an error later, but numeric ones would not. So the
    # list is left unplaced if a numeric feature's range, like an ordered category's, fits it too.
    return spans.isdisjoint(f"[0:{last}]" for last in range(max(n_codes - 1, 0), n_labels))


def _arrays(model: ModelText, n_features: int, objective: _Objective) -> TreeArrays:
    """Lay each tree out as its splits, in LightGBM's order, and then its leaves."""
    n_trees, n_outputs = len(model.trees), int(model.header["num_tree_per_iteration"])
    if not 0 < n_outputs <= max(n_trees, 1) or n_trees % n_outputs:
        raise ValueError(f"its {n_trees} trees do not make rounds of {n_outputs}")
    n_leaves = model.one_per_tree("num_leaves")
    if (n_leaves < 1).any():
        raise ValueError(f"tree {n_leaves.argmin()} has {n_leaves.min()} leaves")
    values = model.numbers("leaf_value", np.float64, n_leaves)
    n_splits = n_leaves - 1
    is_split = (np.arange(2 * n_trees) % 2 == 0).repeat(np.array([n_splits, n_leaves]).T.ravel())

    def per_node(at_splits: NDArray[Any], at_leaves: Any) -> NDArray[Any]:
        nodes = np.empty(len(is_split), at_splits.dtype)
        nodes[is_split], nodes[~is_split] = at_splits, at_leaves
        return nodes

    splits = _splits(model, n_splits)
    averaged = "average_output" in model.header
    if averaged:
        values /= n_trees // n_outputs
    return TreeArrays(
        n_columns=n_features,
        base_value=np.zeros(n_outputs),
        tree_offsets=offsets_of(n_splits + n_leaves),
        tree_output=np.arange(n_trees) % n_outputs,
        tree_round=np.arange(n_trees) // n_outputs,
        left=per_node(_children(model, "left_child", n_splits), -1),
        right=per_node(_children(model, "right_child", n_splits), -1),
        column=per_node(model.numbers("split_feature", np.int32, n_splits), 0),
        threshold=per_node(splits.threshold, 0),
        cover=per_node(
            model.numbers("internal_count", np.float64, n_splits), _leaf_counts(model, n_leaves)
        ),
        value=per_node(np.zeros(n_splits.sum()), values),
        missing_left=per_node(splits.missing_left, False),
        range_is_missing=per_node(splits.zero_is_missing, False),
        category_set=per_node(splits.category_set, -1),
        sets=splits.sets,
        missing_range=(-_ZERO_BAND, _ZERO_BAND),
        category_rounding="toward_zero",
        averaged=averaged,
        link=objective.link,
        link_scale=objective.scale,
    )


def _children(model: ModelText, key: str, n_splits: NDArray[np.int64]) -> NDArray[np.int64]:
    children = model.numbers(key, np.int64, n_splits)
    first_leaf = np.repeat(n_splits, n_splits)
    is_outside = (children >= first_leaf) | (~children > first_leaf)
    if is_outside.any():
        split = is_outside.argmax()
        raise ValueError(f"tree {_tree_of(split, n_splits)} has {key} {children[split]}")
    return np.where(children < 0, first_leaf + ~children, children)


def _tree_of(split: Any, n_splits: NDArray[np.int64]) -> Any:
    return np.searchsorted(np.cumsum(n_splits), split, side="right")


def _leaf_counts(model: ModelText, n_leaves: NDArray[np.int64]) -> NDArray[np.float64]:
    # Older releases store no count for a tree of one leaf, where none is needed.
    has_splits = n_leaves > 1
    counts = np.ones(n_leaves.sum())
    stored = model.numbers("leaf_count", np.int64, n_leaves * has_splits)
    counts[np.repeat(has_splits, n_leaves)] = stored
    return counts


class _Splits(NamedTuple):
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    zero_is_missing: NDArray[np.bool_]
    category_set: NDArray[np.int64]
    sets: CategorySets


def _splits(model: ModelText, n_splits: NDArray[np.int64]) -> _Splits:
    threshold = model.numbers("threshold", np.float64, n_splits)
    decision = model.numbers("decision_type", np.int64, n_splits)
    missing = decision >> 2
    is_unknown = (missing < _NOTHING_MISSING) | (missing > _NAN_MISSING)
    if is_unknown.any():
        split = is_unknown.argmax()
        raise UnsupportedModelError(
            f"tree {_tree_of(split, n_splits)} has a split of LightGBM's decision_type "
            f"{decision[split]}, which is unknown to vecshap"
        )
    is_numeric = decision & _CATEGORICAL == 0
    category_set = np.full(len(decision), -1)
    sets = CategorySets()
    if not is_numeric.all():
        trees = _tree_of(np.flatnonzero(~is_numeric), n_splits)
        category_set[~is_numeric] = _add_sets(model, trees, threshold[~is_numeric], sets)

    zero_left = threshold >= 0
    # Every number in the zero band is routed as zero, so a threshold inside it moves to its edge.
    edge = np.where(zero_left, _ZERO_BAND, np.nextafter(-_ZERO_BAND, -1))
    # Where nothing is missing, NaN is read as zero.
    missing_left = np.where(missing == _NOTHING_MISSING, zero_left, decision & _DEFAULT_LEFT != 0)
    return _Splits(
        threshold=np.where(np.abs(threshold) <= _ZERO_BAND, edge, threshold),
        missing_left=is_numeric & missing_left,
        zero_is_missing=is_numeric & (missing == _ZERO_MISSING),
        category_set=category_set,
        sets=sets,
    )


def _add_sets(
    model: ModelText, trees: NDArray[np.intp], positions: NDArray[np.float64], sets: CategorySets
) -> NDArray[np.int64]:
    """Add each categorical split's set, given its tree and its position among that tree's sets."""
    n_sets = model.one_per_tree("num_cat")
    is_outside = ~((positions >= 0) & (positions < n_sets[trees]))
    if is_outside.any():
        raise ValueError(
            f"tree {trees[is_outside.argmax()]} splits on a category set that it lacks"
        )
    n_bounds = n_sets + (n_sets > 0)
    bounds = model.numbers("cat_boundaries", np.uint32, n_bounds).astype(np.int64)
    bounds_end = np.cumsum(n_bounds)
    n_words = np.where(n_sets > 0, bounds[bounds_end - 1], 0)
    words = model.numbers("cat_threshold", np.uint32, n_words)

    # Sets that overlapped, or were read once for each split, could far outgrow the file.
    owner = np.repeat(np.arange(len(n_sets)), n_bounds)
    ends = bounds + (np.cumsum(n_words) - n_words)[owner]
    for tree in owner[:-1][np.diff(ends) < 0][:1]:
        raise ValueError(f"tree {tree} has cat_boundaries out of order")
    bound = (bounds_end - n_bounds)[trees] + positions.astype(np.int64)
    used, inverse = np.unique(bound, return_inverse=True)
    spans = map(slice, ends[used].tolist(), ends[used + 1].tolist())
    return np.array([sets.add_bitset(words[span]) for span in spans])[inverse]
