"""The pinball gain of every one-vs-rest split of a node, in O(n log n) for n samples and any number of categories.

As in `add_grouping_gains`, the gain is the branches' *lower sums* minus the node's. A set's lower sum is Σ w·y over
the lowest fraction `quantile` of its weight. Each branch is a base set (no samples, the missing ones, the present ones
or all) with one category added or removed, so its lower sum follows from the base's prefix sums and that category.
"""

from treekit.compiled import Floats, Floats2, Floats3Out, FloatsOut, Ints, IntsOut, helper, kernel
from treekit_plugins.criteria.pinball_kernels import CandidateRuns, SortedTarget

EMPTY, MISSING, PRESENT, ALL = range(4)
_END = -1


@helper
def _compute_lower_sum(
    base: Floats2, y: Floats, w: Floats, quantile: float, first: int, following: Ints, sign: int
) -> float:
    """Return the lower sum of a base set with a category added (`sign` 1) or removed (-1).

    base[r] has Σ w and Σ w·y over the ranks below r. The category's ranks form a linked list: first, following[first]…
    """
    category_weight = 0.0
    rank = first
    while rank != _END:
        category_weight += w[rank]
        rank = following[rank]
    target_weight = quantile * (base[len(y), 0] + sign * category_weight)
    # Narrow the quantile's rank to [lower, upper], in which only `upper` can belong to the category.
    weight_below = sum_below = 0.0
    lower = 0
    rank = first
    while rank != _END and base[rank + 1, 0] + weight_below + sign * w[rank] < target_weight:
        weight_below += sign * w[rank]
        sum_below += sign * w[rank] * y[rank]
        lower = rank + 1
        rank = following[rank]
    upper = len(y) - 1 if rank == _END else rank
    while lower < upper:
        middle = (lower + upper) >> 1
        if base[middle + 1, 0] + weight_below < target_weight:
            lower = middle + 1
        else:
            upper = middle
    return base[lower, 1] + sum_below + (target_weight - base[lower, 0] - weight_below) * y[upper]


@kernel
def add_one_vs_rest_gains(
    target: SortedTarget,
    quantile: float,
    runs: CandidateRuns,
    candidate_of_sample: Ints,
    position_of_rank: IntsOut,
    first: IntsOut,
    following: IntsOut,
    bases: Floats3Out,
    gains: FloatsOut,
) -> None:
    """Add to `gains` the decrease in total loss of each candidate, which isolates one category in branch 0."""
    rank, residuals, weights = target
    node_starts, candidate_offsets, samples, offsets, present_counts, missing_branch = runs
    for run in range(len(node_starts)):
        sample_count = offsets[run + 1] - offsets[run]
        y = residuals[node_starts[run] :][:sample_count]
        w = weights[node_starts[run] :][:sample_count]
        for position in range(offsets[run], offsets[run + 1]):
            position_of_rank[rank[samples[position]]] = position
        first[candidate_offsets[run] : candidate_offsets[run + 1]] = _END
        for r in range(sample_count - 1, -1, -1):
            candidate = candidate_of_sample[position_of_rank[r]]
            if candidate >= 0:
                following[r] = first[candidate]
                first[candidate] = r
        bases[:, 0] = 0
        for r in range(sample_count):
            subset = MISSING if position_of_rank[r] >= offsets[run] + present_counts[run] else PRESENT
            for base in range(len(bases)):
                weight = w[r] if base in (subset, ALL) else 0.0
                bases[base, r + 1, 0] = bases[base, r, 0] + weight
                bases[base, r + 1, 1] = bases[base, r, 1] + weight * y[r]
        missing_sum = _compute_lower_sum(bases[MISSING], y, w, quantile, _END, following, 0)
        present_sum = _compute_lower_sum(bases[PRESENT], y, w, quantile, _END, following, 0)
        node_sum = _compute_lower_sum(bases[ALL], y, w, quantile, _END, following, 0)
        for candidate in range(candidate_offsets[run], candidate_offsets[run + 1]):
            branch = missing_branch[candidate]
            left = bases[MISSING if branch == 0 else EMPTY]
            right = bases[ALL if branch == 1 else PRESENT]
            gain = _compute_lower_sum(left, y, w, quantile, first[candidate], following, 1)
            gain += _compute_lower_sum(right, y, w, quantile, first[candidate], following, -1)
            gains[candidate] += gain + (missing_sum if branch > 1 else 0.0) - (present_sum if branch < 0 else node_sum)
