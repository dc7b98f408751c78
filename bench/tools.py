"""How each tool does a job, through its fastest documented exact call.

A tool's `build` does all the work that needs no rows to explain, and returns the call that does
the rest. Thread counts come from OMP_NUM_THREADS, for the tools that read it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from threading import RLock
from typing import Any

import numpy as np
from jobs import Job
from numpy.typing import NDArray
from workloads import RECIPES, Workload

import vecshap

Explain = Callable[[NDArray[np.float32]], Any]
Floats = NDArray[np.float64]

MODULES = [
    "xgboost",
    "lightgbm",
    "catboost",
    "sklearn.ensemble",
    "shap",
    "shapiq",
    "woodelf",
    "fasttreeshap_fixed",
]


def _as_given(result: Any, n_features: int) -> Any:
    return result


@dataclass(frozen=True)
class Tool:
    build: Callable[[Workload, Job, int], Explain]
    is_linear: bool
    """Whether each further row costs the same, so that a sample of the rows may be timed."""
    to_array: Callable[[Any, int], Any] = _as_given
    """Puts a result in vecshap's layout. This is not timed."""


def _background(workload: Workload, job: Job) -> NDArray[np.float32] | None:
    return workload.background(job.n_background) if job.n_background else None


def _shap_call(explainer: Any, job: Job, **options: Any) -> Explain:
    if job.interactions:
        return lambda rows: explainer.shap_interaction_values(rows)
    return lambda rows: explainer.shap_values(rows, **options)


def _class_indices(workload: Workload) -> range:
    """For the tools that explain one class at a time; a binary booster's output is class 1."""
    n_classes = len(getattr(workload.model, "classes_", ()))
    return range(n_classes) if n_classes > 2 else range(1, 2)


def _stack_classes(arrays: list[Any], n_features: int) -> Any:
    return arrays[0] if len(arrays) == 1 else np.stack(arrays, axis=-1)


def _without_base_value(result: Any, n_features: int) -> Any:
    return result[:, :-1] if result.ndim == 2 else result[:, :-1, :-1]


def _vecshap(workload: Workload, job: Job, n_threads: int) -> Explain:
    return _shap_call(vecshap.TreeExplainer(workload.model, _background(workload, job)), job)


def _enumeration(workload: Workload, job: Job, n_threads: int) -> Explain:
    return _shap_call(vecshap.ExactExplainer(workload.model, _background(workload, job)), job)


def _xgboost(workload: Workload, job: Job, n_threads: int) -> Explain:
    from xgboost import DMatrix

    booster = workload.model.get_booster()
    booster.set_param("nthread", n_threads)
    mode = {"pred_interactions" if job.interactions else "pred_contribs": True}
    return lambda rows: booster.predict(DMatrix(rows, nthread=n_threads), **mode)


def _lightgbm(workload: Workload, job: Job, n_threads: int) -> Explain:
    booster = workload.model.booster_
    return lambda rows: booster.predict(rows, pred_contrib=True, num_threads=n_threads)


def _catboost(workload: Workload, job: Job, n_threads: int) -> Explain:
    from catboost import Pool

    return lambda rows: workload.model.get_feature_importance(
        Pool(rows, thread_count=n_threads), type="ShapValues", thread_count=n_threads
    )


def _shap(workload: Workload, job: Job, n_threads: int) -> Explain:
    import shap

    masker = None
    if job.n_background:
        # Given a plain array, shap keeps only 100 of its rows.
        masker = shap.maskers.Independent(_background(workload, job), max_samples=job.n_background)
    return _shap_call(shap.TreeExplainer(workload.model, masker), job, check_additivity=False)


def _fasttreeshap(workload: Workload, job: Job, n_threads: int) -> Explain:
    from fasttreeshap_fixed import TreeExplainer  # type: ignore[import-untyped]

    explainer = TreeExplainer(workload.model, n_jobs=n_threads)
    # Its own rule for "auto", applied to the whole batch and not to the sample that is timed.
    depth = int(explainer.model.max_depth)
    explainer.algorithm = "v2" if job.n_rows > 2 ** (depth + 1) / depth else "v1"
    return _shap_call(explainer, job, check_additivity=False)


def _fasttreeshap_array(result: Any, n_features: int) -> Any:
    return _stack_classes(result, n_features) if isinstance(result, list) else result


def _shapiq(workload: Workload, job: Job, n_threads: int) -> Explain:
    from shapiq.tree.explainer import TreeExplainer

    explainers = [
        TreeExplainer(
            workload.model,
            mode="interventional" if job.n_background else "pathdependent",
            reference_dataset=_background(workload, job),
            index="SII" if job.interactions else "SV",
            max_order=2 if job.interactions else 1,
            class_index=class_index,
            # Its other backend is woodelf, which is timed under its own name.
            backend="shapiq",
        )
        for class_index in _class_indices(workload)
    ]
    return lambda rows: [[explainer.explain(row) for row in rows] for explainer in explainers]


def _shapiq_row(explanation: Any, n_features: int) -> Any:
    values = explanation.get_n_order_values(1)
    if explanation.max_order == 1:
        return values
    cells = explanation.get_n_order_values(2) / 2
    return cells + np.diag(values - cells.sum(axis=1))


def _shapiq_array(result: Any, n_features: int) -> Any:
    arrays = [np.array([_shapiq_row(row, n_features) for row in rows]) for rows in result]
    return _stack_classes(arrays, n_features)


def _woodelf(workload: Workload, job: Job, n_threads: int) -> Explain:
    from pandas import DataFrame
    from tqdm import tqdm
    from woodelf.core.trees import parse_models  # type: ignore[import-untyped]
    from woodelf.explainer import WoodelfExplainer  # type: ignore[import-untyped]

    # The lock of its progress bars would otherwise be a semaphore, which a stopped process leaks.
    tqdm.set_lock(RLock())
    columns = list(range(workload.table.shape[1]))
    background = DataFrame(_background(workload, job)) if job.n_background else None
    # Left to itself, it would read the model during the first timed call.
    models = [
        parse_models.load_decision_tree_ensemble_model(workload.model, columns, class_index)
        for class_index in _class_indices(workload)
    ]
    explainers = [WoodelfExplainer(model, background) for model in models]
    method = "shap_interaction_values" if job.interactions else "shap_values"
    return lambda rows: [
        getattr(explainer, method)(DataFrame(rows), verbose=False) for explainer in explainers
    ]


TOOLS = {
    "vecshap": Tool(_vecshap, is_linear=False),
    "ExactExplainer": Tool(_enumeration, is_linear=True),
    "XGBoost": Tool(_xgboost, is_linear=True, to_array=_without_base_value),
    "LightGBM": Tool(_lightgbm, is_linear=True, to_array=_without_base_value),
    "CatBoost": Tool(_catboost, is_linear=False, to_array=_without_base_value),
    "shap": Tool(_shap, is_linear=True),
    "FastTreeSHAP": Tool(_fasttreeshap, is_linear=True, to_array=_fasttreeshap_array),
    "shapiq": Tool(_shapiq, is_linear=True, to_array=_shapiq_array),
    "woodelf": Tool(_woodelf, is_linear=False, to_array=_stack_classes),
}

_OWN_TOOL = {
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "scikit-learn": "shap",
}

LEFT_OUT = (
    "Without a background, shap hands a booster to its own library, as FastTreeSHAP does with "
    "CatBoost's, so these are not timed twice. With one, XGBoost and LightGBM have no such call, "
    "and FastTreeSHAP runs shap's algorithm. shap, woodelf and shapiq's path-dependent kernel have "
    "no threads to use."
)


def peers(job: Job) -> list[str]:
    """The tools that offer this job, the usual one first. `LEFT_OUT` accounts for the rest."""
    library = RECIPES[job.workload][0]
    names = ["shap" if job.n_background else _OWN_TOOL[library], "shapiq", "woodelf"]
    if not job.n_background and library != "catboost":
        names.append("FastTreeSHAP")
    return sorted(names, key=lambda name: name != job.usual_tool)
