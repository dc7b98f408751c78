"""What holds for the models and files of every library."""

import zlib

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import GradientBoostingClassifier
from xgboost import XGBClassifier, XGBRegressor

import vecshap
from support.models.sklearn import assert_predicts, numbers

XGBOOST = {"n_estimators": 2, "n_jobs": 1}
LIGHTGBM = {**XGBOOST, "verbose": -1}
CATBOOST = {"iterations": 2, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


@pytest.mark.parametrize(
    ("wrapper", "options"),
    [(XGBRegressor, XGBOOST), (LGBMRegressor, LIGHTGBM), (CatBoostRegressor, CATBOOST)],
)
def test_a_subclass_is_refused_only_if_it_has_its_own_prediction(wrapper, options):
    class Plain(wrapper):
        pass

    class Unlogged(wrapper):
        def predict(self, X):
            return np.expm1(super().predict(X))

    X, y = numbers()
    plain = Plain(**options).fit(X, y)
    assert_predicts(plain, X, plain.predict(X), 1e-6)
    with pytest.raises(vecshap.UnsupportedModelError, match="Unlogged overrides predict"):
        vecshap.TreeExplainer(Unlogged(**options).fit(X, y))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x1,x2\n1,2\n", "not a model file"),
        (b"tree_height,girth\n1,2\n", "not a model file"),
        *((zlib.compress(b"model", level), "compressed") for level in (1, 3, 6, 9)),
    ],
)
def test_a_file_is_not_told_by_its_first_letters_alone(tmp_path, content, cause):
    (tmp_path / "rows").write_bytes(content)
    with pytest.raises(vecshap.ModelError, match=cause):
        vecshap.TreeExplainer(tmp_path / "rows")


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(**XGBOOST),
        LGBMClassifier(**LIGHTGBM),
        CatBoostClassifier(**CATBOOST),
        GradientBoostingClassifier(n_estimators=2),
    ],
    ids=["xgboost", "lightgbm", "catboost", "sklearn"],
)
def test_class_margins_are_labelled_alike(model):
    X, y = numbers()
    explanation = vecshap.TreeExplainer(model.fit(X, np.digitize(y, [-1, 1])))(X[:2])
    assert (explanation.units, explanation.output_names) == ("logit", [0, 1, 2])
