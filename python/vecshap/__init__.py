"""Exact SHAP values for tree ensembles, on a vectorised C++ core."""

from importlib import import_module
from typing import TYPE_CHECKING

from vecshap._core import build_info
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import (
    AdditivityError,
    InputError,
    InputTypeError,
    ModelError,
    TooLargeError,
    UnsupportedModelError,
    VecshapError,
)
from vecshap._explainers.games import banzhaf_values, shapley_interactions, shapley_values
from vecshap._explainers.tree.explainer import TreeExplainer
from vecshap._explanation.explanation import Explanation

__version__ = "0.2.0"

__all__ = [
    "AdditivityError",
    "ExactExplainer",
    "Explainer",
    "Explanation",
    "InputError",
    "InputTypeError",
    "KernelExplainer",
    "LinearExplainer",
    "ModelError",
    "PermutationExplainer",
    "TooLargeError",
    "TreeEnsemble",
    "TreeExplainer",
    "UnsupportedModelError",
    "VecshapError",
    "banzhaf_values",
    "build_info",
    "sample",
    "shapley_interactions",
    "shapley_values",
]

# These are imported on first use. The plots need matplotlib, so `import *` leaves them out.
_MODULE_OF = {
    "ExactExplainer": "_explainers.exact",
    "Explainer": "_explainers.auto",
    "KernelExplainer": "_explainers.function.samplers",
    "LinearExplainer": "_explainers.linear",
    "PermutationExplainer": "_explainers.function.samplers",
    "sample": "_data.sample",
    "report": "plots._report",
    "dependence_plot": "plots._arrays",
    "summary_plot": "plots._arrays",
}

if TYPE_CHECKING:
    from vecshap import dask as dask
    from vecshap import plots as plots
    from vecshap import spark as spark
    from vecshap._data.sample import sample
    from vecshap._explainers.auto import Explainer
    from vecshap._explainers.exact import ExactExplainer
    from vecshap._explainers.function.samplers import KernelExplainer, PermutationExplainer
    from vecshap._explainers.linear import LinearExplainer
    from vecshap.plots._arrays import dependence_plot as dependence_plot
    from vecshap.plots._arrays import summary_plot as summary_plot
    from vecshap.plots._report import report as report
else:

    def __getattr__(name: str) -> object:
        if name in ("dask", "plots", "spark"):
            return import_module(f"vecshap.{name}")
        if name in _MODULE_OF:
            return getattr(import_module(f"vecshap.{_MODULE_OF[name]}"), name)
        raise AttributeError(f"module 'vecshap' has no attribute {name!r}")

    def __dir__() -> list[str]:
        # Not the plots: `help` reads every name listed, and must work without matplotlib.
        return sorted({*globals(), *__all__})
