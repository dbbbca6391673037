import numpy as np
import pytest

import treekit as tk


@pytest.mark.parametrize("seed", range(10))
def test_folds_and_holdout_are_balanced_within_each_class(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(0, 4, 200)
    order = tk.sort_by_stratum(rng.permutation(200), classes)
    folds = tk.assign_folds(order, 7)
    is_held_out = tk.select_holdout(order, 0.25, classes)
    assert np.ptp(np.bincount(folds)) <= 1
    for label in range(4):
        assert np.ptp(np.bincount(folds[classes == label], minlength=7)) <= 1
        assert abs(is_held_out[classes == label].sum() - 0.25 * (classes == label).sum()) <= 1
