"""Cross-validation folds for `tk.compare` and the command line."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import pandas as pd

from treekit.arrays import Ints
from treekit.data.stratification import assign_folds, sort_by_stratum
from treekit.errors import ParameterError

Fold = tuple[Ints, Ints]


def make_folds(y: Any, n_folds: int, stratified: bool, n_repeats: int = 1, seed: int = 0) -> list[Fold]:
    """Return the training and test indices of each fold. `n_folds` is limited to the number of rows.

    Shuffled rows are assigned round-robin, class by class. Unlike StratifiedKFold, this accepts classes of any size.
    """
    labels = np.asarray(y)
    n_rows = len(labels)
    n_folds = min(n_folds, len(labels))
    classes = pd.factorize(labels.ravel())[0] if stratified and labels.size == n_rows else np.zeros(n_rows)
    # RandomState's stream is the same in every version of NumPy.
    random = np.random.RandomState(seed)
    folds = []
    for _ in range(n_repeats):
        row_folds = assign_folds(sort_by_stratum(random.permutation(n_rows), classes), n_folds)
        folds += [(np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold)) for fold in range(n_folds)]
    return folds


@attrs.frozen
class ShuffledFolds:
    """`make_folds` as a splitter, for folds that are each scored alone."""

    n_folds: int
    n_repeats: int
    stratified: bool
    random_state: int

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterable[Fold]:
        if groups is not None:
            raise ParameterError("groups needs a cv that reads them, such as GroupKFold()")
        # R² needs two test rows.
        n_folds = self.n_folds if self.stratified else min(self.n_folds, max(2, len(y) // 2))
        return make_folds(y, n_folds, self.stratified, self.n_repeats, self.random_state)
