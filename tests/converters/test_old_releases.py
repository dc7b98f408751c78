"""Files from old releases of LightGBM and CatBoost, and old releases that are installed."""

import json
import sys

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor

from support.checks import assert_close
from support.models.sklearn import numbers, total
from support.paths import FIXTURES
from vecshap import Explainer, ModelError, TreeEnsemble, TreeExplainer, UnsupportedModelError

# Only the later one writes "end of trees" and the parameters.
FORMAT_V2 = pytest.mark.parametrize("release", ["2.1.2", "2.2.3"])


@FORMAT_V2
@pytest.mark.parametrize("name", ["multiclass.txt", "xentropy.txt"])
@pytest.mark.parametrize("is_from_python", [True, False])
def test_lightgbm_format_v2(release, name, is_from_python, tmp_path):
    folder = FIXTURES / "lightgbm" / release
    expected, text = json.loads((folder / "expected.json").read_text()), (folder / name).read_text()
    (tmp_path / name).write_text(text if is_from_python else text.partition("\npandas_cat")[0])
    result = TreeExplainer(tmp_path / name, expected["rows"], "probability")(expected["rows"])
    assert_close(total(result), expected[name], 1)


@FORMAT_V2
def test_lightgbm_format_v2_cut_short(release, tmp_path):
    content = (FIXTURES / "lightgbm" / release / "xentropy.txt").read_bytes()
    read_at = []
    for end in range(len(content)):
        (tmp_path / "cut").write_bytes(content[:end])
        try:
            TreeEnsemble.from_model(tmp_path / "cut")
            read_at.append(content[end:].strip()[:10])
        except ModelError:
            pass
    # A cut between two closing sections leaves what LightGBM's own command would have written.
    assert set(read_at) <= {b"parameters", b"pandas_cat", b""}


def test_catboost_class_names_before_they_moved():
    path = FIXTURES / "catboost" / "classes-0.20.cbm"
    model, rows = catboost.CatBoostClassifier().load_model(path), numbers(20)[0][:, :2]
    for source in (path, model):
        result = TreeExplainer(source, rows, "predict_proba")(rows)
        assert result.output_names == list("czab")
        assert_close(total(result), model.predict_proba(rows), 1)


@pytest.mark.parametrize(
    ("package", "release", "model"),
    [
        ("sklearn", "1.3.2", DecisionTreeRegressor(max_depth=2)),
        ("xgboost", "1.3.3", xgboost.XGBRegressor(n_estimators=1, n_jobs=1)),
        ("lightgbm", "2.3.1", lightgbm.LGBMRegressor(n_estimators=1, n_jobs=1, verbose=-1)),
        ("catboost", "1.1", catboost.CatBoostRegressor(1, silent=True, allow_writing_files=False)),
    ],
)
def test_an_old_library_is_refused_by_name(package, release, model, monkeypatch):
    X, y = numbers()
    model.fit(X, y)
    monkeypatch.setattr(sys.modules[package], "__version__", release)
    with pytest.raises(UnsupportedModelError, match=f"{release} is installed.*upgrade"):
        TreeExplainer(model)
    np.testing.assert_allclose(total(Explainer(model, X[:3])(X[:3])), model.predict(X[:3]), 1e-6)
