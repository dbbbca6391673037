"""Dividing the work on a batch into jobs that are worth a thread, fit the cache and keep Ctrl-C responsive."""

import itertools
from bisect import bisect_left, bisect_right
from typing import Any, NamedTuple

from treekit.arrays import Ints
from treekit.grow.config import GrowerConfig


class Job(NamedTuple):
    """A range of nodes and a range of features."""

    first_node: int
    stop_node: int
    first_feature: int
    stop_feature: int


def split_evenly(items: Any, chunk_count: int) -> list[Any]:
    """Return up to `chunk_count` slices of a sequence, none of them empty."""
    chunk_count = min(chunk_count, len(items))
    return [items[i * len(items) // chunk_count : (i + 1) * len(items) // chunk_count] for i in range(chunk_count)]


def split_nodes(offsets: Ints, range_count: int, parents: Ints | None = None) -> list[tuple[int, int]]:
    """Return ranges of nodes with about equally many samples. Given each node's parent, siblings stay together."""
    boundaries = {0, len(offsets) - 1}
    for i in range(1, range_count):
        target = i * offsets.item(-1) // range_count
        before = bisect_right(offsets.data, target) - 1
        after = before + 1
        if parents is not None:
            after = bisect_right(parents.data, parents.item(before))
            before = bisect_left(parents.data, parents.item(before))
        boundaries.add(before if target - offsets.item(before) <= offsets.item(after) - target else after)
    return list(itertools.pairwise(sorted(boundaries)))


def plan_jobs(offsets: Ints, parents: Ints, feature_count: int, thread_count: int, config: GrowerConfig) -> list[Job]:
    """Divide a batch by nodes, and its large nodes by features."""
    cell_count = offsets.item(-1) * feature_count
    if cell_count < config.min_threaded_cells:
        return [Job(0, len(parents), 0, feature_count)]
    job_count = thread_count * (1 + cell_count // (thread_count * config.cells_per_job))
    # Each range with its size, in jobs.
    ranges = [
        ((offsets.item(stop) - offsets.item(start)) * job_count / offsets.item(-1), start, stop)
        for start, stop in split_nodes(offsets, job_count, parents)
    ]
    ranges.sort(reverse=True)
    if job_count == thread_count and ranges[0][0] > 1.2:
        ranges = [(job_count, 0, len(parents))]
    max_chunks = max(thread_count, feature_count // 2)  # each chunk of features is one more pass over the samples
    return [
        Job(start, stop, features.start, features.stop)
        for size, start, stop in ranges
        for features in split_evenly(range(feature_count), max(1, min(round(size), max_chunks)))
    ]
