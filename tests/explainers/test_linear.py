import pickle

import numpy as np
import pandas as pd
import pytest
import shap
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV

import vecshap
from support.checks import assert_close
from support.functions import normal

X = np.maximum(normal(60, 4), 0)
AMOUNT = X @ [1, 2, 0, 3] + normal(60, 1, 1)[:, 0] ** 2
BINARY = np.where(AMOUNT > 3, "high", "low")
CLASSES = np.array(list("abc"))[np.digitize(AMOUNT, [2, 4])]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (linear_model.LinearRegression(fit_intercept=False), AMOUNT),
        (linear_model.Ridge(), np.c_[AMOUNT, -AMOUNT]),
        (linear_model.Lasso(0.1), AMOUNT[:, None]),
        (linear_model.BayesianRidge(), AMOUNT),
        (linear_model.HuberRegressor(), AMOUNT),
        (linear_model.SGDRegressor(random_state=0), AMOUNT),
        (svm.LinearSVR(random_state=0), AMOUNT),
        (linear_model.LogisticRegression(), BINARY),
        (linear_model.LogisticRegression(), CLASSES),
        (linear_model.RidgeClassifier(), BINARY),
        (linear_model.SGDClassifier(random_state=0), CLASSES),
        (svm.LinearSVC(fit_intercept=False), CLASSES),
        (LinearDiscriminantAnalysis(), BINARY),
        (GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]}, cv=2), AMOUNT),
    ],
)
def test_linear_models_match_enumeration_of_their_own_output(model, y):
    model.fit(X, y)
    raw = getattr(model, "decision_function", None) or model.predict
    ours = vecshap.LinearExplainer(model, X[:9], weights=np.arange(9))
    exact = vecshap.ExactExplainer(raw, X[:9], weights=np.arange(9))
    result, truth = ours(X[9:12]), exact(X[9:12])
    assert_close(result.values, truth.values, 100)
    assert_close(result.base_values, truth.base_values, 100)
    assert result.output_names == truth.output_names == (list("abc") if y is CLASSES else None)
    assert_close(ours.shap_interaction_values(X[0]), exact.shap_interaction_values(X[0]), 100)


def test_a_generalised_model_is_explained_before_its_link():
    model = linear_model.PoissonRegressor().fit(X, AMOUNT)
    result = vecshap.LinearExplainer(model, X)(X)
    assert result.units == "linear predictor"
    assert_close(result.base_values + result.values.sum(axis=1), np.log(model.predict(X)), 1)


def test_sparse_rows_and_coefficients_match_shap():
    model = linear_model.LogisticRegression().fit(X, CLASSES)
    theirs = shap.LinearExplainer(model, X)(X).values
    explainer = vecshap.LinearExplainer(model.sparsify(), sparse.csc_matrix(X))
    assert_close(explainer.shap_values(sparse.csr_array(X)), theirs, 1)
    assert_close(pickle.loads(pickle.dumps(explainer)).shap_values(X), theirs, 1)


def test_a_sparse_background_is_weighed():
    weights = np.arange(60)
    explainer = vecshap.LinearExplainer((np.ones(4), 0), sparse.csr_array(X), weights=weights)
    assert_close(explainer.shap_values(X), X - np.average(X, axis=0, weights=weights), 1)


def test_columns_are_matched_by_name_and_groups_are_summed():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = linear_model.Ridge().fit(frame, AMOUNT)
    explainer = vecshap.LinearExplainer(model, frame[list("dcba")], groups={"ad": ["a", "d"]})
    result = explainer(frame.assign(e=1)[list("edcba")])
    a, b, c, d = ((X - X.mean(axis=0)) * model.coef_).T
    assert result.feature_names == ["e", "ad", "c", "b"]
    assert_close(result.values, np.c_[0 * a, a + d, c, b], 1)


def test_coefficients_and_an_intercept():
    explainer = vecshap.LinearExplainer(([2, -1], 10), [[0, 0], [2, 4]])
    assert explainer.expected_value == 10
    assert explainer.shap_values([3, 3]).tolist() == [4, -1]
    assert explainer.shap_values(np.empty((0, 2))).shape == (0, 2)
    assert vecshap.LinearExplainer((np.eye(2), [1, 2]), [0, 0]).expected_value.tolist() == [1, 2]


class Clipped(linear_model.Ridge):
    def predict(self, X):
        return super().predict(X).clip(0, 1)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (linear_model.Ridge(), X, "Ridge is not fitted"),
        (Clipped().fit(X, AMOUNT), X, "Clipped is neither.*Explainer"),
        (svm.SVR().fit(X, AMOUNT), X, "SVR is neither"),
        (([1, 2], [1, 2]), X, r"coef has shape \(1, 2\) and intercept \(2,\)"),
        (([1, np.nan], 0), X, "coef holds nan"),
        ((["a"], 0), X, "coef must be numbers"),
        (([1, 2], 0), X, "4 columns, but the model has 2"),
        (([1, 2], 0), [[1, np.nan]], "no missing values"),
        (([1, 2], 0), None, "needs background rows"),
    ],
)
def test_what_cannot_be_explained_is_named(model, data, message):
    with pytest.raises(vecshap.VecshapError, match=message):
        vecshap.LinearExplainer(model, data)


def test_labelled_coefficients_are_matched_by_name():
    rows = pd.DataFrame(X, columns=list("abcd"))
    coef = pd.Series([1.0, 2, 3, 4], rows.columns)
    expected = ((rows - rows.mean()) * coef).to_numpy()
    for reordered in (coef.iloc[::-1], coef.iloc[::-1].to_frame().T):
        assert_close(vecshap.LinearExplainer((reordered, 0), rows).shap_values(rows), expected, 1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (svm.SVR(kernel="linear"), AMOUNT),
        (svm.NuSVR(kernel="linear"), AMOUNT),
        (svm.SVC(kernel="linear"), BINARY),
        (svm.NuSVC(kernel="linear"), BINARY),
        (svm.SVC(kernel="linear", decision_function_shape="ovo"), CLASSES),
        (svm.OneClassSVM(kernel="linear"), None),
    ],
)
def test_a_linear_kernel(model, y, container):
    raw = getattr(model.fit(container(X), y), "decision_function", model.predict)
    result = vecshap.LinearExplainer(model, X[:9])(X[9:12])
    assert result.output_names is None
    assert_close(result.values, vecshap.ExactExplainer(raw, X[:9]).shap_values(X[9:12]), 100)
    assert_close(result.base_values + result.values.sum(axis=1), raw(X[9:12]), 100)


def test_votes_among_linear_scores_are_not_linear():
    model = svm.SVC(kernel="linear").fit(X, CLASSES)
    with pytest.raises(vecshap.UnsupportedModelError, match=r'votes.*_shape="ovo"'):
        vecshap.LinearExplainer(model, X)
    assert isinstance(vecshap.Explainer(model, X), vecshap.ExactExplainer)
    e = vecshap.LinearExplainer(model.set_params(decision_function_shape="ovo"), X)(X)
    assert_close(e.base_values + e.values.sum(axis=1), model.decision_function(X), 100)
