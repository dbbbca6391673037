"""Reading a node's samples in the order of a feature, from either source. Every search kernel starts here:

inputs = get_stack_address(HistogramInputs(...))
count = list_active_features(...)
for index in range(count):
    if index == prepared:
        prepared = prepare_features(inputs, ..., index, count)
    samples = get_ordered_samples(..., workspace.feature_lists[ACTIVE, index])
"""

from typing import NamedTuple

import numpy as np

from treekit.compiled import Floats, Floats2, FloatsOut, Ints32, Keys, Mask2, inline, uint32, uint64
from treekit.grow.features.batch_features import BatchFeatures, SampleStatistics, get_key_index
from treekit.grow.features.histogram_cells import NodeSlots
from treekit.grow.features.sort_keys import get_index, get_rank, has_distinct_ranks
from treekit.grow.features.sorted_index import prefetch_next_node
from treekit.grow.features.workspace import ACTIVE, LIST_START, LIST_STOP, Workspace
from treekit.runtime.intrinsics import call_function


class OrderedSamples(NamedTuple):
    """Sorted keys and the statistics of the items that they index. An item is a sample or a histogram cell."""

    keys: Keys
    slots: Ints32
    weights: Floats
    amounts: Floats2  # those of item i are at amounts[:, amount_offset + i]
    amount_offset: int
    row_counts: Floats  # empty if each item counts as one row
    has_unit_weights: bool


@inline
def list_active_features(
    features: BatchFeatures, mask: Mask2, node: int, start: int, stop: int, workspace: Workspace
) -> int:
    """List the masked features from `start` to `stop` that may vary in `node`, and return their number."""
    count = uint64(0)
    for feature in range(uint64(start), uint64(stop)):  # branchless, since sampled features are unpredictable
        workspace.feature_lists[ACTIVE, count] = feature
        count += uint64(mask[feature, uint64(node)] & features.may_vary[uint64(node), feature])
    return int(np.int64(count))


@inline
def prepare_features(inputs: int, workspace: Workspace, node: NodeSlots, start: int, stop: int) -> int:
    """Make active features readable from index `start` on, as many as fit the histogram, and return where they end."""
    if not workspace.cell_lister:
        return stop
    return call_function(workspace.cell_lister, (inputs, node.node, node.slot_count, start, stop))


@inline
def get_ordered_samples(
    features: BatchFeatures, statistics: SampleStatistics, workspace: Workspace, node: NodeSlots, feature: int
) -> OrderedSamples:
    """Return the samples of a prepared feature. If it turns out to be constant, `may_vary` is cleared."""
    if features.key_rows[feature] >= 0:
        keys = features.keys[get_key_index(features, node.node, feature)]
        prefetch_next_node(
            features.keys, features.key_rows[feature], features.key_starts[node.node] + len(keys), len(keys)
        )
        amount_offset = features.offsets[node.node]
        slots = node.slots
        weights = statistics.weights[amount_offset:]
        amounts = statistics.amounts
        row_counts = weights[:0]
        has_unit_weights = statistics.has_unit_weights
    else:
        cells = workspace.cells
        keys = cells.keys[workspace.feature_lists[LIST_START, feature] : workspace.feature_lists[LIST_STOP, feature]]
        features.may_vary[node.node, feature] = has_distinct_ranks(keys)
        amount_offset = 0
        slots = cells.slots
        weights = cells.channels[0]
        amounts = cells.channels[1 : 1 + len(statistics.amounts)]
        row_counts = weights if statistics.has_unit_weights else weights[:0]
        if statistics.counts_rows:
            row_counts = cells.channels[1 + len(amounts)]
        has_unit_weights = False
    return OrderedSamples(keys, slots, weights, amounts, amount_offset, row_counts, has_unit_weights)


@inline
def count_rows(samples: OrderedSamples, key: int) -> int:
    return int(samples.row_counts[get_index(key)]) if len(samples.row_counts) else 1


@inline
def get_first_sum(samples: OrderedSamples, key: int) -> int:
    """Return the index of the sum that an item's weight goes to. Its amounts go to the following ones."""
    return uint64(uint32(samples.slots[get_index(key)] * (1 + len(samples.amounts))) if len(samples.slots) else 0)


@inline
def add_item(samples: OrderedSamples, key: int, sums: FloatsOut) -> None:
    first = get_first_sum(samples, key)
    sums[first] += samples.weights[get_index(key)]
    if not len(samples.amounts):  # skips the setup of the loop
        return
    for i in range(uint64(len(samples.amounts))):
        sums[first + i + uint64(1)] += samples.amounts[i, uint64(samples.amount_offset) + get_index(key)]


@inline
def add_items(samples: OrderedSamples, keys: Keys, start: int, stop: int, sums: FloatsOut) -> int:
    """Add the items keys[start:stop] to `sums` in order, and return their number of rows.

    An addition in memory waits for the one before it, so the two most common kinds of sums stay in registers.
    """
    positions = range(uint64(start), uint64(stop))
    if len(sums) == 2 and not len(samples.amounts):
        first, second = sums[0], sums[1]
        for i in positions:
            weight = samples.weights[get_index(keys[i])]
            second_weight = weight * samples.slots[get_index(keys[i])]
            first += weight - second_weight
            second += second_weight
        sums[0], sums[1] = first, second
    elif len(sums) == 3 and len(samples.amounts) == 2:
        first, second, third = sums[0], sums[1], sums[2]
        for i in positions:
            first += samples.weights[get_index(keys[i])]
            second += samples.amounts[0, uint64(samples.amount_offset) + get_index(keys[i])]
            third += samples.amounts[1, uint64(samples.amount_offset) + get_index(keys[i])]
        sums[0], sums[1], sums[2] = first, second, third
    else:
        for i in positions:
            add_item(samples, keys[i], sums)
    if not len(samples.row_counts):
        return stop - start
    row_count = 0
    for i in positions:
        row_count += count_rows(samples, keys[i])
    return row_count


@inline
def sum_items(samples: OrderedSamples, keys: Keys, sums: FloatsOut) -> int:
    """Set `sums` to those of the items `keys`, and return their number of rows."""
    for i in range(len(sums)):
        sums[i] = 0
    return add_items(samples, keys, 0, len(keys), sums)


@inline
def get_value_code(features: BatchFeatures, node: int, feature: int, key: int) -> int:
    """Return a number from which `decode_value` gets the value of a key: its bin, or else its row."""
    if features.key_rows[feature] < 0:
        return np.int64(get_rank(key))  # type: ignore[return-value]
    return features.rows[uint64(features.offsets[node]) + get_index(key)]


@inline
def decode_value(features: BatchFeatures, feature: int, code: int) -> float:
    if features.key_rows[feature] < 0:
        return features.binned.values[features.binned.columns[feature], code]
    return features.X[uint64(code), uint64(feature)]
