import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests import naive
from tests.grow.samples import (
    SPLITS,
    assert_sorted,
    generate_data,
    make_full_tree,
    make_root,
)

pytestmark = pytest.mark.usefixtures("each_source")
C, R = "classification", "regression"


@pytest.mark.parametrize("weights", ["unit", "fractional"])
@pytest.mark.parametrize("missing", [0, 1, naive.HEAVIEST, naive.SHARED, naive.STAYS])
@pytest.mark.parametrize("order", [["binary", "multiway", "gapped"], ["gapped", "binary", "multiway"]])
def test_partition(order, missing, weights):
    X, y, w = generate_data(1, C, weights, n=200)
    nodes = make_root(make_full_tree(C), X, y, w)
    assert_sorted(nodes)
    for name in order:
        splits = SPLITS[name](len(nodes)).replace(missing=np.full(len(nodes), missing))
        splits = splits.take(np.where(nodes.open, np.arange(len(nodes)), -1))
        division, expected = tk.Division(nodes, splits), []
        for node in np.flatnonzero(nodes.open):
            indices = slice(*nodes.offsets[node : node + 2])
            branches_by_sample = [naive.route_row(splits, node, X[row]) for row in nodes.rows[indices]]
            branches_by_sample = np.array([-1 if branch is None else branch for branch in branches_by_sample])
            placement, branches = naive.partition_samples(
                branches_by_sample, nodes.weights[indices], splits.n_branches[node], missing
            )
            assert division.splits.missing[node] == placement
            expected += [(node, b, nodes.rows[indices][at], part) for b, (at, part) in enumerate(branches) if len(at)]
        nodes, (parent, branch, rows, branch_weights) = division.children, zip(*expected, strict=True)
        assert_array_equal([nodes.parent, nodes.branch, nodes.n_rows], [parent, branch, list(map(len, rows))])
        assert_array_equal(nodes.rows, np.concatenate(rows))
        assert_allclose(nodes.weights, np.concatenate(branch_weights))
        assert_sorted(nodes)
