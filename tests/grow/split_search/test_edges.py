"""`Search.offer_edges`, and what the trees of an ensemble share."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treekit as tk
from tests.grow.samples import assert_same_tree, assert_search_used, generate_data, make_full_tree, make_plugin
from treekit.grow.config import override_config

EDGES = {0: np.array([0.0, 2.0]), 1: np.array([0.3, 1.0, 1.1, 2.6]), 2: np.linspace(-2, 2, 9)}


def offer_each_edge(self, search):
    """The reference: every edge as a split of its own, and last the split of missing values from the others."""
    features = [feature for feature, edges in EDGES.items() for _ in range(len(edges) + 1)]
    thresholds = np.concatenate([np.append(edges, np.inf) for edges in EDGES.values()])
    for node in range(len(search.nodes)):
        x = search.nodes.table.X[search.nodes.rows[slice(*search.nodes.offsets[node : node + 2])]][:, features]
        is_offered = (x <= thresholds).any(axis=0) & ((x > thresholds).any(axis=0) | np.isinf(thresholds))
        splits = tk.Splits.at_thresholds(np.array(features)[is_offered], thresholds[is_offered])
        search.offer_tests(splits, [node] * len(splits))


@pytest.mark.parametrize("evaluator", ["compiled scan", "filtered candidates", "all candidates"])
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("seed", range(4))
def test_edges_give_the_tree_of_explicit_splits(seed, task, evaluator):
    X, y, w = generate_data(seed, task, "integer" if seed % 2 else "unit", 0.15 * (seed > 1), n=150)
    splitter = make_plugin(propose_splits=lambda self, search: search.offer_edges(EDGES))
    with override_config(evaluator=evaluator, min_cached_cells=0, min_cells_per_cached_cell=0):
        tree = make_full_tree(task, splitter=splitter, min_samples_leaf=seed + 1).fit(X, y, w).tree_
    assert_search_used(tree, "histogram of bins", evaluator)
    reference = make_full_tree(task, splitter=make_plugin(propose_splits=offer_each_edge), min_samples_leaf=seed + 1)
    assert_same_tree(tree, reference.fit(X, y, w).tree_)


def test_edges_and_exact_thresholds_in_one_search():
    def propose_splits(self, search):
        search.offer_edges(edges)
        search.offer_cuts(np.array([False, False, True]))

    edges = {0: np.array([0.5, 1.5, 2.5])}
    X, y, _ = generate_data(0, missing_rate=0, n=200)
    X[:, 1] = 0
    tree = make_full_tree("classification", splitter=make_plugin(propose_splits=propose_splits)).fit(X, y).tree_
    expected = make_full_tree("classification").fit(X, y).tree_
    assert_array_equal(tree.splits.feature, expected.splits.feature)
    assert_array_equal(tree.value, expected.value)


@pytest.mark.parametrize("edges", [{3: np.array([1.0])}, {0: np.array([2.0, 1.0])}, {0: np.array([np.nan])}])
def test_invalid_edges_are_rejected(edges):
    splitter = make_plugin(propose_splits=lambda self, search: search.offer_edges(edges))
    with pytest.raises(tk.PluginError, match="edges"):
        make_full_tree("classification", splitter=splitter).fit(*generate_data(0)[:2])


class Recorder:
    def __init__(self, log):
        self.log = log

    def __deepcopy__(self, memo):
        return self

    @tk.hookimpl
    def treekit_begin_fit(self, fit):
        return fit.share(self, lambda table: self.log.append(table.n_rows) or {})

    @tk.hookimpl
    def treekit_stop_growing(self, nodes):
        if not nodes.depth[0]:
            self.log.append(f"{len(nodes)} roots")


def test_forest_computes_shared_state_once_and_grows_in_batches():
    log = []
    tree = tk.TreeClassifier("sklearn", criterion=tk.Impurity(lambda p: 1 - p.max(axis=0)), plugins=[Recorder(log)])
    tk.ForestClassifier(tree, 10, n_jobs=1).fit(*generate_data(0)[:2])
    assert log == [40, "5 roots", "5 roots"]
