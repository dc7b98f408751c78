"""Small CatBoost models, and rows that test their splits."""

import catboost
import numpy as np
import pandas as pd

from support import checks

CATEGORICAL = ["city", "flag", "shop"]


def frame(n_rows, seed, *, unseen=False):
    """`flag` is split one-hot, and `city` and `shop` by CTRs."""
    rng = np.random.default_rng(seed)
    cities = ["Oslo", "Rome", "Lyon", "Köln", "東京", "", *["Bern", "Graz"] * unseen]
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "city": rng.choice(cities, n_rows),
            "size": rng.normal(size=n_rows),
            "flag": rng.integers(0, 2 + unseen, n_rows),
            "shop": rng.integers(-5, 35 + 8 * unseen, n_rows),
        }
    )


TRAIN = frame(600, 0)
TARGET = (
    TRAIN["age"].fillna(2) * TRAIN["city"].isin(["Oslo", "東京"])
    + (TRAIN["shop"] % 3) * (TRAIN["flag"] + (TRAIN["city"] == "Rome"))
    + TRAIN["size"]
).to_numpy()
CLASSES = np.digitize(TARGET, [0.5, 2])
ROWS = frame(12, 1, unseen=True)
MANY_ROWS = frame(1500, 2, unseen=True)


def fit(target=TARGET, *, kind=catboost.CatBoostRegressor, rows=TRAIN, fitting=None, **options):
    defaults = {"iterations": 12, "depth": 4, "learning_rate": 0.3, "max_ctr_complexity": 1}
    if isinstance(rows, pd.DataFrame):
        defaults["cat_features"] = [name for name in CATEGORICAL if name in rows]
    model = kind(**defaults | options, allow_writing_files=False, thread_count=1, silent=True)
    return model.fit(rows, target, **(fitting or {}))


def fit_classifier(target=CLASSES, **options):
    return fit(target, kind=catboost.CatBoostClassifier, **options)


def fit_combinations(target=TARGET, **options):
    return fit(target, **{"iterations": 80, "depth": 5, "max_ctr_complexity": 4} | options)


def raw(model, rows):
    return catboost.CatBoost.predict(model, rows, "RawFormulaVal", thread_count=1)


def own_shap_values(model, rows):
    """CatBoost's values and base value, with the output axis last."""
    pool = catboost.Pool(rows, cat_features=model.get_cat_feature_indices(), thread_count=1)
    values = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    values = np.moveaxis(values, -1, 1)
    return values[:, :-1], values[0, -1]


def rows_at_borders(model):
    """Rows with each numeric feature at and beside its borders, in float32 and in float64."""
    rows = MANY_ROWS.copy()
    rng = np.random.default_rng(3)
    for position, borders in model.get_borders().items():
        narrow = np.array(borders, dtype=np.float32)
        with np.errstate(over="ignore"):
            beside = [
                np.nextafter(exact, exact.dtype.type(way))
                for exact in (narrow, narrow.astype(np.float64))
                for way in (-np.inf, np.inf)
            ]
        values = np.concatenate([narrow, *beside, [np.nan, np.inf, -np.inf, 1e300, -1e300, -0.0]])
        rows[rows.columns[position]] = rng.permutation(np.resize(values, len(rows)))
    return rows


def assert_close(actual, expected):
    checks.assert_close(actual, expected, np.abs(expected).max())
