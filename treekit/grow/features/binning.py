"""Storing features as 16-bit bins: the rank of each value if there are few, or the interval between given edges."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    Floats2,
    Floats2Out,
    Ints,
    IntsOut,
    Mask,
    MaskOut,
    Matrix,
    Shorts2,
    Shorts2Out,
    inline,
    kernel,
    uint64,
)
from treekit.grow.features.sort_keys import ONE
from treekit.grow.jobs import split_evenly
from treekit.runtime.threads import Workers

MAX_BINS = 32_767
NOT_BINNED = -1
_TILE_ROWS = 1024
_NO_VALUES = np.empty((0, 0))


class BinnedFeatures(NamedTuple):
    """The binned features of one X."""

    bins: Shorts2  # (n_rows, n_binned), row-major so that one cache line serves many features of a row
    columns: Ints  # each feature's column in `bins`, or NOT_BINNED
    bin_counts: Ints  # each binned feature's number of values, which is also its bin for missing values
    values: Floats2  # (n_binned, max bin count): the value of each bin
    has_missing: Mask  # by feature
    is_lossless: bool = True  # if not, `values` has the upper edge of each bin


class _ValueTables(NamedTuple):
    """One hash table per feature. A value's id counts from 1 in the order of first occurrence, and 0 is missing."""

    buckets: Shorts2Out  # ids, with 0 for an empty bucket
    values: Floats2Out  # by id; values[:, 0] is NaN, which equals no value
    value_counts: IntsOut  # NOT_BINNED once `values` has overflowed
    has_missing: MaskOut
    ids: Shorts2Out  # (n_features, n_rows)


def bin_features(X: Matrix, max_bins: int, workers: Workers) -> BinnedFeatures:
    """Bin the features of `X` that have at most `max_bins` distinct values."""
    row_count, feature_count = X.shape
    bin_counts = np.zeros(feature_count, np.int64)
    columns = bin_counts + NOT_BINNED
    has_missing = np.zeros(feature_count, bool)
    if not max_bins:
        return BinnedFeatures(np.empty((row_count, 0), np.uint16), columns, bin_counts, _NO_VALUES, has_missing)
    tables = _ValueTables(
        buckets=np.zeros((feature_count, 4 << max_bins.bit_length()), np.uint16),
        values=np.empty((feature_count, max_bins + 1)),
        value_counts=bin_counts,
        has_missing=has_missing,
        ids=np.empty((feature_count, row_count), np.uint16),
    )
    tables.values[:, 0] = np.nan
    feature_chunks = split_evenly(range(feature_count), workers.n_threads)
    workers.run(lambda chunk: _assign_ids(X, chunk.start, chunk.stop, tables), feature_chunks)

    features = np.flatnonzero(bin_counts != NOT_BINNED)
    columns[features] = np.arange(len(features))
    np.maximum(bin_counts, 0, out=bin_counts)
    width = int(bin_counts.max())
    values = np.where(np.arange(width) < bin_counts[features, None], tables.values[features, 1 : width + 1], np.inf)
    values.sort()
    bin_of_id = np.empty((len(features), width + 1), np.uint16)
    _map_ids_to_bins(features, tables, values, bin_of_id)
    bins = np.empty((row_count, len(features)), np.uint16)
    row_chunks = split_evenly(range(row_count), workers.n_threads if len(features) else 1)
    workers.run(lambda chunk: _write_bins(chunk.start, chunk.stop, features, tables.ids, bin_of_id, bins), row_chunks)
    return BinnedFeatures(bins, columns, bin_counts, values, has_missing)


def bin_by_edges(X: Matrix, edges: Mapping[int, Floats], workers: Workers) -> BinnedFeatures:
    """Bin the features in `edges`. A value on an edge is in the lower bin."""
    features = np.array(sorted(edges), np.int64)
    if features[0] < 0 or features[-1] >= X.shape[1]:
        raise ValueError(
            f"edges has the feature {features[0] if features[0] < 0 else features[-1]}, which is out of range"
        )
    columns = np.full(X.shape[1], NOT_BINNED)
    columns[features] = np.arange(len(features))
    bin_counts = np.zeros(X.shape[1], np.int64)
    bin_counts[features] = [len(edges[feature]) + 1 for feature in features.tolist()]
    values = np.full((len(features), bin_counts.max()), np.inf)
    for column, feature in enumerate(features.tolist()):
        values[column, : bin_counts[feature] - 1] = edges[feature]
    if not (values[:, :-1] <= values[:, 1:]).all():
        raise ValueError("the edges of each feature must be in ascending order, without NaN")
    bins = np.empty((len(X), len(features)), np.uint16)
    has_missing = np.zeros(X.shape[1], bool)
    binned = BinnedFeatures(bins, columns, bin_counts, values, has_missing, is_lossless=False)
    row_chunks = split_evenly(range(len(X)), workers.n_threads)
    workers.run(lambda rows: _search_edges(X, rows.start, rows.stop, features, binned, bins, has_missing), row_chunks)
    return binned


@kernel
def _search_edges(
    X: Matrix, start: int, stop: int, features: Ints, binned: BinnedFeatures, bins: Shorts2Out, has_missing: MaskOut
) -> None:
    for first_row in range(start, stop, _TILE_ROWS):
        for column, feature in enumerate(features):
            edges = binned.values[column]
            for row in range(uint64(first_row), uint64(min(first_row + _TILE_ROWS, stop))):
                value = X[row, uint64(feature)]
                index = uint64(0)
                size = uint64(binned.bin_counts[feature])
                while size > ONE:  # a branchless binary search
                    half = size >> ONE
                    index += half * uint64(edges[index + half - ONE] < value)
                    size -= half
                if value != value:
                    index = uint64(binned.bin_counts[feature])
                    has_missing[feature] = True
                bins[row, column] = index


@inline
def _find_bucket(value: float, feature: int, tables: _ValueTables) -> int:
    """Return the bucket that holds the id of `value`, or else the empty bucket where it belongs."""
    bits = np.float64(value).view(np.uint64)
    mask = uint64(tables.buckets.shape[1] - 1)
    bucket = (bits ^ bits >> uint64(32)) * uint64(0x9E3779B97F4A7C15) >> uint64(46) & mask
    while tables.values[feature, tables.buckets[feature, bucket]] != value and tables.buckets[feature, bucket]:
        bucket = bucket + ONE & mask
    return bucket


@kernel
def _assign_ids(X: Matrix, first_feature: int, stop_feature: int, tables: _ValueTables) -> None:
    """Give each cell the id of its value, one tile of rows at a time so that a row-major X is read only once."""
    for first_row in range(0, len(X), _TILE_ROWS):
        for feature in range(uint64(first_feature), uint64(stop_feature)):
            value_count = tables.value_counts[feature]
            if value_count == NOT_BINNED:
                continue
            for row in range(uint64(first_row), uint64(min(first_row + _TILE_ROWS, len(X)))):
                value = X[row, feature] + 0.0  # -0.0 becomes 0.0
                if value != value:
                    tables.ids[feature, row] = 0
                    tables.has_missing[feature] = True
                    continue
                bucket = _find_bucket(value, feature, tables)
                if not tables.buckets[feature, bucket]:
                    value_count += 1
                    if value_count == tables.values.shape[1]:
                        value_count = NOT_BINNED
                        break
                    tables.buckets[feature, bucket] = value_count
                    tables.values[feature, value_count] = value
                tables.ids[feature, row] = tables.buckets[feature, bucket]
            tables.value_counts[feature] = value_count


@kernel
def _map_ids_to_bins(features: Ints, tables: _ValueTables, sorted_values: Floats2, bin_of_id: Shorts2Out) -> None:
    for column, feature in enumerate(features):
        bin_of_id[column, 0] = tables.value_counts[feature]
        for bin_index in range(tables.value_counts[feature]):
            bucket = _find_bucket(sorted_values[column, bin_index], uint64(feature), tables)
            bin_of_id[column, tables.buckets[feature, bucket]] = bin_index


@kernel
def _write_bins(start: int, stop: int, features: Ints, ids: Shorts2, bin_of_id: Shorts2, bins: Shorts2Out) -> None:
    for first_row in range(start, stop, _TILE_ROWS):
        for column in range(uint64(len(features))):
            feature_ids = ids[features[column]]
            mapping = bin_of_id[column]
            for row in range(uint64(first_row), uint64(min(first_row + _TILE_ROWS, stop))):
                bins[row, column] = mapping[feature_ids[row]]
