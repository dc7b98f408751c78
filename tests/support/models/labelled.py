"""A small model of each library, trained on a table with any kind of category labels."""

import json

import numpy as np
import pandas as pd
import xgboost
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

N_ROWS = 160
LABELS = {
    "text": ["north", "east", "south", "west"],
    "numerals": ["01", "02", "03", "10"],
    "from zero": [0, 1, 2, 3],
    "from one": [1, 2, 3, 4],
    "years": [2020, 2021, 2022, 2023],
    "fractions": [0.5, 1.5, 2.0, 7.25],
    "booleans": [False, True],
}
SMALL = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1}


def training_rows(labels, has_text, has_missing):
    """`a` has the labels under test, and `b` is text or a number. Each category has an effect."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "x": random.normal(size=N_ROWS).round(3),
            "a": pd.Categorical(random.choice(np.array(labels), N_ROWS)),
            "count": random.integers(0, 5, N_ROWS),
            "b": pd.Categorical(random.choice(["u", "v"], N_ROWS)),
        }
    )
    target = rows["x"] + rows["count"] / 2 + rows["b"].cat.codes * 2
    target += np.array([3, -2, 0.5, 5])[rows["a"].cat.codes]
    if not has_text:
        rows["b"] = rows["b"].cat.codes * 0.5
    rows.loc[0::7, "x"] = np.nan
    if has_missing:
        rows.loc[1::9, "a"] = np.nan
        rows.loc[0::4, "b"] = np.nan
    return rows, target


def category_columns(rows):
    return list(rows.select_dtypes("category"))


def fit_xgboost(rows, target):
    return xgboost.XGBRegressor(enable_categorical=True, **SMALL).fit(rows, target)


def fit_xgboost_without_labels(rows, target):
    """As releases before 3.1, and R, store it."""
    model = fit_xgboost(rows, target)
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["cats"] = {
        "enc": [],
        "feature_segments": [],
        "sorted_idx": [],
    }
    model.load_model(bytearray(json.dumps(document).encode()))
    return model


def fit_lightgbm(rows, target):
    options = {"min_data_per_group": 5, "min_child_samples": 5, "verbose": -1}
    return LGBMRegressor(**SMALL, **options).fit(rows, target)


def fit_catboost(rows, target):
    model = CatBoostRegressor(
        8, depth=4, max_ctr_complexity=1, thread_count=1, verbose=0, allow_writing_files=False
    )
    return model.fit(rows, target, cat_features=category_columns(rows))


def fit_pipeline(rows, target):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, category_columns(rows)), remainder="passthrough")
    return make_pipeline(steps, RandomForestRegressor(**SMALL, random_state=0)).fit(rows, target)


def fit_committee(rows, target):
    members = [(fit.__name__, fit(rows, target)) for fit in (fit_xgboost, fit_lightgbm)]
    return VotingRegressor(members).fit(rows, target)


FITS = {
    "xgboost": fit_xgboost,
    "xgboost without labels": fit_xgboost_without_labels,
    "lightgbm": fit_lightgbm,
    "lightgbm, ordered": fit_lightgbm,
    "catboost": fit_catboost,
    "histogram": lambda *data: HistGradientBoostingRegressor(max_iter=8).fit(*data),
    "pipeline": fit_pipeline,
    "committee": fit_committee,
}
