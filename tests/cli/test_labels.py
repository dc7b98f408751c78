"""Category labels in files, against the same rows as a pandas frame."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import vecshap
from support.models.command import assert_same, customers, lightgbm_case, saved
from vecshap._explanation import arrow_columns

LIBRARIES = ["xgboost", "lightgbm", "catboost", "sklearn"]


def typed_by_hand(labels):
    """A CSV file with these labels in turn."""
    lines = (f"{i % 7},{labels[i % len(labels)]}\n" for i in range(120))
    return "x,kind\n" + "".join(lines)


def trained(library, rows, **options):
    """Saves a model of `kind` as "model", and returns pandas' result for the rows."""
    module = pytest.importorskip(library)
    codes = pd.factorize(rows["kind"])[0]
    target = rows["x"] / 10 + 5 * (codes == 1) + codes
    if library == "catboost":
        model = module.CatBoostRegressor(
            iterations=10, max_ctr_complexity=1, verbose=False, allow_writing_files=False, **options
        )
        model.fit(rows, target, cat_features=["kind"]).save_model("model")
    else:
        rows = rows.astype({"kind": "category"})
        model = {
            "xgboost": lambda: module.XGBRegressor(
                n_estimators=3, enable_categorical=True, n_jobs=1
            ),
            "lightgbm": lambda: module.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
            "sklearn": lambda: HistGradientBoostingRegressor(max_iter=3),
        }[library]()
        vecshap.TreeEnsemble.from_model(model.fit(rows, target)).save("model")
    expected = vecshap.TreeExplainer(model)(rows).to_frame()
    assert expected["shap_kind"].nunique() > 1
    return expected


@pytest.mark.parametrize(
    ("library", "labels"),
    [
        *((library, ["01", "02", "03"]) for library in LIBRARIES),
        ("catboost", ["True", "False"]),
        ("catboost", ["FALSE", "TRUE"]),
        ("catboost", ["01", "02"]),
        ("catboost", [" a", " b", " c"]),
        ("lightgbm", ["True", "False"]),
        ("lightgbm", ["0.5", "1.50", "2"]),
    ],
)
def test_a_csv_gives_the_result_of_pandas(explain, library, labels):
    content = typed_by_hand(labels)
    expected = trained(library, pd.read_csv(io.StringIO(content)))
    written, said = explain("model", content)
    assert said == ""
    assert_same(written, expected)


@pytest.mark.parametrize("library", ["lightgbm", "catboost", "sklearn"])
def test_named_words_are_boolean_labels(explain, library):
    expected = trained(library, pd.read_csv(io.StringIO(typed_by_hand([True, False]))))
    content = typed_by_hand(["VRAI", "FAUX"])
    assert "--true and --false" in explain("model", content)[1]
    assert_same(explain("model", content, "--true=VRAI", "--false=FAUX")[0], expected)


@pytest.mark.parametrize("labels", [["a", "", "b"], ["a", "b", "c"]])
def test_a_null_is_catboost_s_empty_label(explain, labels):
    trained("catboost", pd.read_csv(io.StringIO(typed_by_hand(labels))).fillna(""))
    rows = pd.DataFrame({"x": 1, "kind": ["a", None, "b", "NA"]})
    expected = vecshap.TreeExplainer("model")(rows.fillna("")).to_frame()
    options = [] if "" in labels else ["--new-labels", "kind"]
    for content in rows, rows.to_json(orient="records", lines=True):
        if options:
            assert "--new-labels kind" in explain("model", content, name="rows.jsonl")[1]
        assert_same(explain("model", content, *options, name="rows.jsonl")[0], expected)


def test_reasons_show_catboost_s_booleans_as_booleans(explain):
    content = typed_by_hand(["True", "False"])
    trained("catboost", pd.read_csv(io.StringIO(content)))
    written, _ = explain("model", content, "--top=1", "--direction=both")
    assert written["reason_1_value"].tolist() == ["True", "False"] * 60


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_empty_cell_is_the_empty_label_where_the_model_knows_it(explain, library):
    content = typed_by_hand(["a", "", "b", "NA"])
    rows = pd.read_csv(io.StringIO(content)).fillna("")
    expected = trained(library, rows)
    assert_same(explain("model", content)[0], expected)
    assert_same(explain("model", rows)[0], expected)
    pytest.importorskip("openpyxl")
    rows.to_excel("rows.xlsx", index=False)
    assert_same(explain("model", None, name="rows.xlsx")[0], expected)


def test_a_null_stays_missing_where_the_format_also_has_empty_text(explain):
    rows = pd.read_csv(io.StringIO(typed_by_hand(["a", "", "b"])))
    with_label = trained("lightgbm", rows.fillna(""))
    expected = vecshap.TreeExplainer("model")(rows.astype({"kind": "category"})).to_frame()
    assert not np.allclose(expected, with_label)
    assert_same(explain("model", rows)[0], expected)
    lines = rows.to_json(orient="records", lines=True)
    assert_same(explain("model", lines, name="rows.jsonl")[0], expected)


@pytest.mark.parametrize("library", ["lightgbm", "catboost", "sklearn"])
def test_a_column_without_a_known_label_is_refused(explain, monkeypatch, library):
    monkeypatch.setattr(arrow_columns, "_MAX_BATCH_ROWS", 50)
    trained(library, pd.read_csv(io.StringIO(typed_by_hand(["yes", "no", "maybe"]))))
    content = typed_by_hand(["ja", "nein"])
    written, said = explain("model", content)
    assert written is None
    assert re.search("'kind' holds labels such as 'ja', 'nein'.*--new-labels kind", said)
    assert sorted(path.name for path in Path().iterdir()) == ["model", "rows.csv"]
    ensemble = vecshap.TreeEnsemble.from_model("model", new_labels=True)
    expected = vecshap.TreeExplainer(ensemble)(pd.read_csv("rows.csv")).to_frame()
    assert_same(explain("model", content, "--new-labels", "kind")[0], expected)
    assert len(explain("model", content + "1,no\n")[0]) == 121


def test_catboost_may_know_only_one_of_two_labels(explain):
    rows = pd.read_csv(io.StringIO(typed_by_hand(["yes", "no"])))
    expected = trained("catboost", rows)
    assert len(vecshap.TreeEnsemble.from_model("model")._schema.categories[1].values) == 1
    for row in (0, 1):
        assert_same(explain("model", saved(rows.iloc[[row]]))[0], expected.iloc[[row]])
    assert "none is known" in explain("model", typed_by_hand(["ja", "nein"]))[1]


@pytest.mark.parametrize(
    ("cell", "cause"), [("NORTH", "knows as 'North'"), ("", "allows no missing category")]
)
def test_catboost_s_doubtful_labels_are_refused_until_they_are_called_new(explain, cell, cause):
    trained("catboost", pd.read_csv(io.StringIO(typed_by_hand(["North", "South", "East"]))))
    content = typed_by_hand(["South", cell])
    assert re.search(f"in row 2.*{cause}.*--new-labels kind", explain("model", content)[1])
    expected = vecshap.TreeExplainer("model")(pd.read_csv("rows.csv").fillna("")).to_frame()
    assert_same(explain("model", content, "--new-labels", "kind")[0], expected)


def test_an_unknown_label_is_told(case, explain):
    rows = case.rows.assign(region=["North"] + ["Mars"] * 19)
    written, said = explain(case.path, saved(rows))
    assert_same(written, case.expected(rows))
    assert "column 'region' holds 'Mars'" in said


def test_parquet_integers_are_labels_and_not_codes(case, explain):
    assert_same(explain(case.path, case.rows.astype({"plan": int}))[0], case.expected())


def test_codes_in_place_of_stored_labels(case, explain):
    codes = case.rows.assign(**{name: case.rows[name].cat.codes for name in ("region", "plan")})
    assert_same(explain(case.path, saved(codes), "--codes")[0], case.expected())
    assert_same(explain(case.path, codes, "--codes")[0], case.expected())


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_codes_are_not_taken_for_new_labels(explain, library):
    expected = trained(library, pd.read_csv(io.StringIO(typed_by_hand(["a", "b", "c"]))))
    assert "pass --codes" in explain("model", typed_by_hand([0, 1, 2]))[1]
    assert_same(explain("model", typed_by_hand([0, 1, 2]), "--codes")[0], expected)


def test_lightgbm_may_need_its_category_columns_named(tmp_path, explain):
    rows, _ = customers()
    ordered = lightgbm_case(tmp_path, rows.assign(plan=rows["plan"].cat.as_ordered()))
    assert "--categories" in explain(ordered.path, saved(ordered.rows))[1]
    written, _ = explain(ordered.path, saved(ordered.rows), "--categories", "plan,region")
    assert_same(written, ordered.expected())


def test_numbers_are_taken_for_codes_only_on_request(explain):
    xgboost = pytest.importorskip("xgboost")
    rows, target = customers()
    codes = pd.DataFrame({"plan": rows["plan"].cat.codes, "ratio": rows["ratio"]})
    matrix = xgboost.DMatrix(
        codes.to_numpy(), target, feature_names=list(codes), feature_types=["c", "q"]
    )
    model = xgboost.train({"nthread": 1}, matrix, 3)
    model.save_model("m.json")
    written, said = explain("m.json", saved(rows))
    assert written is None
    assert re.search("no category labels for 'plan'.*--codes", said)
    expected = vecshap.TreeExplainer(model)(codes).to_frame()
    assert_same(explain("m.json", saved(codes), "--codes")[0], expected)


def test_xgboost_and_catboost_categories(tmp_path, explain):
    xgboost, catboost = pytest.importorskip("xgboost"), pytest.importorskip("catboost")
    rows, target = customers()
    rows = rows.assign(region=rows["region"].fillna("NA").cat.rename_categories({"Zürich": "Z"}))
    cat = catboost.CatBoostRegressor(
        iterations=10, max_ctr_complexity=1, verbose=False, allow_writing_files=False
    )
    cat.fit(rows, target, cat_features=["region", "plan"]).save_model(tmp_path / "m.cbm")
    xgb = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1)
    xgb.fit(rows, target).save_model(tmp_path / "m.json")
    for path, model in {"m.cbm": cat, "m.json": xgb}.items():
        expected = vecshap.TreeExplainer(model)(rows).to_frame()
        for content in (saved(rows), saved(rows.astype({"plan": float})), rows):
            assert_same(explain(path, content)[0], expected)
    assert "'Mars' in row 1" in explain("m.json", saved(rows.assign(region="Mars")))[1]
