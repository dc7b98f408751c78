"""The benchmark's models and rows, trained on first use and cached."""

import pickle
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from measuring.smoke import IS_SMOKE, sized
from numpy.typing import NDArray

from workloads import datasets

CACHE = Path(__file__).parents[1] / "cache"
MOST_ROWS = sized(sys.maxsize, smoke=10)
"""In a batch or a background."""

_LIBRARY_OPTIONS: dict[str, dict[str, Any]] = {
    "xgboost": {"learning_rate": 0.05},
    "lightgbm": {"learning_rate": 0.05, "verbose": -1},
    "catboost": {"verbose": False, "allow_writing_files": False},
    "scikit-learn": {"random_state": 0},
}


@dataclass(frozen=True)
class Workload:
    model: Any
    table: Any

    def rows(self, n_rows: int, first: int = 0) -> Any:
        """The table's first rows, repeated if it has too few."""
        return self._take(first + np.arange(min(n_rows, MOST_ROWS)))

    def background(self, n_rows: int) -> Any:
        """The table's last rows, likewise."""
        return self._take(-1 - np.arange(min(n_rows, MOST_ROWS)))

    def _take(self, positions: NDArray[np.intp]) -> Any:
        return getattr(self.table, "iloc", self.table)[positions % self.table.shape[0]]


@dataclass(frozen=True)
class Recipe:
    library: str
    make_model: Callable[[], Any]
    make_data: Callable[[], datasets.Data]
    n_training_rows: int | None = None


def _recipe(
    kind: str, make_data: Callable[[], datasets.Data], n_rows: int | None = None, **options: Any
) -> Recipe:
    library = kind.partition(".")[0].replace("sklearn", "scikit-learn")
    options |= _LIBRARY_OPTIONS[library]
    if IS_SMOKE:
        options |= dict.fromkeys(options.keys() & {"n_estimators", "iterations", "max_iter"}, 10)
    return Recipe(library, lambda: resolve_name(kind)(**options), make_data, n_rows)


def _pipeline() -> Any:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    columns = make_column_transformer(
        (encoder, make_column_selector(dtype_include="category")),
        remainder=StandardScaler(),
        verbose_feature_names_out=False,
    )
    return make_pipeline(columns, RECIPES["boosted-6"].make_model())


_xgboost = partial(_recipe, "xgboost.XGBRegressor")
_xgboost_classes = partial(_recipe, "xgboost.XGBClassifier")
_lightgbm = partial(_recipe, "lightgbm.LGBMRegressor")
_catboost = partial(_recipe, "catboost.CatBoostRegressor")
_forest_classes = partial(_recipe, "sklearn.ensemble.RandomForestClassifier")

RECIPES = {
    "boosted-6": _xgboost(datasets.flights, 100_000, n_estimators=500, max_depth=6),
    "boosted-10": _xgboost(datasets.loans, n_estimators=300, max_depth=10),
    "wide": _xgboost_classes(datasets.grants, n_estimators=300, max_depth=8),
    "leafwise": _lightgbm(datasets.flights, 100_000, n_estimators=500, num_leaves=127),
    "symmetric": _catboost(datasets.flights, 100_000, iterations=1000, depth=6),
    "forest": _recipe(
        "sklearn.ensemble.RandomForestRegressor", datasets.diamonds, 20_000, n_estimators=100
    ),
    "forest-classes": _forest_classes(datasets.digits, n_estimators=300),
    "binary": _xgboost_classes(datasets.late_flights, 30_000, n_estimators=200, max_depth=6),
    "histogram": _recipe(
        "sklearn.ensemble.HistGradientBoostingRegressor", datasets.diamonds, 10_000, max_iter=200
    ),
    "gradient": _recipe(
        "sklearn.ensemble.GradientBoostingRegressor", datasets.diamonds, 10_000, n_estimators=200
    ),
    "extra-trees": _recipe(
        "sklearn.ensemble.ExtraTreesRegressor", datasets.diamonds, 3_000, n_estimators=50
    ),
    "isolation": _recipe("sklearn.ensemble.IsolationForest", datasets.diamonds),
    "single-tree": _recipe("sklearn.tree.DecisionTreeRegressor", datasets.diamonds, 20_000),
    "toy": _recipe("sklearn.tree.DecisionTreeRegressor", datasets.diamonds, 2_000, max_depth=3),
    "catboost-categories": _catboost(
        datasets.flights_frame,
        20_000,
        iterations=300,
        cat_features=["carrier", "origin", "dest"],
        max_ctr_complexity=1,
    ),
    "catboost-classes": _recipe("catboost.CatBoostClassifier", datasets.digits, iterations=200),
    "stumps": _xgboost(datasets.flights, 30_000, n_estimators=1000, max_depth=1),
    "small-trees": _lightgbm(datasets.diamonds, 5_000, n_estimators=5000, num_leaves=6),
    "boosted-100-classes": _xgboost_classes(
        datasets.diamond_percentiles, 10_000, n_estimators=20, max_depth=4
    ),
    "forest-100-classes": _forest_classes(datasets.diamond_percentiles, 2_000, n_estimators=30),
    "category-splits": _lightgbm(datasets.flights_frame, 30_000, n_estimators=200, num_leaves=63),
    # shap, the one peer that a smoke run can count on, is wrong on deeper trees.
    "deep-sparse": _forest_classes(
        datasets.word_counts, n_estimators=20, max_depth=sized(None, smoke=20)
    ),
    "wide-sparse": _xgboost_classes(datasets.word_counts, n_estimators=200, max_depth=6),
    "tiny": _xgboost(datasets.diamonds, 2_000, n_estimators=10, max_depth=3),
    "houses": _xgboost(
        datasets.houses_frame, n_estimators=200, max_depth=6, enable_categorical=True
    ),
    **{
        f"noise-{n}": _xgboost(partial(datasets.noise, n), n_estimators=100, max_depth=6)
        for n in (20, 200)
    },
    "pipeline": Recipe("xgboost", _pipeline, datasets.flights_frame, 20_000),
}


def installed_version(package: str) -> str:
    """Empty if it is not installed. XGBoost is also distributed as `xgboost-cpu`."""
    found = (each for name in (package, f"{package}-cpu") for each in distributions(name=name))
    return next((each.version for each in found), "")


def ensure_trained(name: str) -> None:
    """A cached model is kept only if its settings, data and libraries are today's."""
    import joblib  # type: ignore[import-untyped]

    recipe = RECIPES[name]
    model, (rows, labels) = recipe.make_model(), recipe.make_data()
    training = slice(sized(recipe.n_training_rows, smoke=1_000))
    versions = [installed_version(package) for package in (recipe.library, "scikit-learn")]
    key = joblib.hash((model, rows, labels, training, versions))
    folder = CACHE / "models" / name
    if not (path := folder / f"{key}.pickle").exists():
        print(f"training {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        model.fit(rows[training], labels[training])
        write_atomically(path, pickle.dumps((model, rows[: sized(None, smoke=2_000)])))


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".partial")
    unfinished.write_bytes(content)
    unfinished.replace(path)


def load(name: str) -> Workload:
    """Call `ensure_trained` first, in this process or its parent."""
    (path,) = (CACHE / "models" / name).glob("*.pickle")
    return Workload(*pickle.loads(path.read_bytes()))
