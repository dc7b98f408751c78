"""The jobs on which vecshap races other tools, and the ratios it must reach."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from workloads.interfaces import FORMS
from workloads.models import RECIPES

# Ratios to the usual tool are stated for AVX-512, and shrink with the width of the vectors.
FLOOR_SCALE = {"avx512": 1.0, "avx2": 0.5, "baseline": 0.25}
SHORT_CALL_SECONDS = 1e-3
"""A call of up to this long is exempt from the rules against peers and earlier builds."""
FLOOR_AGAINST_FASTEST = 2.0
GOAL_AGAINST_FASTEST = 10.0

Kind = Literal["values", "interactions", "Banzhaf values", "probability", "log loss", "enumeration"]

_OWN_TOOL = {
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "scikit-learn": "shap",
}


class Aim(NamedTuple):
    """Ratios to the usual tool."""

    floor: float
    goal: float
    n_rows: int = 10_000


@dataclass(frozen=True)
class Job:
    section: str
    workload: str
    kind: Kind = "values"
    sizes: tuple[int, ...] = (1, 1_000)
    aims: tuple[Aim, ...] = ()
    n_background: int = 0
    counts_setup: bool = False
    interface: str = ""
    """One of `interfaces.FORMS`. By default, rows are in the form that trained the model."""
    isa: str = ""
    dtype: str = ""
    times_woodelf_in_full: bool = False
    """With every tree, on the largest batch. These are woodelf's best cases."""

    @property
    def name(self) -> str:
        parts = [
            "" if self.kind == "values" and self.n_background else self.kind,
            f"{self.n_background:,} background rows" * bool(self.n_background),
            self.workload,
            "set-up included" * self.counts_setup,
        ]
        return ", ".join(filter(None, [*parts, self.interface, self.isa, self.dtype]))

    @property
    def workloads(self) -> list[str]:
        return [self.workload]

    @property
    def library(self) -> str:
        return RECIPES[self.workload].library

    @property
    def peers(self) -> list[str]:
        """The tools that offer this job, the usual one first."""
        if self.interface == "command line":
            return ["XGBoost script"]
        if self.workload == "pipeline":
            return ["XGBoost after the steps"]
        if self.kind in ("probability", "log loss", "enumeration"):
            return ["shap"]
        if self.kind == "Banzhaf values":
            return ["shapiq", "woodelf"]
        if self.counts_setup:
            return ["woodelf", "shap", "shapiq"]
        if self.n_background:
            return ["shap", "shapiq", "woodelf"]
        names = [_OWN_TOOL[self.library], "shapiq", "woodelf"]
        if self.library != "catboost":
            names += ["FastTreeSHAP v1", "FastTreeSHAP v2"][: 1 + (self.kind == "values")]
        return names


_main = partial(Job, "batches", sizes=(1, 100, 10_000, 100_000))
_interface = partial(Job, "interfaces", sizes=(1, 10, 1_000, 1_000_000))
_OTHER_MODELS = (
    *("histogram", "gradient", "extra-trees", "isolation", "single-tree", "catboost-categories"),
    *("catboost-classes", "stumps", "small-trees", "boosted-100-classes", "forest-100-classes"),
    *("category-splits", "deep-sparse", "wide-sparse", "tiny"),
)

JOBS = (
    _main("boosted-6", aims=(Aim(50, 250), Aim(10, 30, n_rows=1)), times_woodelf_in_full=True),
    _main("boosted-10", aims=(Aim(30, 120),)),
    _main("wide", aims=(Aim(18, 60),)),
    _main("leafwise", aims=(Aim(160, 600),), times_woodelf_in_full=True),
    _main("forest", aims=(Aim(150, 1_000),)),
    _main("forest-classes", aims=(Aim(25, 150),)),
    _main("symmetric", aims=(Aim(10, 30, n_rows=100_000),)),
    _main("boosted-6", "interactions", aims=(Aim(25, 150),)),
    _main("boosted-10", "interactions", aims=(Aim(15, 60),)),
    _main("boosted-6", n_background=100, aims=(Aim(600, 1_500),)),
    _main("boosted-6", n_background=10_000, counts_setup=True, aims=(Aim(20, 60),)),
    _main("leafwise", n_background=100, aims=(Aim(200, 500),)),
    _main("forest", n_background=100, aims=(Aim(30, 100),)),
    Job("jobs", "leafwise", "Banzhaf values"),
    Job("jobs", "binary", "probability", n_background=100),
    Job("jobs", "binary", "log loss", n_background=100),
    Job("jobs", "gradient", "enumeration", n_background=100),
    Job("jobs", "boosted-6", dtype="float32"),
    Job("jobs", "leafwise", dtype="float32"),
    *(Job("jobs", "boosted-6", isa=isa) for isa in FLOOR_SCALE),
    *(Job("models", name) for name in _OTHER_MODELS),
    *(_interface("binary", interface=interface) for interface in FORMS if interface),
    _interface("houses", interface="pandas"),
    _interface("houses", interface="Polars"),
    _interface("pipeline"),
)
