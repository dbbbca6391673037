"""Smoothed probabilities, against values worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treekit as tk

X, Y = [[0]] * 4 + [[1]] * 6, list("aaab" + "bbbbcc")


def fit_and_predict_proba(weight=1.0, **params):
    model = tk.TreeClassifier("sklearn").set_params(**params)
    return model.fit(X, Y, np.full(10, weight)).predict_proba([[0], [1]])


@pytest.mark.parametrize("weight", [1, 0.1, 1e-200])
def test_small_weights_count_as_cases(weight):
    assert_allclose(fit_and_predict_proba(weight, leaves="laplace"), [[4 / 7, 2 / 7, 1 / 7], [1 / 9, 5 / 9, 3 / 9]])
    assert_allclose(
        fit_and_predict_proba(weight, leaves="m_estimate"), [[3.6 / 6, 2 / 6, 0.4 / 6], [0.6 / 8, 5 / 8, 2.4 / 8]]
    )


def test_large_weights_count_as_repeated_rows():
    assert_allclose(fit_and_predict_proba(2, leaves="laplace")[0], [7 / 11, 3 / 11, 1 / 11])
    assert_allclose(fit_and_predict_proba(1e200, leaves="laplace")[0], [0.75, 0.25, 0], atol=1e-12)


@pytest.mark.parametrize(("m", "expected"), [(0, [0.75, 0.25, 0]), (np.inf, [0.3, 0.5, 0.2])])
def test_m_interpolates_between_leaf_and_root(m, expected):
    assert_allclose(fit_and_predict_proba(leaves="m_estimate", leaves__m=m)[0], expected)


def test_invalid_parameters_are_rejected():
    with pytest.raises(tk.ParameterError, match="m must be a number of at least 0"):
        fit_and_predict_proba(leaves="m_estimate", leaves__m=-1)
    with pytest.raises(tk.ParameterError, match="not for regression"):
        tk.TreeRegressor(leaves="laplace").fit(X, range(10))
