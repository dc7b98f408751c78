"""Traces each column that a Pipeline's steps put out back to the one raw column it is made from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap._converters.estimators import (
    is_a,
    look_up,
    overrides,
    require_fitted,
    transforming_steps,
)
from vecshap._converters.sklearn.missing_labels import LabelTypes, types_of
from vecshap._errors import ModelError, UnsupportedModelError

Sources = NDArray[np.intp]
"""For each column, the raw column that it is made from."""

Step = tuple[str, Any]

_ELEMENTWISE = (None, np.nan_to_num, np.clip, np.round, np.asarray, np.array)


def _same(step: Any, sources: Sources) -> Sources:
    return sources


def _one_hot(step: Any, sources: Sources) -> Sources:
    return np.repeat(sources, step._n_features_outs)


def _target_encoded(step: Any, sources: Sources) -> Sources:
    return np.repeat(sources, len(step.classes_) if step.target_type_ == "multiclass" else 1)


def _binned(step: Any, sources: Sources) -> Sources:
    return sources if step.encode == "ordinal" else _one_hot(step._encoder, sources)


def _imputed(step: Any, sources: Sources) -> Sources:
    # A column that had no value in training has NaN for its statistic, and is dropped.
    kept = sources[step.keep_empty_features | (step.statistics_ == step.statistics_)]
    return np.append(kept, sources[step.indicator_.features_]) if step.add_indicator else kept


def _powers(step: Any, sources: Sources) -> Sources | None:
    """A constant column is never split on, so any source will do for it."""
    involved = step.powers_ > 0
    leading: Sources = sources[involved.argmax(axis=1)]
    return None if (involved & (sources != leading[:, None])).any() else leading


def _is_elementwise(function: Any) -> bool:
    is_ufunc = isinstance(function, np.ufunc) and function.signature is None
    return is_ufunc or function in _ELEMENTWISE


def _function(step: Any, sources: Sources) -> Sources | None:
    # `feature_names_out="one-to-one"` proves nothing: a row's shares of its sum would claim it too.
    return sources if _is_elementwise(step.func) else None


# A step's own `get_feature_names_out` is no guide, as Normalizer and KNNImputer keep their names.
_RULES: dict[str, Callable[[Any, Sources], ArrayLike | None]] = {
    "Binarizer": _same,
    "MaxAbsScaler": _same,
    "MinMaxScaler": _same,
    "OrdinalEncoder": _same,
    "PowerTransformer": _same,
    "QuantileTransformer": _same,
    "RobustScaler": _same,
    "StandardScaler": _same,
    "OneHotEncoder": _one_hot,
    "TargetEncoder": _target_encoded,
    "KBinsDiscretizer": _binned,
    "SimpleImputer": _imputed,
    "PolynomialFeatures": _powers,
    "FunctionTransformer": _function,
    "MissingIndicator": lambda step, sources: sources[step.features_],
    "SelectorMixin": lambda step, sources: sources[step.get_support()],
    "SplineTransformer": lambda step, s: np.repeat(s, step.n_features_out_ // len(s)),
    "AdditiveChi2Sampler": lambda step, sources: np.tile(sources, 2 * step.sample_steps - 1),
}

_MIXING_MODULES = ("cluster", "cross_decomposition", "decomposition", "random_projection")
_MIXING_CLASSES = dict.fromkeys(
    ("IterativeImputer", "KNNImputer", "Normalizer", "PolynomialFeatures", "TfidfTransformer"), True
)


def thaw(step: Any) -> Any:
    return thaw(step.estimator) if is_a(step, "FrozenEstimator") else step


def runs_custom_code(step: Any) -> bool:
    """scikit-learn's own steps take each row by itself, but these might not."""
    step = thaw(step)
    if is_a(step, "FunctionTransformer"):
        return not _is_elementwise(step.func)
    if overrides(step, "transform"):
        return True
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    return any(runs_custom_code(part) for part in parts if hasattr(part, "transform"))


def first_reader(step: Any) -> Any:
    """The estimator within a step that saw the step's input, and knows its width and names."""
    step = thaw(step)
    if is_a(step, "Pipeline"):
        parts = [part for _, part in transforming_steps(step, with_final=True)[:1]]
    elif is_a(step, "FeatureUnion"):
        parts = [part for _, part in step.transformer_list]
    else:
        return step if hasattr(step, "n_features_in_") else None
    return next((reader for reader in map(first_reader, parts) if reader is not None), None)


def trace(
    steps: Sequence[Step], sources: Sources, n_out: int | None, types: LabelTypes, path: str = ""
) -> Sources:
    """Follow steps in turn, and fill `types` in. `n_out` is the width of the last one's output,
    where that is known."""
    widths = [getattr(first_reader(step), "n_features_in_", None) for _, step in steps[1:]]
    for (name, step), width in zip(steps, [*widths, n_out], strict=False):
        sources = _trace_step(thaw(step), sources, width, types, path + name)
    return sources


def _known_labels(step: Any, n_columns: int) -> Sequence[Sequence[Any]]:
    if is_a(step, "SimpleImputer") and step.missing_values is None:
        return [[None]] * n_columns
    return [each.tolist() for each in getattr(step, "categories_", ())]


def _trace_step(
    step: Any, sources: Sources, n_out: int | None, types: LabelTypes, path: str
) -> Sources:
    traced: ArrayLike | None = None
    if not overrides(step, "transform"):
        traced = _by_structure(step, sources, n_out, types, path)
    known = [()] * len(sources) if traced is None else _known_labels(step, len(sources))
    for source, labels in zip(sources.tolist(), known, strict=False):
        types.setdefault(source, types_of(labels))
    if traced is None:
        traced = _from_one_column(step, sources, n_out, path)
    result = np.asarray(traced, np.intp)
    if n_out is not None and len(result) != n_out:
        raise ModelError(
            f"the Pipeline's step {path!r} puts out {len(result)} columns, but what follows it "
            f"was fitted on {n_out}"
        )
    return result


def _by_structure(
    step: Any, sources: Sources, n_out: int | None, types: LabelTypes, path: str
) -> ArrayLike | None:
    if is_a(step, "Pipeline"):
        return trace(transforming_steps(step, with_final=True), sources, n_out, types, f"{path}__")
    if is_a(step, "FeatureUnion"):
        return _stack(
            _trace_step(thaw(part), sources, None, types, f"{path}__{name}")
            for name, part, _ in step._iter()
        )
    if is_a(step, "ColumnTransformer"):
        require_fitted(step)
        return _stack(_branches(step, sources, types, path))
    if (rule := look_up(_RULES, step)) is None:
        return None
    require_fitted(step)
    return rule(step, sources)


def _stack(parts: Iterable[Sources]) -> Sources:
    return np.concatenate([np.empty(0, np.intp), *parts])


def _branches(step: Any, sources: Sources, types: LabelTypes, path: str) -> Iterable[Sources]:
    for name, branch, _ in step.transformers_:
        place = step.output_indices_[name]
        if place.stop > place.start:
            given = sources[step._transformer_to_input_indices[name]]
            width = place.stop - place.start
            yield _trace_step(thaw(branch), given, width, types, f"{path}__{name}")


def _from_one_column(step: Any, sources: Sources, n_out: int | None, path: str) -> Sources:
    """Whatever a step does to a single raw column, such as a text, its output is that column's."""
    if len(np.unique(sources)) > 1:
        package, _, module = type(step).__module__.partition(".")
        is_mixing = look_up(_MIXING_CLASSES, step) or (
            package == "sklearn" and module.startswith(_MIXING_MODULES)
        )
        why = "mixes columns"
        if not is_mixing:
            why = "may mix columns (if it does not, give it one at a time in a ColumnTransformer)"
        raise untraceable(path, step, why)
    if n_out is None:
        try:
            n_out = len(step.get_feature_names_out())
        except (AttributeError, ValueError) as error:
            raise untraceable(path, step, "does not say how many columns it puts out") from error
    return np.repeat(sources[:1], n_out)


def untraceable(path: str, step: Any, why: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"the Pipeline's step {path!r} ({type(step).__name__}) {why}, so the trees' values cannot "
        "be traced to raw columns. Explain the last step on transformed data, with "
        "TreeExplainer(pipeline[-1]) and pipeline[:-1].transform(X), or use "
        "vecshap.Explainer(pipeline, data), which explains any model."
    )
