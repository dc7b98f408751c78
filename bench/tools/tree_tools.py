"""How each tool does a job, on one thread, through its fastest documented exact call.

A tool's `build` does all the work that needs no rows to explain, and returns the call that does
the rest.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from threading import RLock
from typing import Any, Literal

import numpy as np
from workloads.jobs import Job
from workloads.models import Workload

import vecshap
from tools import c_library, programs

Explain = Callable[..., Any]

MODULES = ["xgboost", "lightgbm", "catboost", "sklearn.ensemble", "shap"]
MODULES += ["shapiq", "woodelf", "fasttreeshap_fixed"]

_SHAPIQ_INDEX: dict[str, Any] = {"interactions": "SII", "Banzhaf values": "BV"}
_OUTPUTS = {"probability": "probability", "log loss": "log_loss"}


class NotOffered(Exception):
    """The tool would not use this algorithm for the job."""


@dataclass(frozen=True)
class Tool:
    build: Callable[[Workload, Job], Explain]
    to_array: Callable[[Any, Workload], Any] = lambda result, _: result
    """Puts a result in vecshap's layout. This is not timed."""
    linear_in: Literal["rows", "trees", ""] = "rows"
    """Its time is linear in these, so a sample of them may be timed and extrapolated."""
    takes_any_form: bool = False
    """The others are given a dense array of numbers, and not charged for making it."""
    module: str = "numpy"
    """Without it, a smoke run leaves the tool out."""


def _background(workload: Workload, job: Job) -> Any:
    return workload.background(job.n_background) if job.n_background else None


def _shap_call(explainer: Any, job: Job, **options: Any) -> Explain:
    if job.kind == "interactions":
        return partial(explainer.shap_interaction_values)
    if job.kind == "Banzhaf values":
        return partial(explainer.banzhaf_values)
    if job.kind == "log loss":  # Any labels will do, if they follow from the rows.
        return lambda rows: explainer.shap_values(rows, (rows[:, 0] % 2).astype(int), **options)
    return partial(explainer.shap_values, **options)


def _class_indices(workload: Workload, job: Job) -> range:
    """For the tools that explain one class at a time; a binary booster's output is class 1."""
    n_classes = len(getattr(workload.model, "classes_", ()))
    is_single = n_classes == 0 or (n_classes == 2 and job.library != "scikit-learn")
    return range(1, 2) if is_single else range(n_classes)


def _stack_classes(arrays: Any, workload: Workload) -> Any:
    if not isinstance(arrays, list):
        return arrays
    return arrays[0] if len(arrays) == 1 else np.stack(arrays, axis=-1)


def _without_base_value(result: Any, workload: Workload) -> Any:
    if result.ndim == 2:
        return result[:, :-1]
    has_classes = len(getattr(workload.model, "classes_", ())) > 2
    return result[:, :, :-1].transpose(0, 2, 1) if has_classes else result[:, :-1, :-1]


def vecshap_call(workload: Workload, job: Job) -> Explain:
    if job.interface == "command line":
        return programs.vecshap_command(workload)
    if job.interface == "C":
        return c_library.values_call(workload)
    kind = vecshap.ExactExplainer if job.kind == "enumeration" else vecshap.TreeExplainer
    options = {"model_output": _OUTPUTS.get(job.kind), "dtype": job.dtype}
    given: Any = {name: value for name, value in options.items() if value}
    return _shap_call(kind(workload.model, _background(workload, job), **given), job)


def _vecshap_array(result: Any, workload: Workload) -> Any:
    return result if isinstance(result, np.ndarray) else programs.read_result(result)


def _xgboost(workload: Workload, job: Job) -> Explain:
    from xgboost import DMatrix

    booster = workload.model.get_booster()
    booster.set_param("nthread", 1)
    mode = {"pred_interactions" if job.kind == "interactions" else "pred_contribs": True}
    return lambda rows: booster.predict(DMatrix(rows, nthread=1, enable_categorical=True), **mode)


def _xgboost_after_steps(workload: Workload, job: Job) -> Explain:
    steps, explain = workload.model[:-1], _xgboost(Workload(workload.model[-1], None), job)
    return lambda rows: explain(steps.transform(rows))


def _row_totals(result: Any, workload: Workload) -> Any:
    """A sum over one-hot columns is not a group's Shapley value, so only totals can agree."""
    return result[:, :-1].sum(axis=1, keepdims=True)


def _lightgbm(workload: Workload, job: Job) -> Explain:
    return partial(workload.model.booster_.predict, pred_contrib=True, num_threads=1)


def _catboost(workload: Workload, job: Job) -> Explain:
    from catboost import Pool

    categories = workload.model.get_cat_feature_indices()
    return lambda rows: workload.model.get_feature_importance(
        Pool(rows, cat_features=categories, thread_count=1), type="ShapValues", thread_count=1
    )


def _shap(workload: Workload, job: Job) -> Explain:
    import shap

    masker = None
    if job.n_background:
        # Given a plain array, shap keeps only 100 of its rows.
        masker = shap.maskers.Independent(_background(workload, job), max_samples=job.n_background)
    if job.kind == "enumeration":
        enumerator = shap.ExactExplainer(workload.model.predict, masker)
        return lambda rows: enumerator(rows, silent=True).values
    explainer = shap.TreeExplainer(workload.model, masker, _OUTPUTS.get(job.kind, "raw"))
    return _shap_call(explainer, job, check_additivity=False)


def _fasttreeshap(algorithm: str, workload: Workload, job: Job) -> Explain:
    from fasttreeshap_fixed import TreeExplainer  # type: ignore[import-untyped]

    explainer = TreeExplainer(workload.model, algorithm=algorithm, n_jobs=1)
    depth = int(explainer.model.max_depth)
    # Its "auto" rule: v2's tables double with each level, so they pay only for enough rows.
    if algorithm == "v2" and max(job.sizes) * depth <= 2 ** (depth + 1):
        raise NotOffered
    return _shap_call(explainer, job, check_additivity=False)


def _shapiq(workload: Workload, job: Job) -> Explain:
    from shapiq.tree.explainer import TreeExplainer

    explainers = [
        TreeExplainer(
            workload.model,
            mode="interventional" if job.n_background else "pathdependent",
            reference_dataset=_background(workload, job),
            index=_SHAPIQ_INDEX.get(job.kind, "SV"),
            max_order=2 if job.kind == "interactions" else 1,
            class_index=class_index,
            # Its other backend is woodelf, which is timed under its own name.
            backend="shapiq",
        )
        for class_index in _class_indices(workload, job)
    ]
    return lambda rows: [[explainer.explain(row) for row in rows] for explainer in explainers]


def _shapiq_row(explanation: Any) -> Any:
    values = explanation.get_n_order_values(1)
    if explanation.max_order == 1:
        return values
    cells = explanation.get_n_order_values(2) / 2
    return cells + np.diag(values - cells.sum(axis=1))


def _shapiq_array(result: Any, workload: Workload) -> Any:
    return _stack_classes([np.array(list(map(_shapiq_row, rows))) for rows in result], workload)


class Woodelf:
    """It works through the trees one at a time, and explains one class at a time."""

    def __init__(self, workload: Workload, job: Job) -> None:
        from tqdm import tqdm
        from woodelf.core.trees import parse_models  # type: ignore[import-untyped]

        # tqdm's default lock is a semaphore, which leaks when the process is killed.
        tqdm.set_lock(RLock())
        columns = list(range(workload.table.shape[1]))
        read = parse_models.load_decision_tree_ensemble_model
        self._model = cache(partial(read, workload.model, columns))
        self._classes = _class_indices(workload, job)
        self._job, self._background = job, _background(workload, job)
        self.trees = self._model(self._classes[0]).trees
        """Of the first class."""
        self.n_trees = len(self.trees) * len(self._classes)

    def read_every_class(self) -> list[Any]:
        return list(map(self._model, self._classes))

    def __call__(self, rows: Any) -> Any:
        return [self._explain(model, rows) for model in self.read_every_class()]

    def on_sample(self, rows: Any, n_trees: int) -> None:
        """Explains evenly spaced trees, with the algorithm that the whole model would get."""
        model = copy(self._model(self._classes[0]))
        model.trees = [
            self.trees[int((i + 0.5) * len(self.trees) / n_trees)] for i in range(n_trees)
        ]
        self._explain(model, rows)

    def _explain(self, model: Any, rows: Any) -> Any:
        from pandas import DataFrame
        from woodelf.explainer import WoodelfExplainer  # type: ignore[import-untyped]

        background = None if self._background is None else DataFrame(self._background)
        explain = _shap_call(WoodelfExplainer(model, background), self._job)
        return explain(DataFrame(rows), verbose=False)


_fasttreeshap_tool = partial(Tool, to_array=_stack_classes, module="fasttreeshap_fixed")
_own_library = partial(Tool, to_array=_without_base_value, takes_any_form=True)

TOOLS = {
    "vecshap": Tool(vecshap_call, _vecshap_array, linear_in="", takes_any_form=True),
    "XGBoost": _own_library(_xgboost),
    "XGBoost after the steps": _own_library(_xgboost_after_steps, to_array=_row_totals),
    "XGBoost script": _own_library(
        lambda workload, _: programs.xgboost_script(workload),
        to_array=lambda path, _: programs.read_result(path),
    ),
    "LightGBM": _own_library(_lightgbm),
    "CatBoost": _own_library(_catboost, linear_in=""),
    "shap": Tool(_shap),
    "FastTreeSHAP v1": _fasttreeshap_tool(partial(_fasttreeshap, "v1")),
    "FastTreeSHAP v2": _fasttreeshap_tool(partial(_fasttreeshap, "v2")),
    "shapiq": Tool(_shapiq, _shapiq_array, module="shapiq"),
    "woodelf": Tool(Woodelf, _stack_classes, linear_in="trees", module="woodelf"),
}
