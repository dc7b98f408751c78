"""The check that every model's tests share."""

import numpy as np
import pytest

import vecshap

MOST_PLAYERS = 12
EXACT = 1e-12


def assert_close(actual, expected, scale, tolerance=EXACT):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def assert_explains(model, X, raw, *, tolerance, background=None, **options):
    """Explain `X` in every mode. The values must add up to `raw`, the library's own output, within
    `tolerance` of its scale, and equal enumeration's wherever there are few enough players."""
    raw = np.asarray(raw, dtype=float)
    combinations = options.pop("combinations", None)
    ensemble = vecshap.TreeEnsemble.from_model(model, combinations=combinations)
    for data in (None, X if background is None else background):
        explainer = vecshap.TreeExplainer(ensemble, data, **options)
        result = explainer(X)
        scale = max(np.abs(raw).max(initial=0), np.abs(explainer.expected_value).max()) or 1
        assert_close(result.base_values + result.values.sum(axis=1), raw, scale, tolerance)

        interactions = None
        if combinations:
            with pytest.raises(vecshap.UnsupportedModelError, match="no interactions"):
                explainer.shap_interaction_values(X)
        else:
            interactions = explainer.shap_interaction_values(X)
            assert_close(interactions.sum(axis=2), result.values, scale)
            assert_close(interactions, interactions.swapaxes(1, 2), scale, 0)

        if result.values.shape[1] <= MOST_PLAYERS:
            exact = vecshap.ExactExplainer(ensemble, data, **options)
            assert_close(result.values, exact.shap_values(X), scale)
            assert_close(explainer.banzhaf_values(X), exact.banzhaf_values(X), scale)
            if interactions is not None:
                assert_close(interactions, exact.shap_interaction_values(X), scale)
