"""Files as people save them. There are many, so these call the program's entry point directly."""

import gzip
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vecshap
from support.command_models import Case, assert_same, customers, lightgbm_case, read_result
from vecshap._cli import main


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return lightgbm_case(tmp_path_factory.mktemp("model"))


@pytest.fixture
def explain(tmp_path, monkeypatch, capsys):
    """Returns the result, or None after an error, and what was said."""
    monkeypatch.chdir(tmp_path)

    def run(model, content, *options, name="rows.csv", out="out.parquet"):
        if isinstance(content, pd.DataFrame):
            content.to_parquet(name := "rows.parquet")
        else:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["explain", model, name, "-o", out, *options])
        return None if status else read_result(Path(out)), capsys.readouterr().err

    return run


def saved(rows, **options):
    return rows.to_csv(**{"index": False, "lineterminator": "\n", **options})


def with_line(rows, at, line):
    lines = saved(rows).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def with_grouping(rows, mark):
    grouped = rows["net income"].map("{:,}".format).str.replace(",", mark)
    return rows.assign(**{"net income": grouped})


SAME = {
    "semicolons": (lambda r: saved(r, sep=";"), []),
    "tabs": (lambda r: saved(r, sep="\t"), []),
    "named tab": (lambda r: saved(r, sep="\t"), ["--delimiter", "\\t"]),
    "BOM and CRLF": (lambda r: "\ufeff" + saved(r, lineterminator="\r\n"), []),
    "all quoted": (lambda r: saved(r, quoting=1), []),
    "spaces": (lambda r: saved(r).replace(",", " , "), []),
    "padded title": (lambda r: "Report,,,,\n,,,,\n" + saved(r), []),
    "skipped title": (lambda r: "Report\n\n" + saved(r), ["--skip", "2"]),
    "skipped title, tabs": (lambda r: "Report, May\n" + saved(r, sep="\t"), ["--skip", "1"]),
    "empty lines": (lambda r: with_line(r, 3, "") + "\n", []),
    "empty rows beside ids": (lambda r: with_line(r.assign(id=1), 3, ",,,,,\n , ,, , ,"), []),
    "skipped empty rows": (lambda r: with_line(r, 3, ",,,,"), ["--empty-rows", "skip"]),
    "header case": (lambda r: saved(r.rename(columns=str.upper)), []),
    "loose accent": (lambda r: saved(r).replace("ü", "u\N{COMBINING DIAERESIS}"), []),
    "N/A": (lambda r: saved(r, na_rep="#N/A"), []),
    "own spelling": (lambda r: saved(r, na_rep="-999"), ["--na=-999"]),
    "own number, respelt": (
        lambda r: saved(r.fillna({"ratio": -999}), float_format="%.2f"),
        ["--na=-999"],
    ),
    "own number in Parquet": (lambda r: r.fillna({"ratio": -999}), ["--na=-999"]),
    "labels as floats": (lambda r: saved(r.astype({"plan": float})), []),
    "capital truth": (lambda r: saved(r).replace("True", "TRUE"), []),
    "decimal commas": (lambda r: saved(r, sep=";", decimal=","), ["--decimal", ","]),
    "thousands": (lambda r: saved(with_grouping(r, ",")), ["--decimal", "."]),
    "German": (lambda r: saved(with_grouping(r, "."), sep=";", decimal=","), ["--decimal", ","]),
    "UTF-16": (lambda r: saved(r).encode("utf-16"), ["--encoding", "utf-16"]),
    "Latin-1": (lambda r: saved(r).encode("latin-1"), ["--encoding", "latin-1"]),
    "hash in a cell": (lambda r: saved(r.assign(n="#1")[["n", *r]]), []),
    "late quotes": (lambda r: saved(r.assign(n=["a"] * 19 + ['b,"c'])), []),
}


@pytest.mark.parametrize(("save", "options"), SAME.values(), ids=SAME)
def test_gives_the_clean_result(case, explain, save, options):
    written, said = explain(case.path, save(case.rows), *options)
    assert written is not None, said
    assert_same(written, case.expected())


REFUSED = {
    "title": (lambda r: "Report\n" + saved(r), "line 2 has more fields .*--skip 1"),
    "title over tabs": (lambda r: "Report\n" + saved(r, sep="\t"), "title, pass --skip"),
    "title with commas": (lambda r: "a, b, c\n\n" + saved(r, sep=";"), "title, pass --skip"),
    "sorted with its header": (
        lambda r: "".join(sorted(saved(r).splitlines(keepends=True))),
        "above its header.* looks like data",
    ),
    "empty or all missing": (lambda r: with_line(r, 3, ",,,,"), "row 3 is empty.*--empty-rows"),
    "short line": (lambda r: with_line(r, 5, "1,2"), "line 6 has fewer fields"),
    "long line": (lambda r: with_line(r, 21, "1,2,NA,1,True,6"), "line 22 has more fields"),
    "open quote": (lambda r: with_line(r, 5, '"1,2,NA,1,True'), "quote"),
    "decimal commas": (lambda r: saved(r, sep=";", decimal=","), "'ratio' holds .*--decimal ,"),
    "thousands": (lambda r: saved(with_grouping(r, ",")), r"'\d,\d{3}' in row 1.*--decimal"),
    "points": (
        lambda r: saved(with_grouping(r, ".").assign(ratio=1), sep=";"),
        "decimals or thousands",
    ),
    "percent": (lambda r: with_line(r, 2, "1,5%,NA,1,True"), "'5%' in row 2.*--na="),
    "label's case": (lambda r: saved(r).replace("North", "NORTH"), "knows as 'North'"),
    "padded label": (lambda r: saved(r).replace("North", "North\0"), "knows as 'North'"),
    "lost zeros": (lambda r: saved(r).replace(",007,", ",7,"), "knows as '007'"),
    "text for a number": (lambda r: saved(r.assign(plan="gold")), "categories for it are 1, 2, 30"),
    "absent column": (lambda r: saved(r.drop(columns="plan")), "lack column 'plan'"),
    "repeated column": (lambda r: saved(r[[*r, "ratio"]]), "'ratio' more than once"),
    "no header": (lambda r: saved(r, header=False), "looks like data"),
    "Latin-1": (lambda r: saved(r).encode("latin-1"), "is not utf-8.*--encoding"),
    "nothing": (lambda r: "", "it is empty"),
}


@pytest.mark.parametrize(("save", "cause"), REFUSED.values(), ids=REFUSED)
def test_names_the_cause(case, explain, save, cause):
    written, said = explain(case.path, save(case.rows))
    assert written is None
    assert re.fullmatch(f"vecshap: error: rows.csv: .*{cause}.*\n", said)
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("last", ["1,2\n", '"1,2,NA,1,True\n1,2,NA,1,True\n'])
def test_a_broken_line_is_found_past_the_sniffed_ones(case, explain, last):
    written, said = explain(case.path, saved(case.rows) + "1,2,NA,1,True\n" * 30_000 + last)
    assert written is None
    assert "line 30022" in said


def test_a_point_in_the_wrong_place_is_not_dropped(case, explain):
    written, said = explain(case.path, saved(case.rows, sep=";"), "--decimal", ",")
    assert written is None
    assert "no number with the decimal mark ','" in said


def test_three_decimals_need_no_option_between_commas(case, explain):
    rows = case.rows.assign(ratio=1.234)
    assert_same(explain(case.path, saved(rows))[0], case.expected(rows))


def test_compressed_rows_and_no_rows(case, explain):
    packed = gzip.compress(saved(case.rows).encode())
    assert_same(explain(case.path, packed, name="rows.csv.gz")[0], case.expected())
    for nothing in (saved(case.rows[:0]), case.rows[:0]):
        assert_same(explain(case.path, nothing)[0], case.expected()[:0])
        assert explain(case.path, nothing, "--top", "1")[0].shape == (0, 4)


def test_an_unknown_label_is_told(case, explain):
    written, said = explain(case.path, saved(case.rows.assign(region="Mars")))
    assert_same(written, case.expected(case.rows.assign(region="Mars")))
    assert "column 'region' holds 'Mars'" in said


def test_parquet_integers_are_labels_and_not_codes(case, explain):
    assert_same(explain(case.path, case.rows.astype({"plan": int}))[0], case.expected())


def test_lightgbm_may_need_its_category_columns_named(tmp_path, explain):
    rows, _ = customers()
    ordered = lightgbm_case(tmp_path, rows.assign(plan=rows["plan"].cat.as_ordered()))
    assert "--categories" in explain(ordered.path, saved(ordered.rows))[1]
    written, _ = explain(ordered.path, saved(ordered.rows), "--categories", "plan,region")
    assert_same(written, ordered.expected())


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    xgboost = pytest.importorskip("xgboost")
    rows = np.random.default_rng(0).integers(-2, 3, size=(90, 3)).astype(float)
    model = xgboost.XGBClassifier(n_estimators=3, missing=-2, n_jobs=1)
    path = str(tmp_path_factory.mktemp("unnamed") / "model.ubj")
    model.fit(rows, rows.argmax(axis=1)).save_model(path)
    return Case(path, model, pd.DataFrame(rows[:10]))


def test_a_model_without_names_reads_by_position(unnamed, explain):
    path, rows, expected = unnamed.path, unnamed.rows, unnamed.expected()
    assert list(expected)[:2] == ["shap_0_0", "shap_0_1"]
    assert_same(explain(path, saved(rows), "--missing", "-2")[0], expected)
    assert_same(
        explain(path, saved(rows, header=False), "--missing=-2", "--no-header")[0], expected
    )
    assert "--no-header" in explain(path, saved(rows, header=False))[1]
    with_id = saved(rows, index=True, index_label="id")
    assert "--keep" in explain(path, with_id)[1]
    assert_same(explain(path, with_id, "--missing=-2", "--keep=id")[0].iloc[:, 1:], expected)


def test_a_model_without_names_passes_over_a_padded_title(unnamed, explain):
    written, _ = explain(unnamed.path, "Report,,\n" + saved(unnamed.rows), "--missing=-2")
    assert_same(written, unnamed.expected())


def test_a_row_of_missing_values_can_be_explained(unnamed, explain):
    rows = unnamed.rows.reindex([0, -1, 1])
    written, _ = explain(unnamed.path, saved(rows), "--missing=-2", "--empty-rows=explain")
    assert_same(written, unnamed.expected(rows))


def test_a_model_without_names_matches_its_background_to_the_rows(unnamed, explain):
    rows = unnamed.rows.set_axis(list("abc"), axis=1)
    rows[list("cab")].to_csv("background.csv", index=False)
    written, _ = explain(unnamed.path, saved(rows), "--missing=-2", "--background=background.csv")
    assert_same(written, vecshap.TreeExplainer(unnamed.model, rows)(rows).to_frame())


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


def test_several_outputs_suffix_the_reasons_and_give_probabilities(unnamed, explain):
    path, content = unnamed.path, saved(unnamed.rows)
    written, _ = explain(path, content, "--top", "1", "--direction", "both")
    assert list(written)[:4] == ["reason_1_0", "reason_1_value_0", "reason_1_shap_0", "reason_1_1"]
    options = "--missing=-2", "--background=rows.csv", "--model-output=probability", "--class=2"
    expected = unnamed.model.predict_proba(unnamed.rows.to_numpy())[:, 2]
    np.testing.assert_allclose(explain(path, content, *options)[0].sum(axis=1), expected, atol=1e-6)
    assert "the model has '0', '1', '2'" in explain(path, content, "--class", "yes")[1]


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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json", "rows.csv", "-o", "o.csv"], "cannot read the model file"),
        (["MODEL", "absent.csv", "-o", "o.csv"], "absent.csv: there is no such file"),
        (["MODEL", "text.xlsx", "-o", "o.csv"], "suffix"),
        (["MODEL", "text.parquet", "-o", "o.csv"], "text.parquet: .*not a parquet file"),
        (["MODEL", "rows.csv", "-o", "o.json"], "must end in .csv or .parquet"),
        (["MODEL", "rows.csv", "-o", "absent/o.csv"], "No such file.*absent/o.csv"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--keep", "key"], "--keep names 'key'"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--keep", "base_value"], "name 'base_value'"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--class", "1"], "no classes"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--model-output=response"], "--background"),
    ],
)
def test_bad_arguments_are_one_line(case, explain, capsys, arguments, cause):
    for name in ("rows.csv", "text.xlsx", "text.parquet"):
        Path(name).write_text(saved(case.rows.assign(base_value=0)), "utf-8")
    assert main(["explain", *(case.path if each == "MODEL" else each for each in arguments)]) == 1
    assert re.fullmatch(f"vecshap: error: .*{cause}.*\n", capsys.readouterr().err)


def test_an_absent_library_gives_the_install_command(case, explain, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert 'pip install ".[cli]"' in explain(case.path, saved(case.rows))[1]
