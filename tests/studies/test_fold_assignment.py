import numpy as np
import pandas as pd

from treekit.studies.fold_assignment import make_folds


def test_folds_are_shuffled_and_stratified():
    y = pd.Series(["a"] * 23 + ["b"] * 11 + ["c"])
    folds = make_folds(y, 5, stratified=True)
    counts = pd.DataFrame([y[test].value_counts() for _, test in folds]).fillna(0)
    assert (counts.max() - counts.min()).tolist() == [1, 1, 1]
    assert all(sorted([*train, *test]) == list(range(35)) for train, test in folds)
    assert folds[0][1].tolist() != list(range(0, 35, 5))


def test_a_small_table_has_a_fold_for_each_row():
    assert sorted(test.tolist() for _, test in make_folds(np.arange(3.0), 5, stratified=False)) == [[0], [1], [2]]
