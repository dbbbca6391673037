"""Finding each node's best surrogates, and writing them as splits."""

import math
from typing import Any, NamedTuple

import numpy as np

import treekit as tk
from treekit.compiled import Floats, Floats2, Floats2Out, Floats3Out, FloatsOut, Ints, Ints2Out, IntsOut, inline, kernel
from treekit_plugins.missing.surrogate_agreement import (
    NO_BRANCH,
    BranchInfo,
    find_surrogate_subsets,
    find_surrogate_thresholds,
)
from treekit_plugins.splitters.categorical.ordered import convert_thresholds_to_subsets

_INT_FIELDS = 6  # kind, feature, n_branches, missing, start, stop
_FLOAT_FIELDS = 4  # threshold, cut, and the notes agree and adj
_NO_CATEGORIES = (np.empty(0), np.empty(0, np.int64))


class _Candidates(NamedTuple):
    """The best surrogate on each feature. Arrays are nodes × features, and valid where the agreement is positive."""

    agreements: Floats2Out
    bounds: Floats3Out  # the values around a threshold, or the range of a subset in `categories`
    lower_branches: Ints2Out  # the branch of the values below a threshold, or NO_BRANCH for a subset


class _SplitArrays(NamedTuple):
    """The fields of one Splits per rank of surrogate."""

    ints: Ints2Out
    floats: Floats2Out
    points: Floats2Out
    branches: Ints2Out
    point_counts: IntsOut


def find_surrogates(
    nodes: tk.Nodes,
    splits: tk.Splits,
    statistics: tk.Statistics,
    branch_info: BranchInfo,
    max_count: int,
    is_strict: bool,
) -> tuple[tk.Splits, ...]:
    """Return the best surrogates in order. With `is_strict`, a value on a threshold goes right."""
    schema = nodes.table.schema
    shape = (len(nodes), len(schema))
    candidates = _Candidates(np.zeros(shape), np.empty((2, *shape)), np.full(shape, NO_BRANCH))
    mask = (np.arange(len(schema))[:, None] != splits.feature) & (splits.n_branches > 0)

    def search_thresholds(sums: tk.ValueSums) -> None:
        results = np.empty((5, len(sums.node)), np.int64)
        results = results[:, : find_surrogate_thresholds(sums, branch_info, candidates.agreements, results)]
        node, feature = results[0], results[1]
        values = nodes.columns.get_values(np.concatenate((feature, feature)), results[2:4].ravel())
        candidates.bounds[:, node, feature] = values.reshape(2, -1)
        candidates.lower_branches[node, feature] = results[4]

    def search_subsets(sums: tk.ValueSums) -> tuple[tk.ValueSums, tk.Array, tk.Ints]:
        branches = np.empty(len(sums.codes), np.int64)
        find_surrogate_subsets(sums, branch_info, candidates.agreements, branches)
        return sums, nodes.columns.get_values(sums.feature.repeat(np.diff(sums.offsets)), sums.codes), branches

    categories, category_branches = _NO_CATEGORIES
    if schema.is_all_numeric:
        nodes.map_value_sums(search_thresholds, mask, statistics)
    else:
        # An ordered categorical feature is searched like a numeric one, by its codes.
        is_unordered = (schema.is_categorical & ~schema.is_ordered_categorical)[:, None]
        if not is_unordered.all():
            nodes.map_value_sums(search_thresholds, mask & ~is_unordered, statistics)
        for sums, values, branches in nodes.map_value_sums(search_subsets, mask & is_unordered, statistics):
            candidates.bounds[:, sums.node, sums.feature] = len(categories) + np.array(
                [sums.offsets[:-1], sums.offsets[1:]]
            )
            categories = np.concatenate((categories, values))
            category_branches = np.concatenate((category_branches, branches))

    max_count = min(max_count, len(schema))
    capacity = len(categories) + 2 * len(nodes)
    arrays = _SplitArrays(
        ints=np.empty((_INT_FIELDS * max_count, len(nodes)), np.int64),
        floats=np.empty((_FLOAT_FIELDS * max_count, len(nodes))),
        points=np.empty((max_count, capacity)),
        branches=np.empty((max_count, capacity), np.int64),
        point_counts=np.empty(max_count, np.int64),
    )
    count = _write_surrogates(candidates, branch_info.weights, categories, category_branches, is_strict, arrays)
    ints = list(arrays.ints[: _INT_FIELDS * count])
    floats = list(arrays.floats[: _FLOAT_FIELDS * count])
    has_ordered = schema.is_ordered_categorical.any()
    surrogates = []
    for rank, point_count in enumerate(arrays.point_counts[:count].tolist()):
        threshold, cut, agree, adj = floats[_FLOAT_FIELDS * rank : _FLOAT_FIELDS * (rank + 1)]
        points = (arrays.points[rank, :point_count].copy(), arrays.branches[rank, :point_count].copy())
        fields: tuple[Any, ...] = (
            *ints[_INT_FIELDS * rank : _INT_FIELDS * (rank + 1)],
            threshold,
            cut,
            *points,
            None,
            (),
        )
        surrogate = tk.Splits(*fields, notes={"agree": agree, "adj": adj})  # type: ignore[misc]
        surrogates.append(convert_thresholds_to_subsets(surrogate, nodes.table) if has_ordered else surrogate)
    return tuple(surrogates)


@inline
def _pop_best(agreements: FloatsOut, tolerance: float) -> tuple[int, float]:
    """Return the first feature of greatest agreement, or -1, and that agreement, which is then set to 0."""
    best_feature = -1
    best = 0.0
    for feature in range(len(agreements)):
        if agreements[feature] > best + tolerance:
            best_feature = feature
            best = agreements[feature]
    if best_feature >= 0:
        agreements[best_feature] = 0
    return best_feature, best


@inline
def _compute_threshold(lower: float, upper: float, is_strict: bool) -> tuple[float, float]:
    """Return the `threshold` and the `cut` of a split between two values."""
    midpoint = tk.compute_midpoint(lower, upper)
    if not is_strict:
        return midpoint, midpoint
    return (np.nextafter(lower, np.inf), lower) if midpoint == lower else (midpoint, np.nextafter(midpoint, -np.inf))


@kernel
def _write_surrogates(
    candidates: _Candidates,
    branch_weights: Floats2,
    categories: Floats,
    category_branches: Ints,
    is_strict: bool,
    arrays: _SplitArrays,
) -> int:
    """Write each node's best surrogate, its second best and so on, and return how many ranks are used."""
    for rank in range(len(arrays.point_counts)):
        ints = arrays.ints[_INT_FIELDS * rank :]
        floats = arrays.floats[_FLOAT_FIELDS * rank :]
        points = arrays.points[rank]
        branches = arrays.branches[rank]
        point_count = 0
        is_used = False
        for node in range(len(branch_weights)):
            total = branch_weights[node, 0] + branch_weights[node, 1]
            min_branch_weight = min(branch_weights[node, 0], branch_weights[node, 1])
            feature, agreement = _pop_best(candidates.agreements[node], math.floor(tk.TIE * total))
            kind = tk.NO_TEST
            start = point_count
            floats[:_FLOAT_FIELDS, node] = np.nan
            if feature >= 0:
                is_used = True
                lower, upper = candidates.bounds[0, node, feature], candidates.bounds[1, node, feature]
                floats[2, node] = agreement / total
                floats[3, node] = (agreement - total + min_branch_weight) / min_branch_weight
                if candidates.lower_branches[node, feature] == NO_BRANCH:
                    kind = tk.LEVELS
                    for i in range(int(lower), int(upper)):
                        points[point_count] = categories[i]
                        branches[point_count] = category_branches[i]
                        point_count += category_branches[i] != NO_BRANCH
                else:
                    kind = tk.THRESHOLD
                    floats[0, node], floats[1, node] = _compute_threshold(lower, upper, is_strict)
                    if candidates.lower_branches[node, feature] == 1:
                        kind = tk.INTERVALS
                        points[start], branches[start] = floats[1, node], 1
                        points[start + 1], branches[start + 1] = np.inf, 0
                        point_count += 2
            ints[0, node] = kind
            ints[1, node] = feature
            ints[2, node] = 2 * (feature >= 0)
            ints[3, node] = tk.STAYS
            ints[4, node] = start
            ints[5, node] = point_count
        if not is_used:
            return rank
        arrays.point_counts[rank] = point_count
    return len(arrays.point_counts)
