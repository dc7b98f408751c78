"""Errors from below the command advise in its syntax, and the advice works."""

import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import vecshap
from support.models.command import assert_same, customers, saved
from vecshap._cli import main
from vecshap._support import allocation


def advised(said):
    """Each option with its value that an error names. It must name nothing of Python's."""
    assert not re.search(r'`|="|vecshap\.[A-Za-z]|TreeEnsemble|iter_explain', said)
    return [shlex.split(each) for each in re.findall(r"--[a-z-]+ \w+", said)]


@pytest.fixture
def numbers():
    rows, target = customers()
    return rows[["net income", "ratio"]], target


def test_catboost_s_combinations(explain):
    catboost = pytest.importorskip("catboost")
    rows, target = customers()
    rows = rows.assign(region=rows["region"].fillna("NA"))
    target = target + 9 * ((rows["region"].cat.codes + rows["plan"].cat.codes) % 2)
    model = catboost.CatBoostRegressor(
        iterations=10, max_ctr_complexity=2, verbose=False, allow_writing_files=False
    )
    model.fit(rows, target, cat_features=["region", "plan"]).save_model("m.cbm")
    [option] = advised(explain("m.cbm", saved(rows))[1])
    expected = vecshap.TreeExplainer(model, combinations="share")(rows).to_frame()
    assert_same(explain("m.cbm", saved(rows), *option)[0], expected)
    assert main(["info", "m.cbm", *option]) == 0
    with pytest.raises(vecshap.ModelError, match='combinations="share"'):
        vecshap.TreeExplainer("m.cbm")


def test_the_rounds_of_an_early_stopped_file(explain, numbers):
    xgboost = pytest.importorskip("xgboost")
    rows, target = numbers
    model = xgboost.train({"nthread": 1}, xgboost.DMatrix(rows, target), 6)
    model.set_attr(best_iteration="2")
    model.save_model("m.json")
    best, every = advised(explain("m.json", saved(rows))[1])
    for option, n_rounds in (best, 3), (every, 6), (["--rounds", "2"], 2):
        expected = vecshap.TreeExplainer(model, tree_limit=n_rounds)(rows).to_frame()
        assert_same(explain("m.json", saved(rows), *option)[0], expected)
        assert main(["info", "m.json", *option]) == 0


@pytest.mark.parametrize(
    "options", [["--rounds", "best"], ["--background=rows.csv", "--model-output", "probability"]]
)
def test_another_value_for_an_option(case, explain, options):
    _, *others = advised(explain(case.path, saved(case.rows), *options)[1])
    assert others
    for other in others:
        assert len(explain(case.path, saved(case.rows), *options, *other)[0]) == len(case.rows)


@pytest.mark.parametrize("option", [["--missing", "0"], ["--rounds", "99"]])
def test_an_option_that_does_not_apply_is_named(case, explain, option):
    vecshap.TreeEnsemble.from_model(case.path).save("saved")
    for path in (case.path, "saved"):
        assert advised(explain(path, saved(case.rows), *option)[1])[0][0] == option[0]


def test_dense_zeros_for_a_model_of_sparse_rows(explain):
    xgboost, sparse = pytest.importorskip("xgboost"), pytest.importorskip("scipy.sparse")
    dummies = np.eye(3)[np.arange(60) % 3]
    matrix = xgboost.DMatrix(sparse.csr_matrix(dummies), dummies @ [1, 5, 9])
    model = xgboost.train({"nthread": 1}, matrix, 3)
    model.save_model("m.json")
    content = saved(pd.DataFrame(dummies))
    options = advised(explain("m.json", content)[1])
    for option, rows in zip(options, [sparse.csr_matrix(dummies), dummies], strict=True):
        expected = model.predict(xgboost.DMatrix(rows))
        np.testing.assert_allclose(
            explain("m.json", content, *option)[0].sum(axis=1), expected, 1e-6
        )


def test_a_pickle(case, explain):
    Path("m.pkl").write_bytes(pickle.dumps(case.model))
    call = re.search(r"vecshap\.\S+\(path\)", explain("m.pkl", saved(case.rows))[1])[0]
    eval(call, {"vecshap": vecshap, "model": case.model, "path": "saved"})
    assert_same(explain("saved", saved(case.rows))[0], case.expected())


def test_a_report_that_is_short_of_memory(case, capsys, monkeypatch):
    monkeypatch.setattr(allocation, "_SURELY_FITS", 0)
    monkeypatch.setattr(allocation, "available_memory", lambda: 500)
    Path("rows.csv").write_text(saved(case.rows), "utf-8")
    command = ["report", case.path, "rows.csv", "-o", "report.html"]
    assert main(command) == 1
    assert capsys.readouterr().err.endswith(". Lower --max-rows.\n")
    assert main([*command, "--max-rows", "5"]) == 0


@pytest.mark.parametrize(
    ("options", "ways"),
    [
        ([], "Choose one output with --class"),
        (
            ["--background=rows.csv"],
            "Choose one output with --class, or give a smaller --background",
        ),
        (["--class=1"], "Run it where more memory is free"),
    ],
)
def test_a_lack_of_memory_names_only_what_would_help(explain, numbers, monkeypatch, options, ways):
    def failing(*_, **__):
        raise MemoryError

    rows = numbers[0]
    forest = RandomForestClassifier(1, max_depth=2, random_state=0).fit(rows, rows.index % 3)
    vecshap.TreeEnsemble.from_model(forest).save("m")
    for place in "_cli.explain.result_columns", "_explainers.tree.solver.TreeSolver.solve":
        monkeypatch.setattr(f"vecshap.{place}", failing)
        assert explain("m", saved(rows), *options)[1].endswith(f"memory for this job. {ways}.\n")


def test_a_model_without_covers(explain):
    nodes = {"left": [1, -1, -1], "right": [2, -1, -1], "column": [0] * 3, "value": [0, 1, 0]}
    vecshap.TreeEnsemble.from_arrays(
        n_columns=2,
        base_value=[0.0],
        tree_offsets=[0, 3],
        threshold=[0.5, 0, 0],
        cover=None,
        **nodes,
    ).save("m")
    content = "a,b\n0,0\n1,0\n"
    assert "pass --background" in explain("m", content)[1]
    assert explain("m", content, "--background=rows.csv")[0]["shap_a"].tolist() == [0.5, -0.5]


@pytest.mark.parametrize("classes", [["bad", "good"], [1, 2]])
def test_either_class_of_a_binary_booster(explain, numbers, capsys, classes):
    rows, target = numbers
    model = HistGradientBoostingClassifier(max_iter=3).fit(rows, np.take(classes, target > 5))
    vecshap.TreeEnsemble.from_model(model).save("m")
    assert main(["info", "m"]) == 0
    assert f"1, for class {classes[1]!r} against {classes[0]!r}" in capsys.readouterr().out
    linked = "--background=rows.csv", "--model-output=probability"
    for at, label in enumerate(classes):
        margins = explain("m", saved(rows), f"--class={label}")[0].sum(axis=1)
        np.testing.assert_allclose(margins, (2 * at - 1) * model.decision_function(rows))
        shares = explain("m", saved(rows), f"--class={label}", *linked)[0].sum(axis=1)
        np.testing.assert_allclose(shares, model.predict_proba(rows)[:, at])
    assert f"has '{classes[0]}', '{classes[1]}'" in explain("m", saved(rows), "--class=0")[1]


def test_a_report_of_too_many_classes_or_rows(numbers, capsys):
    rows = numbers[0].head(200)
    forest = RandomForestClassifier(1, max_depth=2, random_state=0).fit(rows, np.arange(200) % 60)
    vecshap.TreeEnsemble.from_model(forest).save("m")
    Path("rows.csv").write_text(saved(rows), "utf-8")
    command = ["report", "m", "rows.csv", "-o", "report.html"]
    assert main(command) == 1
    assert capsys.readouterr().err.endswith("choose with --class\n")
    assert main([*command, "--class=7", *(f"--row={row}" for row in range(1, 201))]) == 1
    assert "--row chooses 200 rows" in capsys.readouterr().err
    assert main([*command, "--class=7", "--row=1"]) == 0
