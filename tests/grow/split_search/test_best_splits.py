import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import naive
from treekit.grow.split_search.best_split_kernels import (
    BestSplitArrays,
    ScoredRuns,
    find_first_best,
    record_best_of_runs,
)


@pytest.mark.parametrize("tolerance", [0.0, 0.15])
@pytest.mark.parametrize("floor", [-np.inf, 1.0])
def test_the_first_best_candidate_wins(floor, tolerance):
    values = np.random.default_rng(0).choice([-np.inf, -1, 1, 1 + 1e-12, 1.1, 1.2, np.inf], (4, 300))
    expected = np.array([naive.find_first_best(column, floor, tolerance) for column in values.T])
    tolerances = np.full(300, tolerance)
    chosen = np.empty(300, np.int64)
    find_first_best(values, floor, tolerances, np.empty(300), chosen)
    assert_array_equal(chosen, expected)

    nodes = np.arange(300)
    indices = np.arange(1200)
    best = BestSplitArrays(
        np.full((1, 300), floor), np.zeros((300, 3), np.int64), np.zeros((1, 300)), np.zeros((1, 300), np.int64)
    )
    winners = np.empty((2, 300), np.int64)
    count = record_best_of_runs(
        ScoredRuns(values.T.ravel(), indices, -indices, 4 * nodes, 0 * nodes, nodes), 7, tolerances, best, winners
    )
    has_winner = expected >= 0
    assert_array_equal(winners[:, :count], [nodes[has_winner], (4 * nodes + expected)[has_winner]])
    assert_array_equal(best.records[has_winner].T, [np.full(count, 7), winners[1, :count], -winners[1, :count]])
    assert_array_equal(best.scores[0], np.where(has_winner, values[expected, nodes], floor))
    assert_array_equal(best.candidate_counts[0], (values > -np.inf).sum(axis=0))
