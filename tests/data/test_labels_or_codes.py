"""What is refused because labels and codes cannot be told apart, and each way on from there."""

import dask.dataframe
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline

import vecshap
from support.models.labelled import FITS, LABELS, training_rows
from vecshap import InputError, InputTypeError, TreeEnsemble, TreeExplainer


def as_codes(rows):
    codes = {name: rows[name].cat.codes for name in rows.select_dtypes("category")}
    return rows.assign(**{name: own.where(own >= 0) for name, own in codes.items()}).to_numpy()


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "committee"])
def test_the_caller_can_say_what_plain_numbers_are(library, tmp_path):
    rows, target = training_rows(LABELS["from one"], has_text=False, has_missing=True)
    model = FITS[library](rows, target)
    expected = TreeExplainer(model, rows[:9]).shap_values(rows)
    with pytest.raises(InputTypeError, match=r"codes=False\) for labels, or codes=True for codes"):
        TreeExplainer(model, rows.to_numpy(float))
    for codes, numbers in (True, as_codes(rows)), (False, rows.to_numpy(float)):
        ensembles = [TreeEnsemble.from_model(model, codes=codes)]
        if library != "committee":
            ensembles[0].save(tmp_path / "told")
            TreeEnsemble.from_model(model).save(tmp_path / "plain")
            ensembles += [
                tmp_path / "told",
                TreeEnsemble.from_model(tmp_path / "plain", codes=codes),
            ]
        for ensemble in ensembles:
            for given in numbers, numbers.tolist(), rows:
                values = TreeExplainer(ensemble, numbers[:9]).shap_values(given)
                assert_allclose(values, expected, atol=1e-12)


def test_codes_for_a_model_that_does_not_say_which_columns_had_categories():
    rows, target = training_rows(LABELS["years"], has_text=False, has_missing=True)
    rows["a"] = rows["a"].cat.as_ordered()
    model = FITS["lightgbm"](rows, target)
    with pytest.raises(InputTypeError, match=r"category dtype .* codes=True"):
        TreeExplainer(model)(rows.to_numpy(float))
    ensemble = TreeEnsemble.from_model(model, codes=True)
    assert_allclose(ensemble.predict(as_codes(rows)), model.predict(rows))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_years_are_never_taken_for_codes_in_a_background(library):
    rows, target = training_rows(LABELS["years"], has_text=False, has_missing=True)
    model = FITS[library](rows, target)
    expected = TreeExplainer(model, rows).shap_values(rows)
    with pytest.raises(InputError, match=r"holds 202.* no such category code"):
        TreeExplainer(model, rows.to_numpy(float))
    for numbers in rows.astype(float), as_codes(rows):
        assert_allclose(TreeExplainer(model, numbers).shap_values(numbers), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("library", "kind", "mistake"),
    [
        ("catboost", "from one", lambda a: a.map("{:02d}".format)),
        ("catboost", "booleans", lambda a: a.map(str).str.lower()),
        ("catboost", "numerals", lambda a: a.astype(int)),
        ("lightgbm", "text", lambda a: a.str.upper()),
        ("histogram", "text", lambda a: " " + a.astype(str)),
    ],
)
def test_a_column_of_mistyped_labels_is_refused(library, kind, mistake):
    rows, target = training_rows(LABELS[kind], has_text=False, has_missing=False)
    model = FITS[library](rows, target)
    wrong = rows.assign(a=mistake(rows["a"]).astype(object).infer_objects())[rows["a"] != "10"]
    with pytest.raises(InputError, match=r"'a' has no label .* where the model knows"):
        TreeExplainer(model)(wrong[:9])


@pytest.mark.parametrize("library", ["lightgbm", "catboost", "histogram"])
def test_new_labels_pass_in_a_few_rows_or_on_the_callers_word(library):
    rows, target = training_rows(LABELS["text"], has_text=False, has_missing=False)
    model = FITS[library](rows, target)
    new = rows.assign(a=rows["a"].cat.rename_categories(list("pqrs")))
    assert_allclose(TreeEnsemble.from_model(model).predict(new[:5]), model.predict(new[:5]))
    with pytest.raises(InputError, match=r"'a' has no label .* new_labels=True"):
        TreeExplainer(model)(new)
    ensemble = TreeEnsemble.from_model(model, new_labels=True)
    assert_allclose(ensemble.predict(new), model.predict(new))


@pytest.fixture(scope="module")
def without_labels():
    rows, target = training_rows(LABELS["text"], has_text=False, has_missing=True)
    return FITS["xgboost without labels"](rows, target), rows, target


@pytest.mark.parametrize("wrap", ["live", "saved", "pipeline"])
def test_a_column_that_cannot_hold_the_training_codes_is_refused(without_labels, wrap, tmp_path):
    model, rows, _ = without_labels
    TreeEnsemble.from_model(model).save(tmp_path / "model")
    wrapped = {"live": model, "saved": tmp_path / "model", "pipeline": make_pipeline(model)}[wrap]
    ensemble = TreeEnsemble.from_model(wrapped)
    alone = rows[2:3].astype({"a": str}).astype({"a": "category"})
    with pytest.raises(InputError, match=r"'a' lists only 1 of the . or more categories"):
        ensemble.predict(alone)
    assert_allclose(
        ensemble.predict(alone.astype(rows.dtypes)), model.predict(rows[2:3]), atol=1e-5
    )

    table = pa.Table.from_pandas(rows)
    first_seen = table.set_column(1, "a", table["a"].cast(pa.string()).dictionary_encode())
    with pytest.raises(InputError, match="order of first appearance"):
        ensemble.predict(first_seen)
    assert_allclose(ensemble.predict(table), model.predict(rows), atol=1e-5)
    assert_allclose(ensemble.predict(as_codes(rows)), model.predict(rows), atol=1e-5)


def test_an_ordered_dictionary_need_not_be_sorted():
    rows, target = training_rows(LABELS["text"], has_text=False, has_missing=True)
    rows["a"] = rows["a"].cat.reorder_categories(LABELS["text"], ordered=True)
    model = FITS["xgboost without labels"](rows, target)
    predicted = TreeEnsemble.from_model(model).predict(pa.Table.from_pandas(rows))
    assert_allclose(predicted, model.predict(rows), atol=1e-5)


def test_a_committee_without_labels_refuses_dasks_unknown_categories(without_labels):
    model, rows, target = without_labels
    committee = VotingRegressor([("a", model), ("b", model)]).fit(rows, target)
    committee.estimators_ = [model, model]
    explainer, frame = TreeExplainer(committee), dask.dataframe.from_pandas(rows, npartitions=2)
    with pytest.raises(InputTypeError, match="other category codes in each partition"):
        vecshap.dask.explain(explainer, frame.astype({"a": str}).astype({"a": "category"}))
    result = vecshap.dask.explain(explainer, frame).compute(scheduler="sync")
    assert_allclose(result.sum(axis=1), model.predict(rows), atol=1e-5)


def test_a_null_that_a_pipeline_would_take_for_a_new_category_is_refused():
    rows, target = training_rows(LABELS["text"], has_text=True, has_missing=True)
    explainer = TreeExplainer(FITS["pipeline"](rows, target))
    with_none = rows.astype({"a": object}).replace({"a": {np.nan: None}})
    for given in with_none, pl.from_pandas(rows):
        with pytest.raises(InputError, match=r"'a' holds None in row 1, .* fitted with NaN"):
            explainer(given)
        assert_allclose(explainer.shap_values(pa.table(given)), explainer.shap_values(rows))


def test_any_null_serves_an_encoder_that_was_fitted_on_no_nulls():
    rows, target = training_rows(LABELS["text"], has_text=True, has_missing=False)
    model = FITS["pipeline"](rows, target)
    given = pl.from_pandas(training_rows(LABELS["text"], has_text=True, has_missing=True)[0])
    assert_allclose(TreeEnsemble.from_model(model).predict(given), model.predict(given))
