"""Listing the non-empty histogram cells of a node, for as many of its active features as fit the histogram.

The search kernels call this code through a function pointer. It is thus compiled once for all of them, only for a table
with binned features, and only for the vector length and the slots in use.
"""

from functools import cache
from typing import NamedTuple

from numba import types

from treekit.compiled import Floats, Ints32, inline, uint64
from treekit.grow.features.batch_features import BatchFeatures, SampleStatistics
from treekit.grow.features.cached_histograms import MAX_HISTOGRAM_SIZE, CachedHistograms
from treekit.grow.features.histogram import (
    VECTOR_LENGTH,
    Channels,
    FeatureGroup,
    add_samples,
    compute_stride,
    count_cells,
    count_slot_bits,
    list_dense_cells,
    list_marked_cells,
    list_used_words,
)
from treekit.grow.features.sort_keys import MISSING_RANK, RANK_SHIFT, get_rank
from treekit.grow.features.workspace import (
    ACTIVE,
    GROUP_COLUMN,
    GROUP_FEATURE,
    GROUP_FIRST_CELL,
    LIST_START,
    LIST_STOP,
    Workspace,
)
from treekit.runtime.compiler import compile_callback, get_numba_type
from treekit.runtime.intrinsics import load_tuple

# With at most this many cells per sample, reading every cell is faster than marking the non-empty ones.
_MAX_DENSE_CELLS_PER_SAMPLE = 2


class HistogramInputs(NamedTuple):
    """The arguments of a search kernel that the function of `compile_cell_lister` reads, by their address."""

    features: BatchFeatures
    statistics: SampleStatistics
    cache: CachedHistograms
    workspace: Workspace


_INPUTS_TYPE = get_numba_type(HistogramInputs)


class NodeSlots(NamedTuple):
    """A node and the slots of its samples. Slots that were renumbered to skip absent classes are in `sample_buffer`."""

    node: int
    slots: Ints32
    slot_count: int


@inline
def get_node_slots(features: BatchFeatures, statistics: SampleStatistics, node: int) -> NodeSlots:
    return NodeSlots(node, statistics.slots[features.offsets[node] : features.offsets[node + 1]], statistics.slot_count)


@inline
def _get_channels(statistics: SampleStatistics, workspace: Workspace, first: int, samples: slice) -> Channels:
    """Return the values that the samples add to four channels, from `first` on."""

    def get_channel(channel: int) -> Floats:
        if 0 < channel <= len(statistics.amounts):
            return statistics.amounts[channel - 1, samples]
        if channel and statistics.counts_rows:
            return workspace.ones[: samples.stop - samples.start]
        return statistics.weights[samples]  # also pads a vector

    return get_channel(first), get_channel(first + 1), get_channel(first + 2), get_channel(first + 3)


@inline
def _list_group(
    features: BatchFeatures,
    statistics: SampleStatistics,
    cache: CachedHistograms,
    workspace: Workspace,
    node: NodeSlots,
    group_size: int,
    channel_count: int,
    length: int,
) -> None:
    """Sum the histogram of a group, list its cells and clear it. `length` is the constant length of a vector."""
    lists = workspace.feature_lists
    stride = length if length < VECTOR_LENGTH else compute_stride(channel_count)
    group = FeatureGroup(
        lists[GROUP_COLUMN, :group_size], lists[GROUP_FIRST_CELL], count_slot_bits(node.slot_count), stride
    )
    cell_count = group.first_cells[group_size]
    samples = slice(features.offsets[node.node], features.offsets[node.node + 1])
    is_cached = length <= 2 and len(cache.indices) > 0 and cache.indices[node.node] >= 0
    is_dense = is_cached or cell_count <= _MAX_DENSE_CELLS_PER_SAMPLE * (samples.stop - samples.start) * group_size
    for channel in range(0, 0 if is_cached else stride, length):
        channels = _get_channels(statistics, workspace, channel, samples)
        arguments = (features.binned.bins, features.rows[samples.start :], node.slots, channels, group)
        if is_dense:
            add_samples(*arguments, workspace.histogram[channel:], workspace.bitmap, length, False)
        else:
            add_samples(*arguments, workspace.histogram[channel:], workspace.bitmap, length, True)
    if not is_dense:
        list_used_words(workspace.bitmap, cell_count)
    size_channel = channel_count - 1 if statistics.counts_rows else 0
    word_position = 0
    count = 0
    for index in range(group_size):
        feature = lists[GROUP_FEATURE, index]
        missing_bin = features.binned.bin_counts[feature]
        lists[LIST_START, feature] = count
        if is_dense:
            histogram = workspace.histogram[group.first_cells[index] * stride :]
            if is_cached:
                histogram = cache.cells[cache.indices[node.node], cache.first_cells[feature] * stride :]
            used_cells = missing_bin + 1 << group.slot_bits
            count = list_dense_cells(histogram, used_cells, group, channel_count, size_channel, workspace.cells, count)
        else:
            word_position, count = list_marked_cells(
                workspace.histogram,
                workspace.bitmap,
                group,
                index,
                channel_count,
                workspace.cells,
                (word_position, count),
            )
        lists[LIST_STOP, feature] = count
        position = count - 1
        while position >= lists[LIST_START, feature] and get_rank(workspace.cells.keys[position]) == uint64(
            missing_bin
        ):
            workspace.cells.keys[position] |= MISSING_RANK << RANK_SHIFT
            position -= 1
    if is_dense and not is_cached:
        workspace.histogram[: cell_count * stride] = 0


@inline
def _make_group(
    features: BatchFeatures, workspace: Workspace, slot_count: int, stride: int, start: int, stop: int
) -> tuple[int, int]:
    """Group the binned active features from index `start` on. Return their number, and the index where they end."""
    lists = workspace.feature_lists
    slot_bits = count_slot_bits(slot_count)
    group_size = 0
    lists[GROUP_FIRST_CELL, 0] = 0
    while start < stop:
        feature = lists[ACTIVE, start]
        if features.binned.columns[feature] >= 0:
            cell_count = lists[GROUP_FIRST_CELL, group_size]
            cell_count += count_cells(features.binned.bin_counts[feature], slot_bits)
            if group_size and cell_count * stride > MAX_HISTOGRAM_SIZE:
                break
            lists[GROUP_FEATURE, group_size] = feature
            lists[GROUP_COLUMN, group_size] = features.binned.columns[feature]
            group_size += 1
            lists[GROUP_FIRST_CELL, group_size] = cell_count
        start += 1
    return group_size, start


@cache
def compile_cell_lister(length: int, has_slots: bool) -> int:
    """Return the address of the function that lists cells whose channels are added as vectors of this `length`."""

    def list_cells(inputs: int, node: int, slot_count: int, start: int, stop: int) -> int:
        features, statistics, histograms, workspace = load_tuple(inputs, _INPUTS_TYPE)
        channel_count = length if length < VECTOR_LENGTH else 1 + len(statistics.amounts) + statistics.counts_rows
        group_size, end = _make_group(features, workspace, slot_count, compute_stride(channel_count), start, stop)
        if group_size:
            slots = get_node_slots(features, statistics, node).slots
            if slot_count < statistics.slot_count:
                slots = workspace.sample_buffer[: len(slots)]
            node_slots = NodeSlots(node, slots, slot_count) if has_slots else NodeSlots(node, slots[:0], 1)
            _list_group(features, statistics, histograms, workspace, node_slots, group_size, channel_count, length)
        return end

    list_cells.__qualname__ = f"list_cells_{length}_{has_slots}"  # numba names compiled symbols after the function
    return compile_callback(list_cells, types.int64(*[types.int64] * 5))
