import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import treekit as tk
from treekit.data import features, limits
from treekit.tree import predictor

IDS = np.arange(20_000)
OVERSIZED_INPUTS = {
    "MAX_ROWS": (np.broadcast_to(0.0, (2**31, 1)), [0]),
    "MAX_COLUMNS": (sparse.csr_matrix((2, 10**7)), [0, 1]),
    "MAX_DENSE_CELLS": (sparse.csr_matrix((20_000, 10**6)), IDS % 2),
    "MAX_CLASSES": (IDS[:, None], IDS),
    "MAX_RARE_CLASSES": (IDS[:5000, None], IDS[:5000]),
    "MAX_LEVELS_TIMES_CLASSES": (IDS.astype(str)[:, None], IDS % 2000),
}


@pytest.mark.parametrize("limit", OVERSIZED_INPUTS)
def test_oversized_input_is_rejected_before_allocation(limit):
    model = tk.TreeClassifier("sklearn")
    tracemalloc.start()
    try:
        with pytest.raises(tk.DataError, match=rf"{getattr(limits, limit):,} \({limit}\)"):
            model.fit(*OVERSIZED_INPUTS[limit])
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", ["MAX_LEVELS", "MAX_NODES_TIMES_CLASSES", "MAX_EMPTY_BRANCHES"])
def test_rejected_refit_keeps_the_previous_tree(limit, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 60, (300, 2)).astype(str)
    y = rng.integers(0, 2, 300)
    model = tk.TreeClassifier("id3").fit(X, y)
    tree = model.tree_
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(tk.DataError, match=limit):
        model.fit(X, y)
    assert model.tree_ is tree


@pytest.mark.parametrize(("n_rows", "n_classes"), [(5, 5), (3000, 1000)])
def test_many_classes_fit(n_rows, n_classes):
    y = np.arange(n_rows) % n_classes
    assert tk.TreeClassifier("sklearn").fit(y[:, None], y).score(y[:, None], y) == 1


def test_chunked_prediction_matches_unchunked(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((200, 3))
    y = X.sum(axis=1).astype(int)
    X[rng.random(X.shape) < 0.2] = np.nan
    model = tk.TreeClassifier("c45").fit(X, y)
    labels = model.predict(X)
    proba = model.predict_proba(X)
    leaves = model.apply(X)
    paths = model.decision_path(X)
    monkeypatch.setattr(features, "_CELLS_PER_CHUNK", 100)
    monkeypatch.setattr(limits, "MAX_DENSE_CELLS", 100)
    monkeypatch.setattr(predictor, "_MAX_ARRAY_SIZE", 20)
    X = sparse.coo_matrix(X)
    assert_array_equal(model.predict(X), labels)
    assert_array_equal(model.apply(X), leaves)
    assert_allclose(model.predict_proba(X), proba)
    assert_allclose(model.predict_values(X)["proba"], proba)
    assert_array_equal(model.decision_path(X).toarray(), paths.toarray())


def test_dates_beyond_the_range_of_microseconds():
    X = np.array([[1], [2**31 - 1]], "datetime64[D]")
    assert tk.TreeClassifier("sklearn").fit(X, [0, 1]).predict(X).tolist() == [0, 1]
