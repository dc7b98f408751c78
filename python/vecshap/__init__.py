"""Exact SHAP values for tree ensembles, on a vectorised C++ core."""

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
from vecshap._exact_explainer import ExactExplainer
from vecshap._explanation import Explanation
from vecshap._games import banzhaf_values, shapley_interactions, shapley_values
from vecshap._tree_explainer import TreeExplainer

__version__ = "0.1.0"

__all__ = [
    "AdditivityError",
    "ExactExplainer",
    "Explanation",
    "InputError",
    "InputTypeError",
    "ModelError",
    "TooLargeError",
    "TreeEnsemble",
    "TreeExplainer",
    "UnsupportedModelError",
    "VecshapError",
    "banzhaf_values",
    "build_info",
    "shapley_interactions",
    "shapley_values",
]
