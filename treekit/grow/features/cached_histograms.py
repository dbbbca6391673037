"""Sibling subtraction: the histograms of large nodes are cached, so that a child's is its parent's minus its sibling's.

Weights must be integers, so that their differences are exact and show which cells are empty. In regression a cell also
has the sum of the residuals, which are relative to the mean of its own node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treekit.compiled import Floats, Floats2Out, Ints, Mask, inline, uint64
from treekit.grow.config import GrowerConfig
from treekit.grow.features.batch_features import BatchFeatures, SampleStatistics
from treekit.grow.features.histogram import FeatureGroup, add_samples, count_cells, count_slot_bits
from treekit.grow.features.workspace import GROUP_COLUMN, GROUP_FEATURE, GROUP_FIRST_CELL, Workspace
from treekit.grow.jobs import Job
from treekit.runtime.compiler import unchecked_kernel

# A histogram of this many floats stays in the L2 cache.
MAX_HISTOGRAM_SIZE = 32_768
_NO_INTS = np.empty(0, np.int64)


class CachedHistograms(NamedTuple):
    """The histograms of one batch. They are valid for the features that may vary in a node."""

    indices: Ints  # each node's row of `cells`, or -1; empty if no node has one
    first_cells: Ints  # by feature, and last the total; a feature without cells is not cached
    cells: Floats2Out
    row_counts: Ints  # by node
    min_rows: int  # the size from which a node is cached
    # In regression, each node's mean relative to `origin`, in units of the residuals; otherwise empty.
    means: Floats
    origin: float
    min_variance: float  # below this, the rounding errors of a node's ancestors could decide its split


NO_HISTOGRAMS = CachedHistograms(_NO_INTS, _NO_INTS, np.empty((0, 0)), _NO_INTS, 0, np.empty(0), 0.0, 0.0)


def plan_cache(features: BatchFeatures, is_numeric: Mask, class_count: int, config: GrowerConfig) -> CachedHistograms:
    """Return a cache without nodes, whose layout covers the binned numeric features."""
    is_cached = is_numeric & (features.binned.columns >= 0)
    sizes = count_cells(features.binned.bin_counts, count_slot_bits(class_count)) * is_cached  # type: ignore[arg-type]
    first_cells = np.append(0, sizes.cumsum())
    cell_count = first_cells.item(-1)
    if not 0 < cell_count <= 2 * MAX_HISTOGRAM_SIZE:
        return NO_HISTOGRAMS
    min_cells = max(config.min_cells_per_cached_cell * cell_count, config.min_cached_cells)
    return NO_HISTOGRAMS._replace(first_cells=first_cells, min_rows=min_cells // int(np.count_nonzero(is_cached)))


def allocate_cache(parents: CachedHistograms, row_counts: Ints, is_open: Mask, channel_count: int) -> CachedHistograms:
    """Return an unfilled cache for the large open nodes of the next batch."""
    if not len(parents.first_cells) or not len(large := ((row_counts >= parents.min_rows) & is_open).nonzero()[0]):
        return NO_HISTOGRAMS
    indices = np.full(len(row_counts), -1)
    indices[large] = np.arange(len(large))
    cells = np.empty((len(large), parents.first_cells.item(-1) * channel_count))
    return parents._replace(indices=indices, cells=cells, row_counts=row_counts)


@inline
def _fill_cache(
    job: Job,
    features: BatchFeatures,
    statistics: SampleStatistics,
    node_parents: Ints,
    parent_cache: CachedHistograms,
    cache: CachedHistograms,
    workspace: Workspace,
    length: int,
) -> None:
    """Fill in the histograms of a range of nodes, which includes all their siblings. `length` must be a constant."""
    lists = workspace.feature_lists
    node = job.first_node
    while node < job.stop_node:
        # Of two siblings, the smaller is summed and the larger is derived from it.
        summed = derived = node
        parent = node_parents[node]
        has_sibling = node + 1 < job.stop_node and node_parents[node + 1] == parent
        if has_sibling and len(parent_cache.indices) and parent_cache.indices[parent] >= 0:
            larger = node + (cache.row_counts[node + 1] > cache.row_counts[node])
            is_partition = cache.row_counts[node] + cache.row_counts[node + 1] == parent_cache.row_counts[parent]
            if is_partition and cache.indices[larger] >= 0:
                summed = 2 * node + 1 - larger
                derived = larger
        node = max(summed, derived) + 1
        if cache.indices[derived] < 0:
            continue
        histogram = cache.cells[cache.indices[summed] if cache.indices[summed] >= 0 else cache.indices[derived]]
        count = 0
        for feature in range(job.first_feature, job.stop_feature):
            has_cells = cache.first_cells[feature] < cache.first_cells[feature + 1]
            if has_cells and (features.may_vary[summed, feature] or features.may_vary[derived, feature]):
                lists[GROUP_FEATURE, count] = feature
                lists[GROUP_COLUMN, count] = features.binned.columns[feature]
                lists[GROUP_FIRST_CELL, count] = cache.first_cells[feature]
                histogram[length * cache.first_cells[feature] : length * cache.first_cells[feature + 1]] = 0
                count += 1
        samples = slice(features.offsets[summed], features.offsets[summed + 1])
        weights = statistics.weights[samples]
        amounts = weights if length == 1 else statistics.amounts[0, samples]
        slot_bits = count_slot_bits(statistics.slot_count) if length == 1 else 0
        add_samples(
            features.binned.bins,
            features.rows[samples.start :],
            statistics.slots[samples] if length == 1 else statistics.slots[:0],
            (weights, amounts, weights, weights),
            FeatureGroup(lists[GROUP_COLUMN, :count], lists[GROUP_FIRST_CELL], slot_bits, length),
            histogram,
            workspace.bitmap,
            length,
            False,
        )
        if summed != derived:
            parent_histogram = parent_cache.cells[parent_cache.indices[parent]]
            difference = cache.cells[cache.indices[derived]]
            summed_shift = cache.means[summed] - parent_cache.means[parent] if length == 2 else 0.0
            derived_shift = cache.means[derived] - parent_cache.means[parent] if length == 2 else 0.0
            for feature in lists[GROUP_FEATURE, :count]:
                for cell in range(uint64(cache.first_cells[feature]), uint64(cache.first_cells[feature + 1])):
                    index = cell * uint64(length)
                    summed_weight = histogram[index]
                    derived_weight = difference[index] = parent_histogram[index] - summed_weight
                    if length == 2:
                        index += uint64(1)
                        correction = summed_weight * summed_shift + derived_weight * derived_shift
                        difference[index] = parent_histogram[index] - histogram[index] - correction


def _make_kernel(length: int) -> Callable[..., None]:
    def fill_cache(
        job: Job,
        features: BatchFeatures,
        statistics: SampleStatistics,
        node_parents: Ints,
        parent_cache: CachedHistograms,
        cache: CachedHistograms,
        workspace: Workspace,
    ) -> None:
        _fill_cache(job, features, statistics, node_parents, parent_cache, cache, workspace, length)

    fill_cache.__qualname__ = f"fill_cache_{length}"  # numba names compiled symbols after the function
    return unchecked_kernel(fill_cache)


fill_class_cache = _make_kernel(1)
fill_residual_cache = _make_kernel(2)
