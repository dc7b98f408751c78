"""Runs the Python blocks of a page."""

import re

import numpy as np
import pandas as pd
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import vecshap
from support.paths import ROOT


def run_examples(page, names):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    exec("\n".join(blocks), names)


def assumed_names():
    """What the reference pages take their reader to have already."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 60), "income": rng.normal(size=60)})
    y = np.where(X["age"] / 40 + X["income"] > 1, "yes", "no")
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    values = vecshap.TreeExplainer(model).shap_values(X)
    names = {
        "model": model,
        "X": X,
        "y": y,
        "X_train": X,
        "X_test": X,
        "values": values,
        "coef": [1, 2],
        "intercept": 0,
    }
    return names | {"vecshap": vecshap, "shap": shap, "LogisticRegression": LogisticRegression}
