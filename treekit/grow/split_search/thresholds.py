"""From a position in a sorted feature to its threshold, and to the branch of each sample.

A threshold candidate is identified by an *index*: for a presorted feature its position in the node's keys, and for a
binned one the complement of the two bins around it.
"""

from typing import NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    Floats2,
    Floats2Out,
    Ints,
    Ints2Out,
    Ints32Out,
    IntsOut,
    Keys,
    inline,
    prefetch,
    uint32,
    uint64,
)
from treekit.grow.features.batch_features import BatchFeatures, get_key_index
from treekit.grow.features.ordered_samples import decode_value, get_value_code
from treekit.grow.features.sort_keys import count_non_missing, get_index, get_rank
from treekit.grow.features.sorted_columns import SortedColumns
from treekit.grow.node_batch import Nodes
from treekit.grow.split_search.candidates import Candidates
from treekit.runtime.compiler import unchecked_kernel
from treekit.tree.routing import ALREADY_ROUTED, UNPLACED
from treekit.tree.splits import HEAVIEST, NO_TEST, STAYS, THRESHOLD, Splits
from treekit.tree.thresholds import compute_midpoint

_BIN_BITS = 16
_MISSING_BIN = (1 << _BIN_BITS) - 1
_PREFETCH_DISTANCE = 48
_MAX_CACHED_BINS = 1 << 19
# Below this many samples, X is in cache and routing by its values is fast enough.
_MIN_SAMPLES_TO_ROUTE_BY_INDEX = 4096
_ONE_PER_NODE = np.empty(0, np.int64)


@inline
def encode_position(features: BatchFeatures, feature: int, keys: Keys, position: int) -> int:
    """Return the index of the threshold between keys[position - 1] and keys[position]."""
    if features.key_rows[feature] >= 0:
        return position
    lower_bin = np.int64(get_rank(keys[position - 1]))
    return ~(lower_bin << _BIN_BITS | np.int64(get_rank(keys[position])) & _MISSING_BIN)  # type: ignore[return-value]


class ChosenThresholds(NamedTuple):
    """The threshold that the search found for each node of a batch. It routes samples without reading X."""

    batch: BatchFeatures
    features: Ints  # -1 for a node without one
    indices: Ints
    values: Floats2  # rows: the threshold, and the feature values below and above it

    def route(self, nodes: Nodes, splits: Splits, kinds: IntsOut, branches: Ints32Out) -> None:
        """Route the nodes whose split partitions them as their threshold does, and mark those in `kinds`."""
        nodes.in_ranges(_route_by_indices, self, splits.feature, splits.cut, kinds, branches)

    def is_between_values(self, splits: Splits) -> np.ndarray:
        return (splits.feature == self.features) & (self.values[1] < splits.cut) & (splits.cut < self.values[2])


class ThresholdSource(NamedTuple):
    """The source of the threshold candidates of a batch."""

    batch: Nodes
    columns: SortedColumns

    def make_splits(self, indices: Ints, features: Ints, nodes: Ints) -> Splits:
        features, indices, nodes = np.array([features, indices, nodes], np.int64)
        return make_threshold_splits(self, features, indices, nodes)

    def get_layout(self, candidates: Candidates) -> dict[str, Ints]:
        samples, offsets, present_counts = self.columns.in_order(candidates.run_feature, candidates.run_node)
        left_counts = candidates.n_rows[0]
        if candidates.missing_branch is not None:
            left_counts = left_counts - (candidates.missing_branch == 0) * candidates.spread(candidates.run_n_missing)
        return {"entries": samples, "offsets": offsets, "n_known": present_counts, "n_low": left_counts}


def make_threshold_splits(source: ThresholdSource, features: Ints, indices: Ints, nodes: Ints | None = None) -> Splits:
    """Return the splits at `indices`, and leaves where the feature is -1. By default split i is for node i."""
    batch, columns = source
    values = np.empty((3, len(features)))
    fields = np.empty((4, len(features)), np.int64)
    arguments = (columns.features, features, indices, values, fields)
    if nodes is not None:
        _compute_thresholds(0, len(features), nodes, *arguments)
    else:
        batch.in_ranges(_compute_thresholds, _ONE_PER_NODE, *arguments, per_entry=0)
        if len(batch.rows) >= _MIN_SAMPLES_TO_ROUTE_BY_INDEX:
            batch.chosen_thresholds = ChosenThresholds(columns.features, features, indices, values)
    kind, branch_count, missing, zeros = fields[0], fields[1], fields[2], fields[3]
    threshold = values[0]
    return Splits(kind, features, branch_count, missing, zeros, zeros, threshold, threshold)


@unchecked_kernel
def _compute_thresholds(
    first: int,
    stop: int,
    nodes: Ints,
    batch: BatchFeatures,
    features: Ints,
    indices: Ints,
    values: Floats2Out,
    fields: Ints2Out,
) -> None:
    """Fill in `ChosenThresholds.values`, and the `fields` kind, n_branches, missing and start of Splits.

    The threshold is inf for a split of the non-missing values against the missing ones.
    """
    for i in range(first, stop):
        feature = features[i]
        values[1, i] = values[2, i] = np.nan
        if feature >= 0 and indices[i] < 0:
            values[1, i] = decode_value(batch, feature, ~indices[i] >> _BIN_BITS)
            upper_bin = ~indices[i] & _MISSING_BIN
            if upper_bin != _MISSING_BIN:
                values[2, i] = decode_value(batch, feature, upper_bin)
        elif feature >= 0:
            node = nodes[i] if len(nodes) else i
            keys = batch.keys[get_key_index(batch, node, feature)]
            values[1, i] = decode_value(batch, feature, get_value_code(batch, node, feature, keys[indices[i] - 1]))
            values[2, i] = decode_value(batch, feature, get_value_code(batch, node, feature, keys[indices[i]]))
    for i in range(first, stop):  # a separate loop, so that the cache misses above overlap
        is_split = features[i] >= 0
        values[0, i] = np.nan
        if is_split:
            values[0, i] = np.inf if np.isnan(values[2, i]) else compute_midpoint(values[1, i], values[2, i])
            if not batch.binned.is_lossless and not np.isnan(values[2, i]):
                values[0, i] = values[1, i]  # the edge, since the next value may be directly above it
                values[2, i] = np.nextafter(values[1, i], np.inf)
        fields[0, i] = THRESHOLD if is_split else NO_TEST
        fields[1, i] = 2 * is_split
        fields[2, i] = HEAVIEST if is_split else STAYS
        fields[3, i] = 0


@unchecked_kernel
def _route_by_indices(
    first_node: int,
    stop_node: int,
    chosen: ChosenThresholds,
    features: Ints,
    cuts: Floats,
    kinds: IntsOut,
    all_branches: Ints32Out,
) -> None:
    batch = chosen.batch
    bins = batch.binned.bins
    for node in range(first_node, stop_node):
        feature = features[node]
        is_equivalent = (
            feature == chosen.features[node] and chosen.values[1, node] <= cuts[node] < chosen.values[2, node]
        )
        if kinds[node] != THRESHOLD or not is_equivalent:
            continue
        kinds[node] = ALREADY_ROUTED
        start = batch.offsets[node]
        branches = all_branches[start : batch.offsets[node + 1]]
        index = chosen.indices[node]
        if index < 0:
            column = batch.binned.columns[feature]
            missing_bin = batch.binned.bin_counts[feature]
            for i in range(len(branches)):
                if bins.size > _MAX_CACHED_BINS:
                    prefetch(bins, batch.rows[uint64(min(start + i + _PREFETCH_DISTANCE, len(batch.rows) - 1))], column)
                bin_index = bins[uint32(batch.rows[uint64(start + i)]), uint64(column)]
                branches[i] = UNPLACED if bin_index == missing_bin else bin_index > ~index >> _BIN_BITS
            continue
        keys = batch.keys[get_key_index(batch, node, feature)]
        present_count = count_non_missing(keys)
        is_right_larger = 2 * index < present_count
        branches[:] = is_right_larger
        for key in keys[:index] if is_right_larger else keys[index:present_count]:
            branches[get_index(key)] = not is_right_larger
        for key in keys[present_count:]:
            branches[get_index(key)] = UNPLACED
