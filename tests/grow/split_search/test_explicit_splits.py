import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treekit as tk


class Offers:
    """Offers tests in a random order, and compares their sums with those of rows that are routed one by one."""

    def __init__(self, seed, only_thresholds):
        self.random, self.only_thresholds, self.n_checked = np.random.default_rng(seed), only_thresholds, 0

    @tk.hookimpl
    def treekit_propose_splits(self, search):
        nodes = search.nodes
        kinds = [
            (tk.Splits.at_thresholds(0, 1), lambda x: int(x[0] > 1) if x[0] == x[0] else -1),
            (tk.Splits.at_thresholds(1, np.inf), lambda x: 0 if x[1] == x[1] else -1),
            (tk.Splits.on_levels(1, [2], [0, 3], [1, 0]), lambda x: {0: 1, 3: 0}.get(x[1], -1)),
            (
                tk.Splits.on_intervals(0, [3], [0, 2, np.inf], [0, 1, 2]),
                lambda x: {0: 0, 1: 1, 2: 1, 3: 2}.get(x[0], -1),
            ),
        ][: 2 if self.only_thresholds else 4]
        chosen, owners = self.random.integers(len(kinds), size=8), self.random.choice(np.flatnonzero(nodes.open), 8)
        blocks = []
        search.offer = lambda candidates: blocks.append(candidates) or np.zeros(len(candidates))
        search.offer_tests(tk.Splits.concatenate([kinds[k][0] for k in chosen]), owners)
        del search.offer
        (block,), statistics = blocks, nodes.statistics
        for i, (k, node) in enumerate(zip(chosen, owners, strict=True)):
            sums = np.zeros((len(block.sums) + 1, statistics.n_slots, len(statistics.values)))
            n_rows = np.zeros(len(sums))
            for entry in range(*nodes.offsets[node : node + 2]):
                branch = kinds[k][1](nodes.table.X[nodes.rows[entry]])
                sums[branch, statistics.slots[entry] if len(statistics.slots) else 0] += statistics.values[:, entry]
                n_rows[branch] += 1
            found = np.vstack([block.sums[..., i], block.run_missing_sums[:, i]])
            assert found.ravel() == pytest.approx(sums.ravel())
            assert [*block.n_rows[:, i], block.run_n_missing[i]] == n_rows.tolist()
            self.n_checked += 1


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.booleans(), st.sampled_from([tk.TreeClassifier, tk.TreeRegressor]))
def test_offered_tests_sum_as_rows_routed_one_by_one(seed, only_thresholds, estimator):
    random, plugin = np.random.default_rng(seed), Offers(seed, only_thresholds)
    X, y = random.choice([0, 1, 2, 3, np.nan], (60, 2)), random.integers(3, size=60)
    estimator("sklearn", max_depth=3, plugins=[plugin]).fit(X, y, sample_weight=random.uniform(0.5, 2, 60))
    assert plugin.n_checked
