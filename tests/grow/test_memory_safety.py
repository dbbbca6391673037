"""Kernels check no bounds, so whatever a plugin passes to one must be validated first."""

import attrs
import numpy as np
import pandas as pd
import pytest

import treekit as tk
from tests.grow.samples import make_plugin

X = pd.DataFrame({"x": np.arange(40.0), "z": np.arange(40.0) % 7, "color": list("abcd") * 10})
Y = np.arange(40) % 3
COLOR = np.array([False, False, True])


def get_level_sums(search):
    return next(search.level_sums(COLOR))


def offer_changed_candidates(search, **fields):
    search.offer(attrs.evolve(get_level_sums(search).prefixes([0]), **fields))


def offer_sums_of_the_root(self, search):
    self.root_sums = getattr(self, "root_sums", None) or get_level_sums(search)
    search.offer_each_level(self.root_sums)


def drop_last_feature(self, tree):
    return tree.collapse(np.ones(len(tree), bool)).replace(
        schema=attrs.evolve(tree.schema, columns=list(tree.schema)[:2])
    )


CASES = {
    "table.weight": {"prepare_table": lambda self, table: attrs.evolve(table, weight=table.weight[:5])},
    "class indices": {"prepare_table": lambda self, table: attrs.evolve(table, y=table.y + 5)},
    "positive": {"prepare_table": lambda self, table: attrs.evolve(table, weight=table.weight * 0)},
    "'color'": {"prepare_table": lambda self, table: attrs.evolve(table, X=table.X + 50)},
    "table.X": {"prune": lambda self, tree, fit: fit.refill(tree, attrs.evolve(fit.table, X=fit.table.X[:, :1]))},
    "table.y": {"prune": lambda self, fit: fit.grow_on(attrs.evolve(fit.table, y=fit.table.y[:3]))},
    "broadcasts": {"limit_branches": lambda self: tk.BranchLimit(weight=np.empty(0))},
    "mask of shape": {"propose_splits": lambda self, search: search.offer_cuts(np.ones(1, bool))},
    "run_node": {"propose_splits": lambda self, search: offer_changed_candidates(search, run_node=np.array([99]))},
    "differ in length": {"propose_splits": lambda self, search: offer_changed_candidates(search, index=np.arange(99))},
    "another batch": {"propose_splits": offer_sums_of_the_root},
    "one split for each": {"stop_growing": lambda self, nodes: nodes.route(tk.Splits.none(9))},
    "feature out of range": {"stop_growing": lambda self, nodes: nodes.route(tk.Splits.at_thresholds([99], [0]))},
    "rows from 0": {"begin_fit": lambda self, fit: tk.route(tk.Splits.none(1), fit.table.X, [999], [0, 1])},
    "offsets": {"begin_fit": lambda self, fit: tk.route(tk.Splits.none(1), fit.table.X, [0], [0, 999])},
    "too many branches": {"finish_split": lambda self, splits: splits.replace(n_branches=splits.n_branches << 61)},
    "same shape": {"leaf_values": lambda self, nodes: {"curve": np.ones((len(nodes), len(nodes)))}},
    "do not make a tree": {"prune": lambda self, tree: tree.rewire(np.zeros(len(tree), int))},
    "one source": {"prune": lambda self, tree: tree.rewire(np.zeros(1, int))},
    "other features": {"prune": drop_last_feature},
}


@pytest.mark.parametrize("message", CASES)
def test_invalid_arrays_from_a_plugin_raise(message):
    with pytest.raises(tk.PluginError, match=f"Probe.*{message}"):
        tk.TreeClassifier("sklearn", plugins=[make_plugin(**CASES[message])]).fit(X, Y)
