"""The sparse histogram: sums of a node's samples by bin and slot, for a group of binned features at once.

A *cell* is one bin and one slot of one feature: `first_cell + (bin << slot_bits | slot)`. It has a *channel* for the
weight, one for each further amount, and if needed one for the row count. A node that fills few of the cells also sets
their bits in a two-level bitmap, so that it can list them in order with no sort and no pass over empty ones.
"""

from typing import NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    Floats2Out,
    FloatsOut,
    Ints,
    Ints32,
    Ints32Out,
    IntsOut,
    KeysOut,
    MaskOut,
    Shorts2,
    add_vector,
    inline,
    prefetch,
    trailing_zeros,
    uint32,
    uint64,
)
from treekit.grow.features.sort_keys import ONE, RANK_SHIFT

# Channels are added as vectors of this length, or of length 1 or 2 if there are no more.
VECTOR_LENGTH = 4
WORD_BITS = 64
_WORD_SHIFT = uint64(6)
_BIT_MASK = uint64(WORD_BITS - 1)
_PREFETCH_DISTANCE = 24

type Channels = tuple[Floats, Floats, Floats, Floats]
type _Sample = tuple[int, int, tuple[float, float, float, float]]  # its row, its slot, and a value per channel


class FeatureGroup(NamedTuple):
    """The features that share one pass over a node's samples, and the layout of their cells."""

    columns: Ints  # in `BinnedFeatures.bins`
    first_cells: Ints
    slot_bits: int
    stride: int  # floats per cell


class Bitmap(NamedTuple):
    """Marks the non-empty cells. `words` and `flags` are all zeros between nodes."""

    words: IntsOut  # one bit per cell
    # One byte per word. Unlike setting a bit, storing a byte does not wait for the previous store.
    flags: MaskOut
    summary: IntsOut  # the same memory, to read eight flags at once
    used_words: IntsOut  # a buffer for the indices of the words that are not zero


class CellList(NamedTuple):
    """Non-empty cells in the order of their bins. Each acts as one weighted sample of a sorted feature."""

    keys: KeysOut  # the rank is the bin, and the index refers to the other two arrays
    slots: Ints32Out
    channels: Floats2Out  # (n_channels, capacity)


@inline
def count_slot_bits(slot_count: int) -> int:
    bit_count = 0
    while 1 << bit_count < slot_count:
        bit_count += 1
    return bit_count


@inline
def count_cells(bin_count: int, slot_bits: int) -> int:
    """Return the cells of one feature with its bin for missing values, rounded up to whole words of the bitmap."""
    return ((bin_count + 1 << slot_bits) + WORD_BITS - 1) & -WORD_BITS


@inline
def compute_stride(channel_count: int) -> int:
    return channel_count if channel_count <= 2 else (channel_count + VECTOR_LENGTH - 1) & -VECTOR_LENGTH


@inline
def prefetch_rows(bins: Shorts2, rows: Ints32, position: int, count: int) -> None:
    """Prefetch the bins of `count` rows that come shortly after rows[position]."""
    if position + _PREFETCH_DISTANCE + count <= len(rows):
        for i in range(count):
            row = rows[uint64(position + _PREFETCH_DISTANCE + i)]
            prefetch(bins, row, 0)
            prefetch(bins, row, bins.shape[1] - 1)


@inline
def _load_sample(rows: Ints32, slots: Ints32, channels: Channels, position: int) -> _Sample:
    first, second, third, fourth = channels
    index = uint64(min(position, len(first) - 1))
    factor = np.float64(position < len(first))
    values = (first[index] * factor, second[index] * factor, third[index] * factor, fourth[index] * factor)
    return uint32(rows[index]), uint64(slots[index] if len(slots) else 0), values


@inline
def _add_sample(
    sample: _Sample,
    bins: Shorts2,
    column: int,
    first_cell: int,
    group: FeatureGroup,
    histogram: FloatsOut,
    bitmap: Bitmap,
    length: int,
    marks_cell: bool,
) -> None:
    row, slot, values = sample
    cell = first_cell + slot + (uint64(bins[row, column]) << uint64(group.slot_bits))
    if length == 1:
        histogram[cell] += values[0]
    elif length == 2:
        add_vector(histogram, cell + cell, (values[0], values[1]))
    else:
        add_vector(histogram, cell * uint64(group.stride), values)
    if marks_cell:
        word = cell >> _WORD_SHIFT
        bitmap.words[word] |= np.int64(ONE << (cell & _BIT_MASK))
        bitmap.flags[word] = True


@inline
def add_samples(
    bins: Shorts2,
    rows: Ints32,
    slots: Ints32,
    channels: Channels,
    group: FeatureGroup,
    histogram: FloatsOut,
    bitmap: Bitmap,
    length: int,
    marks_cells: bool,
) -> None:
    """Add the first `length` of `channels` to the histogram. The last two arguments must be constants.

    `rows` starts with the node's rows and continues past them, so that those of the next node can be prefetched.
    Several samples share each step; those past the last one add zeros.
    """
    step_size = 2 if marks_cells else 4
    for step in range(0, len(channels[0]), step_size):
        prefetch_rows(bins, rows, step, step_size)
        a = _load_sample(rows, slots, channels, step)
        b = _load_sample(rows, slots, channels, step + 1)
        c = _load_sample(rows, slots, channels, step + 2)
        d = _load_sample(rows, slots, channels, step + 3)
        for i in range(uint64(len(group.columns))):
            target = (bins, uint64(group.columns[i]), uint64(group.first_cells[i]), group, histogram, bitmap)
            _add_sample(a, *target, length, marks_cells)
            _add_sample(b, *target, length, marks_cells)
            if step_size == 4:
                _add_sample(c, *target, length, marks_cells)
                _add_sample(d, *target, length, marks_cells)


@inline
def _copy_cell(
    histogram: Floats, start: int, cell: int, slot_bits: int, channel_count: int, cells: CellList, index: int
) -> None:
    """Write `cell`, counted from its feature's first and stored at `start`, as item `index` of the list."""
    cells.keys[index] = cell >> uint64(slot_bits) << RANK_SHIFT | index
    cells.slots[index] = cell & (ONE << uint64(slot_bits)) - ONE
    cells.channels[0, index] = histogram[start]
    for channel in range(ONE, uint64(channel_count)):
        cells.channels[channel, index] = histogram[start + channel]


@inline
def list_dense_cells(
    histogram: Floats,
    cell_count: int,
    group: FeatureGroup,
    channel_count: int,
    size_channel: int,
    cells: CellList,
    start: int,
) -> int:
    """Append the cells of one feature whose `size_channel` is positive to the list, and return its new length."""
    count = uint64(start)
    for cell in range(uint64(cell_count)):
        start_index = cell * uint64(group.stride)
        _copy_cell(histogram, start_index, cell, group.slot_bits, channel_count, cells, count)
        count += uint64(histogram[start_index + uint64(size_channel)] > 0)
    return int(np.int64(count))


@inline
def list_used_words(bitmap: Bitmap, cell_count: int) -> None:
    """Move the summary to `used_words`, which then ends with a sentinel past all words."""
    count = uint64(0)
    for index in range((cell_count + 8 * WORD_BITS - 1) // (8 * WORD_BITS)):
        bits = bitmap.summary[index]
        bitmap.summary[index] = 0
        while bits:
            bitmap.used_words[count] = index * 8 + (trailing_zeros(bits) >> 3)
            count += ONE
            bits &= bits - 1
    bitmap.used_words[count] = cell_count


@inline
def list_marked_cells(
    histogram: FloatsOut,
    bitmap: Bitmap,
    group: FeatureGroup,
    index: int,
    channel_count: int,
    cells: CellList,
    cursor: tuple[int, int],
) -> tuple[int, int]:
    """Move the marked cells of feature `index` of the group to the list, which leaves zeros behind.

    `cursor` is the position in `bitmap.used_words` and the length of the list. Return it after this feature.
    """
    position = uint64(cursor[0])
    count = uint64(cursor[1])
    first_cell = uint64(group.first_cells[index])
    stop_word = group.first_cells[index + 1] // WORD_BITS
    while bitmap.used_words[position] < stop_word:
        word = uint64(bitmap.used_words[position])
        bits = bitmap.words[word]
        bitmap.words[word] = 0
        while bits:
            cell = word << _WORD_SHIFT | uint64(trailing_zeros(bits))
            start = cell * uint64(group.stride)
            _copy_cell(histogram, start, cell - first_cell, group.slot_bits, channel_count, cells, count)
            for channel in range(uint64(group.stride)):
                histogram[start + channel] = 0
            count += ONE
            bits &= bits - 1
        position += ONE
    return int(np.int64(position)), int(np.int64(count))
