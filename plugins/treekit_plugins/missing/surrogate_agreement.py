"""Measuring how well each feature can reproduce a node's binary split.

The *agreement* of a surrogate is the weight of the samples that it sends to the same branch as the split does. The
kernels read sums with one slot per branch: first the weight, and last the number of samples that the split routes.
"""

import math
from typing import NamedTuple

import treekit as tk
from treekit.compiled import (
    Floats,
    Floats2,
    Floats2Out,
    Ints,
    Ints2Out,
    Ints32,
    Ints32Out,
    IntsOut,
    inline,
    kernel,
    uint64,
)

# As in rpart, a surrogate needs this many samples in each branch.
_MIN_SAMPLES = 2
NO_BRANCH = -1


class BranchInfo(NamedTuple):
    weights: Floats2  # (n_nodes, 2): the weight that the split sends to each branch
    left_branches: Floats  # the branch that CART calls the left one


@kernel
def fill_agreement_statistics(
    offsets: Ints,
    branches: Ints32,
    weights: Floats,
    node_weights: Floats,
    values: Floats2Out,
    slots: Ints32Out,
    branch_weights: Floats2Out,
) -> None:
    """Fill in the `values` and `slots` of the statistics, and the weight of each node's two branches.

    If `values` has a single row, all weights are 1. Otherwise they are scaled to integers, so that sums are exact.
    """
    for node in range(len(node_weights)):
        scale = math.ldexp(1.0, min(52 - math.frexp(node_weights[node])[1], 1023)) if len(values) > 1 else 1.0
        total = right_weight = 0.0
        for i in range(uint64(offsets[node]), uint64(offsets[node + 1])):
            is_routed = 1.0 * (branches[i] >= 0)
            weight = max(float(int(weights[i] * scale)), 1.0) * is_routed
            slots[i] = branches[i] == 1
            values[uint64(len(values) - 1), i] = is_routed
            values[0, i] = weight
            total += weight
            right_weight += weight * (branches[i] == 1)
        if total == 0:  # a leaf, which is not summed; if all weights are 1, the sums need no row counts
            values[0, offsets[node] : offsets[node + 1]] = 1
        branch_weights[node, 0] = total - right_weight
        branch_weights[node, 1] = right_weight


@inline
def _get_present_weights(sums: tk.ValueSums, pair: int, branch_info: BranchInfo) -> tuple[float, float]:
    """Return the weight in each branch of the samples for which the feature is not missing."""
    weights = branch_info.weights[sums.node[pair]]
    return weights[0] - sums.missing_sums[pair, 0], weights[1] - sums.missing_sums[pair, sums.sums.shape[1] // 2]


@inline
def _get_min_agreement(weights: Floats) -> float:
    """A surrogate must beat sending every sample to the heavier branch."""
    return max(weights[0], weights[1]) + 1 + math.floor(tk.TIE * min(weights[0], weights[1]))


@kernel
def find_surrogate_thresholds(
    sums: tk.ValueSums, branch_info: BranchInfo, agreements: Floats2Out, results: Ints2Out
) -> int:
    """Set `agreements` (nodes × features) for the pairs that have a surrogate, and return their number.

    Each gets a column of `results`: the node, the feature, the codes below and above the threshold, and the branch of
    the lower values. The scan runs downward, so that the lowest of tied thresholds wins.
    """
    width = uint64(sums.sums.shape[1] // 2)
    count = 0
    for pair, node in enumerate(sums.node):
        values = sums.sums[sums.offsets[pair] : sums.offsets[pair + 1]]
        left_weight, right_weight = _get_present_weights(sums, pair, branch_info)
        min_agreement = _get_min_agreement(branch_info.weights[node])
        tolerance = math.floor(tk.TIE * (branch_info.weights[node, 0] + branch_info.weights[node, 1]))
        first = 0
        sample_count = 0.0
        while first < len(values) and sample_count < _MIN_SAMPLES:
            sample_count += values[first, width - uint64(1)] + values[first, -1]
            first += 1
        best = upper_balance = sample_count = 0.0
        best_position = lower_branch = 0
        for position in range(len(values) - 1, first - 1, -1):
            value = values[uint64(position)]
            upper_balance += value[0] - value[width]
            sample_count += value[width - uint64(1)] + value[width + width - uint64(1)]
            forward = left_weight - upper_balance
            reverse = right_weight + upper_balance
            if max(forward, reverse) >= min_agreement and sample_count >= _MIN_SAMPLES:
                lower_branch = int(forward < min_agreement)
                best = reverse if lower_branch else forward
                best_position = sums.offsets[pair] + position
                min_agreement = max(min_agreement, best - tolerance)
        if best:
            agreements[node, sums.feature[pair]] = best
            results[0, count] = node
            results[1, count] = sums.feature[pair]
            results[2, count] = sums.codes[best_position - 1]
            results[3, count] = sums.codes[best_position]
            results[4, count] = lower_branch
            count += 1
    return count


@kernel
def find_surrogate_subsets(
    sums: tk.ValueSums, branch_info: BranchInfo, agreements: Floats2Out, branches: IntsOut
) -> None:
    """Set `agreements` (nodes × features), and send each category to its heavier branch, or to NO_BRANCH."""
    width = sums.sums.shape[1] // 2
    for pair, node in enumerate(sums.node):
        left_weight, right_weight = _get_present_weights(sums, pair, branch_info)
        tolerance = math.floor(tk.TIE * (branch_info.weights[node, 0] + branch_info.weights[node, 1]))
        branch_if_tied = int(branch_info.left_branches[node] != 1)
        if abs(right_weight - left_weight) > tolerance:
            branch_if_tied = int(right_weight > left_weight)
        agreement = agreeing_count = disagreeing_count = 0.0
        for category in range(sums.offsets[pair], sums.offsets[pair + 1]):
            value = sums.sums[category]
            balance = value[0] - value[width]
            branch = branch_if_tied if abs(balance) <= tolerance else int(balance < 0)
            agreement += value[branch * width]
            agreeing_count += value[(branch + 1) * width - 1]
            disagreeing_count += value[(2 - branch) * width - 1]
            branches[category] = branch if value[0] + value[width] else NO_BRANCH
        # rpart drops a surrogate on categories that is perfect or nearly so.
        min_agreement = _get_min_agreement(branch_info.weights[node])
        if min(agreeing_count, disagreeing_count) >= _MIN_SAMPLES and agreement >= min_agreement:
            agreements[node, sums.feature[pair]] = agreement
