"""The buffers of the search kernels, allocated once per thread of a fit."""

import operator
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from treekit.compiled import Floats, FloatsOut, Ints2Out, Ints32Out, IntsOut, Keys2Out
from treekit.grow.features.histogram import WORD_BITS, Bitmap, CellList, compute_stride

# Rows of `Workspace.feature_lists`. The first lists a node's features to search, the next two have an item per feature,
# and the last three describe a FeatureGroup.
ACTIVE, LIST_START, LIST_STOP, GROUP_FEATURE, GROUP_COLUMN, GROUP_FIRST_CELL = range(6)
# The scans process thresholds in chunks of this size.
CHUNK_SIZE = 256
SCAN_BUFFER_SIZE = 4 * CHUNK_SIZE

# Once glibc has freed a block of this size, it keeps smaller ones instead of returning them to the system (see
# M_MMAP_THRESHOLD in mallopt(3)). Otherwise the arrays of each depth cause page faults anew. No page is touched here.
np.empty(30 << 20, np.uint8)


class Workspace(NamedTuple):
    """Memory pages that are never written cost nothing, so every buffer is sized for the worst case."""

    histogram: FloatsOut  # all zeros between nodes
    bitmap: Bitmap
    cells: CellList
    feature_lists: Ints2Out
    ones: Floats  # the row count of each sample
    key_buffers: Keys2Out  # two rows, with an item per sample
    sample_buffer: Ints32Out
    floats: FloatsOut  # SCAN_BUFFER_SIZE items, then three per sum
    ints: IntsOut  # one item per threshold of a chunk, or three per sum
    cell_lister: int  # an address from `compile_cell_lister`, or 0 if no feature is binned


class WorkspaceSize(NamedTuple):
    sample_count: int
    feature_count: int
    sum_count: int
    cell_count: int
    channel_count: int
    one_count: int
    cell_lister: int


class Lease(NamedTuple):
    capacity: WorkspaceSize
    workspace: Workspace


class WorkspacePool:
    """Lends each thread a workspace. One that is not released, as after an exception, is not used again."""

    def __init__(self) -> None:
        self._idle: defaultdict[int, list[Lease]] = defaultdict(list)

    def acquire(self, size: WorkspaceSize) -> Lease:
        try:
            lease = self._idle[size.cell_lister].pop()
        except IndexError:
            return Lease(size, _allocate(size))
        if not any(map(operator.gt, size, lease.capacity, strict=True)):
            return lease
        capacity = WorkspaceSize(*map(max, size, lease.capacity, strict=True))
        return Lease(capacity, _allocate(capacity))

    def release(self, lease: Lease) -> None:
        self._idle[lease.capacity.cell_lister].append(lease)


def _allocate(size: WorkspaceSize) -> Workspace:
    word_count = size.cell_count // WORD_BITS + 1
    words, summary, used_words = np.zeros((3, word_count), np.int64)
    list_capacity = size.cell_count + 1
    return Workspace(
        histogram=np.zeros(size.cell_count * compute_stride(size.channel_count)),
        bitmap=Bitmap(words, summary.view(bool), summary, used_words),
        cells=CellList(
            keys=np.empty(list_capacity, np.uint64),
            slots=np.empty(list_capacity, np.int32),
            channels=np.empty((size.channel_count, list_capacity)),
        ),
        feature_lists=np.empty((6, size.feature_count + 1), np.int64),
        ones=np.ones(size.one_count),
        key_buffers=np.empty((2, size.sample_count), np.uint64),
        sample_buffer=np.empty(size.sample_count + 1, np.int32),
        floats=np.empty(SCAN_BUFFER_SIZE + 3 * size.sum_count),
        ints=np.empty(max(CHUNK_SIZE, 3 * size.sum_count), np.int64),
        cell_lister=size.cell_lister,
    )
