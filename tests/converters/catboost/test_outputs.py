import catboost
import numpy as np
import pytest

import vecshap
from support.models.catboost import (
    CLASSES,
    ROWS,
    TARGET,
    TRAIN,
    assert_close,
    fit,
    fit_classifier,
    raw,
)
from vecshap import TreeExplainer
from vecshap._converters.catboost.booster import convert

BACKGROUND = TRAIN[:15]
POSITIVE = np.exp(TARGET / 3)
TWO_LABELS = np.c_[CLASSES > 0, TRAIN["size"] > 0].astype(int)


def total(model, model_output):
    explanation = TreeExplainer(model, BACKGROUND, model_output)(ROWS)
    return explanation.base_values + explanation.values.sum(axis=1)


@pytest.mark.parametrize("loss", ["Logloss", "CrossEntropy", "Focal:focal_alpha=0.3;focal_gamma=2"])
def test_binary_probabilities(loss):
    model = fit_classifier(TWO_LABELS[:, 0], loss_function=loss)
    assert_close(total(model, "probability"), model.predict_proba(ROWS)[:, 1])
    assert_close(total(model, "predict_proba"), model.predict_proba(ROWS))


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("MultiClass", CLASSES),
        ("MultiClass", TWO_LABELS[:, 0]),
        ("MultiClassOneVsAll", CLASSES),
        ("MultiLogloss", TWO_LABELS),
        ("MultiCrossEntropy", TWO_LABELS * 0.8),
    ],
)
def test_probabilities_of_several_outputs(loss, target):
    model = fit_classifier(target, loss_function=loss)
    assert_close(total(model, "predict_proba"), model.predict_proba(ROWS))


@pytest.mark.parametrize(
    "loss",
    [
        "RMSE",
        "MAE",
        "MAPE",
        "RMSPE",
        "Quantile:alpha=0.8",
        "MultiQuantile:alpha=0.1,0.9",
        "Expectile:alpha=0.8",
        "Lq:q=3",
        "Huber:delta=1",
        "LogCosh",
        "MultiRMSE",
        "MultiRMSEWithMissingValues",
        "Poisson",
        "Tweedie:variance_power=1.5",
    ],
)
def test_responses(loss):
    target = np.c_[POSITIVE, TARGET] if loss.startswith("MultiRMSE") else POSITIVE
    model = fit(target, loss_function=loss, iterations=4)
    # CatBoost's own exponential is not exact to the last digits.
    np.testing.assert_allclose(total(model, "response"), model.predict(ROWS), rtol=1e-9)


@pytest.mark.parametrize(
    "loss",
    [
        "YetiRank",
        "YetiRankPairwise",
        "PairLogit",
        "PairLogitPairwise",
        "LambdaMart",
        "StochasticFilter",
        "StochasticRank:metric=DCG",
        "QueryRMSE",
        "QuerySoftMax",
        "GroupQuantile",
    ],
)
def test_rankers(loss):
    groups = {"group_id": np.arange(len(TRAIN)) // 10}
    model = fit(
        CLASSES / 2, kind=catboost.CatBoostRanker, loss_function=loss, iterations=3, fitting=groups
    )
    explanation = TreeExplainer(model)(ROWS)
    assert_close(explanation.base_values + explanation.values.sum(axis=1), model.predict(ROWS))
    assert explanation.units == "ranking score"


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("RMSEWithUncertainty", TARGET),
        ("LogLinQuantile", POSITIVE),
        ("Cox", POSITIVE),
        ("SurvivalAft", np.c_[POSITIVE, POSITIVE + 1]),
    ],
)
def test_losses_with_only_a_raw_output(loss, target):
    model = fit(target, loss_function=loss, iterations=4)
    assert_close(total(model, "raw"), raw(model, ROWS))
    with pytest.raises(vecshap.VecshapError, match="only its raw output"):
        TreeExplainer(model, BACKGROUND, "response")


def test_custom_loss_has_only_a_raw_output():
    model = fit()
    model.get_metadata()["loss_function"] = '{"type": "PythonUserDefinedPerObject"}'
    assert_close(total(model, "raw"), raw(model, ROWS))
    with pytest.raises(vecshap.VecshapError, match="only its raw output"):
        TreeExplainer(model, BACKGROUND, "response")


def test_unknown_loss_is_refused():
    model = fit()
    model.get_metadata()["loss_function"] = '{"type": "Hinge2"}'
    with pytest.raises(vecshap.UnsupportedModelError, match="Hinge2"):
        TreeExplainer(model)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (CLASSES > 0, {}),
        (np.where(CLASSES > 0, "yes", "no"), {"class_names": ["yes", "no"]}),
        (TARGET, {"target_border": 1, "loss_function": "Logloss"}),
        (CLASSES * 1.5, {}),
        (np.array(["low", "mid", "high"])[CLASSES], {}),
    ],
)
def test_class_labels(target, options):
    model = fit_classifier(target, iterations=2, **options)
    assert repr(convert(model).classes) == repr(tuple(model.classes_.tolist()))


@pytest.mark.parametrize(
    ("target", "options", "names"),
    [
        (CLASSES * 2, {"classes_count": 5}, [0, 1, 2, 3, 4]),
        (np.array(list("zxv"))[CLASSES], {"class_names": list("zyxwv")}, list("zyxwv")),
    ],
)
@pytest.mark.parametrize("loss", ["MultiClass", "MultiClassOneVsAll"])
def test_classes_absent_from_training_keep_their_outputs(target, options, names, loss):
    model = fit_classifier(target, loss_function=loss, **options)
    assert not TreeExplainer(model).shap_values(ROWS)[..., 1::2].any()
    assert list(TreeExplainer(model)(ROWS).output_names) == names
    assert_close(total(model, "predict_proba"), model.predict_proba(ROWS))
