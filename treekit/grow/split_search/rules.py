"""The rules that every evaluator follows: branch size limits, the side of missing values, and tie-breaking."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treekit.arrays import Array
from treekit.compiled import Floats, Floats2, Keys, KeysOut, inline, uint64
from treekit.grow.features.ordered_samples import OrderedSamples, count_rows
from treekit.grow.features.sort_keys import get_index
from treekit.hooks.results import BranchLimit
from treekit.tree.tree import TIE

# Where missing values count while a binary split is scored. LEFT and RIGHT are also branch numbers.
LEFT, RIGHT, OMITTED = range(3)
_NO_MIN_WEIGHT = np.zeros((1, 1))


class SplitRules(NamedTuple):
    """The rules of one batch, for a kernel."""

    min_rows: int
    min_weights: Floats2  # 1 × 1, or features × nodes
    omits_missing: bool
    tolerances: Floats  # by node


def merge_limits(
    limits: Sequence[BranchLimit], shape: tuple[int, ...], omits_missing: bool, tolerances: Array
) -> SplitRules:
    """Return the rules under which a branch keeps all `limits`. `shape` is features × nodes."""
    min_rows = 1
    min_weights = _NO_MIN_WEIGHT
    for limit in limits:
        min_rows = max(min_rows, int(limit.rows))
        if type(limit.weight) is not float or limit.weight:
            min_weights = np.maximum(min_weights, np.asarray(limit.weight, np.float64))
    if min_weights.size > 1 and not (min_weights.shape == shape and min_weights.flags.c_contiguous):
        min_weights = np.ascontiguousarray(min_weights + np.zeros(shape))
    return SplitRules(min_rows, min_weights, omits_missing, tolerances)


@inline
def get_min_weight(rules: SplitRules, node: int, feature: int) -> float:
    return rules.min_weights[0, 0] if rules.min_weights.size == 1 else rules.min_weights[feature, node]


@inline
def is_large_enough(row_count: Any, weight: Any, min_rows: int, min_weight: Any) -> Any:
    """Whether a branch keeps a size limit. It takes numbers in a kernel, and arrays in NumPy."""
    return (row_count >= min_rows) & (weight >= min_weight)


@inline
def get_score_to_beat(best_score: Any, tolerance: Any) -> Any:
    """Return the score that a later candidate must exceed, so that the first of tied candidates wins."""
    return best_score + np.maximum(tolerance, TIE * np.minimum(np.abs(best_score), 1e300))


@inline
def count_missing_sides(rules: SplitRules, has_missing: bool) -> int:
    """Return how many placements of the missing values a binary split is scored with."""
    return 2 if has_missing and not rules.omits_missing else 1


@inline
def get_missing_side(rules: SplitRules, has_missing: bool, attempt: int) -> int:
    """Return the placement of an attempt. The right side comes first, and so wins a tie."""
    return OMITTED if has_missing and rules.omits_missing else RIGHT - attempt


@inline
def arrange_keys(keys: Keys, present_count: int, side: int, buffer: KeysOut) -> tuple[Keys, int]:
    """Return `keys` with the missing values first, last or removed, so that a scan need not know of them.

    The second result is the number of keys that now precede the non-missing ones.
    """
    if side != LEFT:
        return keys[: present_count if side == OMITTED else len(keys)], 0
    missing_count = len(keys) - present_count
    for i in range(missing_count):
        buffer[i] = keys[present_count + i]
    for i in range(present_count):
        buffer[missing_count + i] = keys[i]
    return buffer[: len(keys)], missing_count


@inline
def _count_items_to_limit(samples: OrderedSamples, keys: Keys, min_rows: int, min_weight: float, from_end: bool) -> int:
    """Return the fewest items at one end of `keys` that make a large enough branch, or all of them."""
    row_count = 0
    weight = 0.0
    for i in range(len(keys)):
        key = keys[uint64(len(keys) - 1 - i if from_end else i)]
        row_count += count_rows(samples, key)
        weight += samples.weights[get_index(key)]
        if is_large_enough(row_count, weight, min_rows, min_weight):
            return i + 1
    return len(keys)


@inline
def find_admissible_positions(
    samples: OrderedSamples, keys: Keys, shift: int, min_rows: int, min_weight: float
) -> tuple[int, int]:
    """Return the range of positions p at which keys[:p] and keys[p:] are both large enough.

    The first `shift` keys are missing values, which are not split off by themselves on the left side.
    """
    if min_rows == 1 and min_weight <= 0:
        return shift + 1, len(keys)
    first = _count_items_to_limit(samples, keys, min_rows, min_weight, False)
    return max(first, shift + 1), len(keys) + 1 - _count_items_to_limit(samples, keys, min_rows, min_weight, True)
