import numpy as np
from numpy.testing import assert_allclose

import treekit as tk


def test_means_by_hand():
    # The root's mean of 6 changes by ∓5/(1 + 4/4) at depth 1, and by ∓1/(1 + 4/2) at depth 2.
    X = [[0], [1], [2], [3]]
    model = tk.TreeRegressor("sklearn", pruning="shrinkage").set_params(pruning__strength=4)
    assert_allclose(model.fit(X, [0, 2, 10, 12]).predict(X), [3.5 - 1 / 3, 3.5 + 1 / 3, 8.5 - 1 / 3, 8.5 + 1 / 3])


def test_probabilities_by_hand():
    X = [["a"], ["b"], ["c"]]
    model = tk.TreeClassifier("id3", pruning="shrinkage").set_params(pruning__strength=3)
    assert_allclose(model.fit(X, [0, 1, 2]).predict_proba(X), 1 / 6 + np.eye(3) / 2)
