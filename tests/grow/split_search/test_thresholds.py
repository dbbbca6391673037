import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treekit as tk
from tests import naive
from tests.grow.samples import (
    MissingValuePolicy,
    generate_data,
    make_batch,
    make_full_tree,
    make_plugin,
    make_root,
)
from treekit.grow.config import override_config

pytestmark = pytest.mark.usefixtures("each_source")
C, R = "classification", "regression"


@pytest.mark.parametrize("block_sums", [1, 5, 32_768])
@pytest.mark.parametrize("weights", ["integer", "fractional"])
def test_blocks_hold_every_threshold_once(weights, block_sums):
    seen = []

    def record(self, candidates):
        seen.extend(zip(candidates.feature, candidates.node, candidates.sums.transpose(2, 0, 1).copy(), strict=True))
        return np.zeros(len(candidates))

    X, y, w = generate_data(3, C, weights, n=90)
    with override_config(threshold_block_size=block_sums):
        nodes = make_batch(
            make_full_tree(C, criterion=make_plugin(score_splits=record), missing=MissingValuePolicy(naive.STAYS)),
            X,
            y,
            w,
        )
    tk.Search(nodes).offer_cuts(np.ones(3, bool))
    expected = [
        (feature, node, [naive.sum_class_weights(y[rows[b]], w[rows[b]], 3) for b in branches])
        for feature in range(3)
        for node, rows in enumerate(np.split(nodes.rows, nodes.offsets[1:-1]))
        for _, _, branches in naive.iter_threshold_splits(X[rows, feature], naive.STAYS)
    ]
    seen.sort(key=lambda cut: cut[:2])
    assert [cut[:2] for cut in seen] == [cut[:2] for cut in expected]
    assert_allclose([cut[2] for cut in seen], [cut[2] for cut in expected])


@pytest.mark.parametrize("placement", ["each_branch", naive.SHARED])
@pytest.mark.parametrize(("task", "weights"), [(C, "unit"), (C, "integer"), (R, "unit"), (R, "fractional")])
def test_compiled_scans_find_each_features_best_threshold(task, weights, placement):
    X, y, w = generate_data(4, task, weights, n=400)  # more thresholds than a chunk holds
    search = tk.Search(
        make_root(make_full_tree(task, missing=MissingValuePolicy(placement), min_samples_leaf=9), X, y, w)
    )
    search.offer_cuts(np.ones(3, bool), every_cut=True)
    assert [choice.evaluator for _, choice in search.nodes.fit.search_log] == ["compiled scan"]
    score = naive.make_gain_score(naive.variance if task == R else naive.make_impurity_loss(naive.gini, 3))
    for feature in range(3):
        found = naive.score_threshold_splits(X[:, [feature]], y, w, score, placement, min_leaf=9)
        gain, _, threshold, _, branches = found[naive.find_first_best([cut[0] for cut in found])]
        assert search.best.score[feature, 0] == pytest.approx(gain)
        assert search.best.arrays.left_weights[feature, 0] == pytest.approx(w[branches[0]].sum())
        assert search.best.make_splits(np.array([feature])).threshold[0] == threshold
        assert placement == "each_branch" or search.best.n_admissible[feature, 0] == len(found)


def test_a_threshold_separates_any_two_values():
    values = [-np.inf, -1.7e308, -1e308, -1.0, -5e-324, 0.0, 5e-324, 1.0, 1 + 2.0**-52, 1e308, 1.7e308, np.inf]
    for lower, upper in itertools.combinations(values, 2):
        assert lower <= tk.compute_midpoint(lower, upper) < upper
