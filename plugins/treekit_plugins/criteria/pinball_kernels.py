"""Kernels for the pinball loss. A sample's rank is its index among the sorted targets of its node."""

from typing import NamedTuple

import numpy as np

from treekit.compiled import Floats, Floats2, Floats2Out, FloatsOut, Ints, Ints2, Ints2Out, IntsOut, helper, kernel

_EPSILON = float(np.finfo(np.float64).eps)


class SortedTarget(NamedTuple):
    rank: Ints  # by sample
    # By node, and by rank within a node:
    residuals: Floats
    weights: Floats


class CandidateRuns(NamedTuple):
    """A block of candidate splits. A run is the candidates of one (feature, node) pair, as in `tk.Candidates`."""

    node_starts: Ints  # by run, the offset of its node in the batch
    candidate_offsets: Ints
    samples: Ints  # run r has samples[offsets[r]:offsets[r + 1]], with the missing values last
    offsets: Ints
    present_counts: Ints  # by run, the number of non-missing values
    missing_branch: Ints  # by candidate; -1 if the missing values are not scored


@kernel
def rank_in_nodes(by_target: Ints, node: Ints, offsets: Ints, counts: IntsOut, rank: IntsOut, order: IntsOut) -> None:
    """Scatter the samples of `by_target`, which is sorted by target, to their nodes. `counts` must be zero."""
    for sample in by_target:
        rank[sample] = counts[node[sample]]
        order[offsets[node[sample]] + rank[sample]] = sample
        counts[node[sample]] += 1


@kernel
def locate_quantiles(offsets: Ints, weights: Floats, quantile: float, lower: IntsOut, upper: IntsOut) -> None:
    """Find the positions that enclose each node's quantile. They differ if it falls exactly between two values."""
    for node in range(len(lower)):
        start = offsets[node]
        stop = offsets[node + 1]
        total = 0.0
        for i in range(start, stop):
            total += weights[i]
        target_weight = quantile * total
        tolerance = (stop - start) * _EPSILON * total
        position = start
        cumulative = weights[start]
        while position + 1 < stop and cumulative < target_weight - tolerance:
            position += 1
            cumulative += weights[position]
        lower[node] = position
        upper[node] = position + 1 if position + 1 < stop and cumulative <= target_weight + tolerance else position


@helper
def _track_prefix_losses(
    ranks: Ints, y: Floats, w: Floats, quantile: float, links: Ints2Out, losses: FloatsOut
) -> bool:
    """Set losses[k] to the loss of ranks[:k], removing samples from a sorted linked list and tracking its quantile.

    This takes linear time for similar weights. Return False if uneven weights move the quantile over 16·n steps.
    """
    n = len(ranks)
    previous = links[0]
    following = links[1]
    weight = total = weight_below = total_below = 0.0
    for i in range(n):
        previous[i] = i - 1
        following[i] = i + 1
        weight += w[i]
        total += w[i] * y[i]
    position = 0
    steps_left = 16 * n
    for k in range(n, 0, -1):
        while weight_below > quantile * weight and previous[position] >= 0:
            position = previous[position]
            weight_below -= w[position]
            total_below -= w[position] * y[position]
            steps_left -= 1
        while weight_below + w[position] < quantile * weight and following[position] < n:
            weight_below += w[position]
            total_below += w[position] * y[position]
            position = following[position]
            steps_left -= 1
        if steps_left < 0:
            return False
        losses[k] = quantile * (total - y[position] * weight) + y[position] * weight_below - total_below
        removed = ranks[k - 1]
        left = previous[removed]
        right = following[removed]
        weight -= w[removed]
        total -= w[removed] * y[removed]
        if removed == position:
            position = right if right < n else left
            if right == n and left >= 0:
                weight_below -= w[left]
                total_below -= w[left] * y[left]
        else:
            removed_weight = w[removed] * (removed < position)
            weight_below -= removed_weight
            total_below -= removed_weight * y[removed]
        if left >= 0:
            following[left] = right
        if right < n:
            previous[right] = left
    return True


@helper
def _search_prefix_losses(
    ranks: Ints, y: Floats, w: Floats, quantile: float, sums: Floats2Out, losses: FloatsOut
) -> None:
    """Set losses[k] to the loss of ranks[:k] in O(n log n), with a Fenwick tree of weights and weighted targets."""
    n = len(ranks)
    max_step = 1
    weight = 0.0
    total = 0.0
    while 2 * max_step < n:
        max_step *= 2
    for i in range(n + 1):
        sums[i, 0] = sums[i, 1] = 0.0
    for k in range(n):
        added = ranks[k]
        weight += w[added]
        total += w[added] * y[added]
        i = added + 1
        while i <= n:
            sums[i, 0] += w[added]
            sums[i, 1] += w[added] * y[added]
            i += i & -i
        position = 0
        step = max_step
        weight_below = 0.0
        total_below = 0.0
        while step:
            if position + step < n and weight_below + sums[position + step, 0] < quantile * weight:
                position += step
                weight_below += sums[position, 0]
                total_below += sums[position, 1]
            step >>= 1
        losses[k + 1] = quantile * (total - y[position] * weight) + y[position] * weight_below - total_below


@kernel
def add_threshold_gains(
    target: SortedTarget,
    quantile: float,
    runs: CandidateRuns,
    left_counts: Ints,
    index_buffers: Ints2Out,
    sums: Floats2Out,
    losses: Floats2Out,
    gains: FloatsOut,
) -> None:
    """Add each threshold's decrease in total loss to `gains`.

    A branch is a prefix of one of four sequences: the non-missing samples in ascending or descending feature order,
    with the missing ones last or first. losses[2 · missing_first + branch] holds the losses of all those prefixes.
    """
    rank, residuals, weights = target
    node_starts, candidate_offsets, samples, offsets, present_counts, missing_branch = runs
    for run in range(len(node_starts)):
        run_samples = samples[offsets[run] : offsets[run + 1]]
        start = node_starts[run]
        present_count = present_counts[run]
        n = len(run_samples)
        y = residuals[start : start + n]
        w = weights[start : start + n]
        ranks = index_buffers[2][:n]
        n_missing = n - present_count
        computed_mask = 0
        for i in range(candidate_offsets[run], candidate_offsets[run + 1]):
            missing = missing_branch[i] if n_missing else -1
            # Missing values in a third branch are a prefix of sequence 2.
            left_sequence = 2 if missing == 0 else 0
            right_sequence = 3 if missing == 1 else 1
            needed_mask = (1 << left_sequence | 1 << right_sequence | (4 if missing > 1 else 0)) & ~computed_mask
            for sequence in range(4 if needed_mask else 0):
                if needed_mask >> sequence & 1:
                    shift = n_missing if sequence > 1 else 0
                    for j in range(present_count):
                        ranks[shift + j] = rank[run_samples[present_count - 1 - j if sequence & 1 else j]]
                    for j in range(present_count, n):
                        ranks[j - present_count if sequence > 1 else j] = rank[run_samples[j]]
                    losses[sequence, 0] = 0.0
                    if not _track_prefix_losses(ranks, y, w, quantile, index_buffers, losses[sequence]):
                        _search_prefix_losses(ranks, y, w, quantile, sums, losses[sequence])
            computed_mask |= needed_mask
            branch_loss = losses[left_sequence, left_counts[i] + (n_missing if missing == 0 else 0)]
            branch_loss += losses[right_sequence, present_count - left_counts[i] + (n_missing if missing == 1 else 0)]
            if missing > 1:
                branch_loss += losses[2, n_missing]
            gains[i] += losses[left_sequence, present_count if missing < 0 else n] - branch_loss


@kernel
def add_grouping_gains(
    target: SortedTarget,
    quantile: float,
    runs: CandidateRuns,
    groups: Ints,
    table: Ints2,
    branch_weights: Floats2,
    group_of_rank: IntsOut,
    capacity: FloatsOut,
    gains: FloatsOut,
) -> None:
    """Add the decrease in total loss of each grouping of categories to `gains`, in one pass by rank per candidate.

    A branch's loss is quantile · Σ w·y minus Σ w·y over the lowest fraction `quantile` of its weight. A split does not
    change the first term, so only the second is computed.
    """
    n_branches = branch_weights.shape[1]
    rank, residuals, weights = target
    node_starts, candidate_offsets, samples, offsets, present_counts, missing_branch = runs
    for run in range(len(node_starts)):
        start = node_starts[run]
        n = offsets[run + 1] - offsets[run]
        for j in range(offsets[run], offsets[run + 1]):
            group_of_rank[rank[samples[j]]] = groups[j] if j - offsets[run] < present_counts[run] else -1
        for i in range(candidate_offsets[run], candidate_offsets[run + 1]):
            node_capacity = gain = 0.0
            for branch in range(n_branches):
                capacity[branch] = quantile * branch_weights[i, branch]
                node_capacity += capacity[branch]
            for j in range(n):
                branch = missing_branch[i] if group_of_rank[j] < 0 else table[i, group_of_rank[j]]
                if branch >= 0:
                    in_branch = min(weights[start + j], capacity[branch])
                    in_node = min(weights[start + j], node_capacity)
                    capacity[branch] -= in_branch
                    node_capacity -= in_node
                    gain += (in_branch - in_node) * residuals[start + j]
            gains[i] += gain
