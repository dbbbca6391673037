"""Sorting the features that are not binned, once per table.

NumPy sorts plain integers much faster than it argsorts. So the leading bits of a value and the index of its sample are
packed into one integer and sorted, and the few values that differ only in the dropped bits are reordered afterwards.
"""

import numpy as np

from treekit.compiled import Floats, Ints, Ints32, Keys2Out, KeysOut, MaskOut, Matrix, inline, kernel, uint32, uint64
from treekit.grow.features.sort_keys import MISSING_RANK, ONE, RANK_SHIFT, has_distinct_ranks
from treekit.grow.jobs import split_evenly
from treekit.runtime.threads import Workers

_SIGN_BIT = uint64(1 << 63)
_ALL_BITS = uint64(2**64 - 1)
_TILE_ROWS = 512
_CELLS_PER_SORT_JOB = 1 << 18


def allocate_keys(feature_count: int, sample_count: int) -> Keys2Out:
    """Return uninitialized keys. Each row spans an odd number of cache lines, so that rows use different cache sets."""
    return np.empty((feature_count, (sample_count + 7 >> 3 | 1) << 3), np.uint64)


def presort_features(X: Matrix, rows: Ints32, features: Ints, workers: Workers, may_vary: MaskOut) -> Keys2Out:
    """Return a row of sorted keys for each of `features`, and set its item of `may_vary`."""
    keys = allocate_keys(len(features), len(rows))
    index_bits = len(rows).bit_length()

    def pack(chunk: range) -> None:
        _pack_values(X, rows, features[chunk.start : chunk.stop], index_bits, keys[chunk.start : chunk.stop])

    def sort(chunk: range) -> None:
        start = chunk.start
        stop = chunk.stop
        keys[start:stop, : len(rows)].sort()
        while (
            start := start + _convert_to_keys(X, rows, features[start:stop], index_bits, keys[start:], may_vary)
        ) < stop:
            keys[start, : len(rows)] = X[rows, features[start]].argsort(kind="stable")

    # Packing takes few and wide jobs, since each one reads all rows of a row-major X.
    chunks = split_evenly(range(len(features)), workers.n_threads)
    workers.run(pack, chunks)
    workers.run(sort, split_evenly(range(len(features)), len(chunks) + keys.size // _CELLS_PER_SORT_JOB))
    return keys


@inline
def _to_ordered_bits(value: float) -> int:
    """Return an unsigned integer that sorts as `value` does, with NaN last."""
    bits = np.float64(value + 0.0).view(np.uint64)  # -0.0 becomes 0.0
    return _ALL_BITS if value != value else bits ^ (uint64(np.int64(bits) >> 63) | _SIGN_BIT)


@kernel
def _pack_values(X: Matrix, rows: Ints32, features: Ints, index_bits: int, keys: Keys2Out) -> None:
    """Write the integers to sort, one tile of rows at a time so that a row-major X is read only once."""
    value_mask = _ALL_BITS << uint64(index_bits)
    for first_row in range(0, len(rows), _TILE_ROWS):
        for column, feature in enumerate(features):
            values = X[:, feature]
            packed = keys[column]
            for i in range(uint64(first_row), uint64(min(first_row + _TILE_ROWS, len(rows)))):
                packed[i] = _to_ordered_bits(values[uint32(rows[i])]) & value_mask | i


@inline
def _sort_close_values(values: Floats, rows: Ints32, shift: int, packed: KeysOut) -> bool:
    """Finish the sort of `packed` by insertion. Return False if that would take more than linear time."""
    index_mask = (ONE << shift) - ONE
    remaining_swaps = 8 * len(packed)
    for i in range(1, len(packed)):
        key = packed[i]
        j = i
        while j > 0 and packed[j - 1] >> shift == key >> shift:
            if not values[rows[packed[j - 1] & index_mask]] > values[rows[key & index_mask]]:
                break
            packed[j] = packed[j - 1]
            packed[j - 1] = key
            j -= 1
            remaining_swaps -= 1
        if remaining_swaps < 0:
            return False
    return True


@inline
def _assign_ranks(values: Floats, rows: Ints32, shift: int, packed: KeysOut) -> None:
    """Turn sorted packed integers into keys. Values are read only where their leading bits are equal."""
    index_mask = (ONE << shift) - ONE
    count = len(packed)
    while count > 0 and np.isnan(values[rows[packed[count - 1] & index_mask]]):
        count -= 1
        packed[count] = MISSING_RANK << RANK_SHIFT | packed[count] & index_mask
    rank = uint64(0)
    previous = packed[0]
    for i in range(count):
        key = packed[i]
        if key >> shift != previous >> shift or values[rows[key & index_mask]] != values[rows[previous & index_mask]]:
            rank += ONE
        packed[i] = rank << RANK_SHIFT | key & index_mask
        previous = key


@kernel
def _convert_to_keys(
    X: Matrix, rows: Ints32, features: Ints, index_bits: int, keys: Keys2Out, may_vary: MaskOut
) -> int:
    """Convert rows of sorted packed integers. Stop at one with too many close values, and return how many are done."""
    for column, feature in enumerate(features):
        packed = keys[column, : len(rows)]
        if not _sort_close_values(X[:, feature], rows, uint64(index_bits), packed):
            return column
        _assign_ranks(X[:, feature], rows, uint64(index_bits), packed)
        may_vary[feature] = has_distinct_ranks(packed)
    return len(features)
