"""Fast validation of splits from a plugin or a file, before any kernel follows their indices."""

import numpy as np

from treekit.compiled import Floats, Ints, kernel
from treekit.tree.splits import CUSTOM, HEAVIEST, INTERVALS, LEVELS, NO_TEST, THRESHOLD, CustomTest, Splits

_ERRORS = (
    "has an unknown kind of test",
    "has a test with fewer than two or too many branches, or branches without a test",
    "tests a feature out of range",
    "has no threshold",
    "has points out of range",
    "has points out of order",
    "lacks its last interval",
    "has a child out of range",
    "sends missing values to a child out of range",
)


def validate_splits(splits: Splits, n_features: int) -> None:
    """Raise a ValueError that names the first invalid node, if there is one."""
    for each in (splits, *splits.surrogates):
        arrays = (each.kind, each.feature, splits.n_branches, each.missing, each.start, each.stop, each.cut)
        lengths = set(map(len, (*arrays, each.threshold, *each.notes.values())))
        if (
            lengths != {len(splits.kind)}
            or (each.custom is not None and len(each.custom) != len(splits))
            or len(each.points) != len(each.branches)
        ):
            raise ValueError("the arrays of the splits differ in length")
        try:
            node, error = _find_first_error(*arrays, each.points, each.branches, n_features, each is splits)
        except TypeError:
            raise ValueError("the arrays of the splits must be flat and contiguous, of int64 or float64") from None
        if node >= 0:
            raise ValueError(f"node {node} {_ERRORS[error]}")
    if splits.custom is not None or np.count_nonzero(splits.kind == CUSTOM):
        _validate_custom_tests(splits, n_features)


def _validate_custom_tests(splits: Splits, n_features: int) -> None:
    for node, test in enumerate(np.full(len(splits), None) if splits.custom is None else splits.custom):
        if (splits.kind[node] == CUSTOM) != isinstance(test, CustomTest):
            raise ValueError(f"node {node} lacks or has a stray custom test")
        if test is not None:
            features = np.asarray(test.features)
            if features.dtype.kind not in "iu" or not 0 <= features.min() <= features.max() < n_features:
                raise ValueError(f"node {node} tests a feature out of range")
            if test.n_branches > splits.n_branches[node]:
                raise ValueError(f"node {node} has a child out of range")


@kernel
def _find_first_error(
    kind: Ints,
    feature: Ints,
    n_branches: Ints,
    missing: Ints,
    start: Ints,
    stop: Ints,
    cut: Floats,
    points: Floats,
    branches: Ints,
    n_features: int,
    is_primary: bool,
) -> tuple[int, int]:
    for i in range(len(kind)):
        if not NO_TEST <= kind[i] <= (CUSTOM if is_primary else LEVELS):
            return i, 0
        if not 2 <= n_branches[i] < 2**31 if kind[i] != NO_TEST else is_primary and n_branches[i] != 0:
            return i, 1
        if not (0 <= feature[i] < n_features if NO_TEST < kind[i] < CUSTOM else feature[i] == -1):
            return i, 2
        if kind[i] == THRESHOLD and np.isnan(cut[i]):
            return i, 3
        if INTERVALS <= kind[i] <= LEVELS:
            if not 0 <= start[i] < stop[i] <= len(points):
                return i, 4
            for j in range(start[i], stop[i]):
                if np.isnan(points[j]) or (j > start[i] and points[j] <= points[j - 1]):
                    return i, 5
                if not 0 <= branches[j] < n_branches[i]:
                    return i, 7
            if kind[i] == INTERVALS and points[stop[i] - 1] != np.inf:
                return i, 6
        if is_primary and not HEAVIEST <= missing[i] < n_branches[i]:
            return i, 8
    return -1, 0
