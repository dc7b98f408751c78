"""Picks the best explainer for a model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vecshap._explainers.base import BaseExplainer
from vecshap._explainers.exact import ExactExplainer, trees_of
from vecshap._explainers.function.prediction import as_prediction
from vecshap._explainers.function.samplers import KernelExplainer, PermutationExplainer
from vecshap._explainers.function.solver import BATCH_SIZE
from vecshap._explainers.linear import LinearExplainer, is_linear
from vecshap._explainers.players import Groups, Players
from vecshap._explainers.tree.explainer import TreeExplainer
from vecshap._support.running import Progress

# Enumerating this many takes at most twice the evaluations of sampling. The choice does not depend
# on the background's size, or a smaller background could cost more.
_FEW_PLAYERS = 12
# Kernel regression is more accurate per evaluation, but past this, fitting it is the main cost.
_MANY_PLAYERS = 128


def Explainer(
    model: Any,
    data: Any = None,
    *,
    model_output: str = "raw",
    feature_names: Iterable[str] | None = None,
    weights: Any = None,
    groups: Groups | None = None,
    seed: int = 0,
    max_pairs: int | None = None,
    batch_size: int = BATCH_SIZE,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> BaseExplainer:
    """Returns the first of these that supports the model. A result's `method` says which it was.

    1. `TreeExplainer`, for a sum of trees. Only this works without `data`.
    2. `LinearExplainer`, for the raw output of a linear model.
    3. `ExactExplainer`, for up to 12 players.
    4. `KernelExplainer`, for up to 128 players.
    5. `PermutationExplainer`, whose arguments these are.

    `seed`, `max_pairs`, `batch_size` and `n_threads` go to the explainer if it has a use for them.
    A model that is unfitted, unreadable or misread is an error, and never a reason to sample.
    """
    feature_names = _list_if_iterator(feature_names)
    if isinstance(groups, Mapping):
        groups = {name: _list_if_iterator(members) for name, members in groups.items()}
    options: dict[str, Any] = {
        "feature_names": feature_names,
        "weights": weights,
        "groups": groups,
        "progress": progress,
    }
    if model_output == "raw" and is_linear(model):
        return LinearExplainer(model, data, **options)
    options |= {"model_output": model_output, "n_threads": n_threads}
    if max_pairs is not None:
        options["max_pairs"] = max_pairs
    if (trees := trees_of(model, has_data=data is not None)) is not None:
        return TreeExplainer(trees, data, **options)

    prediction = as_prediction(model, model_output).for_background(data)
    background, _ = prediction.background(data, weights)
    n_players = Players(prediction.schema(background), groups, feature_names, background).count
    if n_players <= _FEW_PLAYERS:
        return ExactExplainer(model, data, batch_size=batch_size, **options)
    sampler = KernelExplainer if n_players <= _MANY_PLAYERS else PermutationExplainer
    return sampler(model, data, seed=seed, batch_size=batch_size, **options)


def _list_if_iterator(given: Any) -> Any:
    return list(given) if isinstance(given, Iterator) else given
