"""Treating values within a minimum distance as equal, for the `gaps` of `Search.offer_cuts`."""

from typing import NamedTuple

import numpy as np

from treekit.arrays import Array
from treekit.compiled import Floats, Ints, IntsOut, Keys, KeysOut, helper, inline, kernel, uint64
from treekit.grow.features.batch_features import BatchFeatures, get_key_index
from treekit.grow.features.ordered_samples import decode_value, get_value_code
from treekit.grow.features.sort_keys import ONE, RANK_SHIFT, count_non_missing, get_index, get_rank
from treekit.grow.features.sorted_columns import SortedColumns


class MinDistances(NamedTuple):
    """By feature; both are empty if no feature has a minimum distance."""

    values: Floats
    ranks: Ints  # values whose ranks differ by more than this are not close, which saves reading them from X


NO_MIN_DISTANCES = MinDistances(np.empty(0), np.empty(0, np.int64))


def get_min_distances(columns: SortedColumns, distances: Array) -> MinDistances:
    """Measure the rank distances, unless an ancestor of the batch has done so for the same `distances`."""
    if columns.close_rank_distances is None or columns.close_rank_distances[0].tobytes() != distances.tobytes():
        rank_distances = np.zeros(len(distances), np.int64)
        _measure_rank_distances(columns.ready().features, distances, rank_distances)
        columns.close_rank_distances = (distances, rank_distances)
    return MinDistances(*columns.close_rank_distances)


@inline
def _get_value(features: BatchFeatures, node: int, feature: int, key: int) -> float:
    return decode_value(features, feature, get_value_code(features, node, feature, key))


@kernel
def _measure_rank_distances(features: BatchFeatures, distances: Floats, rank_distances: IntsOut) -> None:
    for feature in range(len(distances)):
        if features.key_rows[feature] < 0:
            rank_distances[feature] = features.binned.bin_counts[feature]
            continue
        for node in range(len(features.may_vary) if distances[feature] > 0 else 0):
            if features.may_vary[node, feature]:
                keys = features.keys[get_key_index(features, node, feature)]
                first = 0
                for i in range(1, count_non_missing(keys)):
                    value = _get_value(features, node, feature, keys[i])
                    while first < i and _get_value(features, node, feature, keys[first]) + distances[feature] < value:
                        first += 1
                    rank_distance = np.int64(get_rank(keys[i]) - get_rank(keys[first]))
                    rank_distances[feature] = max(rank_distances[feature], rank_distance)


@helper
def _renumber_ranks(
    features: BatchFeatures, distances: MinDistances, node: int, feature: int, keys: Keys, merged: KeysOut
) -> None:
    present_count = count_non_missing(keys)
    max_rank_distance = uint64(distances.ranks[feature])
    rank = uint64(0)
    for i in range(present_count):
        previous = keys[uint64(max(i - 1, 0))]
        rank_distance = get_rank(keys[i]) - get_rank(previous)
        if rank_distance - ONE < max_rank_distance:
            lower = _get_value(features, node, feature, previous)
            rank_distance = uint64(lower + distances.values[feature] < _get_value(features, node, feature, keys[i]))
        rank += min(rank_distance, ONE)
        merged[i] = rank << RANK_SHIFT | get_index(keys[i])
    for i in range(present_count, len(keys)):
        merged[i] = keys[i]


@inline
def merge_close_values(
    features: BatchFeatures, distances: MinDistances, node: int, feature: int, keys: Keys, buffer: KeysOut
) -> tuple[Keys, int]:
    """Return `keys` with equal ranks for neighbours within the feature's distance, and the non-missing count."""
    if len(distances.values) and distances.values[feature] > 0:
        _renumber_ranks(features, distances, node, feature, keys, buffer)
        keys = buffer[: len(keys)]
    return keys, count_non_missing(keys)
