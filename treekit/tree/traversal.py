"""Compiled tree traversal.

`links` holds four int32 values per node: feature, left child, child for missing values, and split kind. A leaf links to
itself, as does a node that the kernel cannot evaluate, so extra steps have no effect. A categorical split with at most
3 branches and category codes below 32 is packed into the 64 bits of its threshold: two bits per category, which hold
the branch index plus 1, or 0 if the category has no branch.
"""

from typing import Any, NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    Floats2,
    Ints,
    Ints2Out,
    Ints32,
    Ints32Out,
    IntsOut,
    Matrix,
    inline,
    kernel,
    prefetch,
)
from treekit.tree.routing import UNPLACED, place
from treekit.tree.splits import CUSTOM, LEVELS, THRESHOLD

TRAVERSAL_BATCH_SIZE = 64
_STEPS_PER_COMPACTION = 4
_VALUES_PER_CACHE_LINE = 8
_MAX_PREFETCHED_COLUMNS = 48
_LEFT_CHILD = np.uint64(1)
_DEFAULT_CHILD = np.uint64(2)
_KIND = np.uint64(3)
_PACKED = CUSTOM + 1
_MAX_PACKED_CATEGORIES = 32
_MAX_PACKED_BRANCHES = 3


class PackedTree(NamedTuple):
    """The last arguments of `traverse`."""

    links: Ints32
    thresholds: Floats
    first_child: Ints
    start: Ints
    stop: Ints
    points: Floats
    branches: Ints


@kernel
def pack_category_splits(
    first_child: Ints,
    n_branches: Ints,
    start: Ints,
    stop: Ints,
    points: Floats,
    branches: Ints,
    links: Ints32Out,
    bits: IntsOut,
) -> None:
    """Pack the categorical splits that fit, to avoid a binary search. `bits` is an int64 view of the thresholds."""
    for node in range(len(bits)):
        link = np.uint64(4 * node)
        if links[link + _KIND] == LEVELS and n_branches[node] <= _MAX_PACKED_BRANCHES:
            packed = 0
            is_packable = True
            for i in range(start[node], stop[node]):
                category = int(points[i]) % _MAX_PACKED_CATEGORIES
                packed |= branches[i] + 1 << 2 * category
                is_packable &= category == points[i]
            if is_packable:
                bits[node] = packed
                links[link + _LEFT_CHILD] = first_child[node]
                links[link + _KIND] = _PACKED


@inline
def _get_child(
    row: Floats, node_index: int, links: Ints32, thresholds: Floats, has_points: bool, split_points: Any
) -> np.int64:
    node = np.uint64(node_index)
    link = np.uint64(4) * node
    x = row[np.uint32(links[link])]
    child = np.int32(links[link + _LEFT_CHILD] + (x > thresholds[node])) if x == x else links[link + _DEFAULT_CHILD]
    if has_points:
        category = np.int64(x if 0 <= x < _MAX_PACKED_CATEGORIES else 0.0)
        code = (np.float64(thresholds[node]).view(np.int64) >> 2 * category & 3) * (category == x)
        category_child = np.int32(links[link + _LEFT_CHILD] + code - 1) if code else links[link + _DEFAULT_CHILD]
        child = category_child if links[link + _KIND] == _PACKED else child
    if has_points and THRESHOLD < links[link + _KIND] <= LEVELS:
        first_child, start, stop, points, branches = split_points
        branch = place(x, links[link + _KIND], 0.0, start[node], stop[node], points, branches)
        child = links[link + _DEFAULT_CHILD] if branch == UNPLACED else np.int32(first_child[node] + branch)
    return np.int64(child)


@inline
def _traverse_batch(
    X: Matrix,
    rows: Ints32,
    nodes: IntsOut,
    buffer: Ints2Out,
    links: Ints32,
    thresholds: Floats,
    has_points: bool,
    split_points: Any,
) -> None:
    """Advance the rows in round-robin order, so that their memory loads overlap. Threshold splits are branchless."""
    active_indices = buffer[0]
    active_rows = buffer[1]
    active_nodes = buffer[2]
    active_count = np.uint64(len(rows))
    for i in range(len(rows)):
        active_indices[i] = i
        active_rows[i] = rows[i]
        active_nodes[i] = nodes[i]
    while active_count:
        for _ in range(0 if has_points else _STEPS_PER_COMPACTION - 1):
            for i in range(active_count):
                active_nodes[i] = _get_child(
                    X[np.uint32(active_rows[i])], active_nodes[i], links, thresholds, has_points, split_points
                )
        previous_count = active_count
        active_count = np.uint64(0)
        for i in range(previous_count):
            index = active_indices[i]
            row = active_rows[i]
            node = active_nodes[i]
            nodes[np.uint32(index)] = child = _get_child(
                X[np.uint32(row)], node, links, thresholds, has_points, split_points
            )
            active_indices[active_count] = index
            active_rows[active_count] = row
            active_nodes[active_count] = child
            active_count += np.uint64(child != node)


@kernel
def traverse(
    X: Matrix,
    rows: Ints32,
    nodes: IntsOut,
    buffer: Ints2Out,
    links: Ints32,
    thresholds: Floats,
    first_child: Ints,
    start: Ints,
    stop: Ints,
    points: Floats,
    branches: Ints,
) -> None:
    """Advance `nodes[i]`, the node of row `rows[i]`, until it links to itself. `buffer` is scratch space."""
    split_points = (first_child, start, stop, points, branches)
    prefetch_count = X.shape[1] if X.strides[1] == 8 and X.shape[1] <= _MAX_PREFETCHED_COLUMNS else 0
    for batch_start in range(0, len(rows), TRAVERSAL_BATCH_SIZE):
        batch_end = batch_start + TRAVERSAL_BATCH_SIZE
        for row in rows[batch_end : batch_end + TRAVERSAL_BATCH_SIZE]:
            for column in range(0, prefetch_count, _VALUES_PER_CACHE_LINE):
                prefetch(X, row, column)
        batch_rows = rows[batch_start:batch_end]
        batch_nodes = nodes[batch_start:batch_end]
        if len(points):  # a constant has_points argument lets the compiler specialize the loop
            _traverse_batch(X, batch_rows, batch_nodes, buffer, links, thresholds, True, split_points)
        else:
            _traverse_batch(X, batch_rows, batch_nodes, buffer, links, thresholds, False, split_points)


@kernel
def traverse_from_roots(
    X: Floats2, block_rows: Ints32, roots: Ints, nodes: Ints2Out, buffer: Ints2Out, trees: PackedTree
) -> None:
    """Set `nodes` (roots × rows) to the terminal nodes, counted from their roots. `block_rows` is an arange."""
    split_points = (trees.first_child, trees.start, trees.stop, trees.points, trees.branches)
    for block_start in range(0, len(X), len(block_rows)):
        block = X[block_start : block_start + len(block_rows)]
        for tree, root in enumerate(roots):
            block_nodes = nodes[tree, block_start : block_start + len(block)]
            block_nodes[:] = root
            for start in range(0, len(block), TRAVERSAL_BATCH_SIZE):
                batch = slice(start, min(start + TRAVERSAL_BATCH_SIZE, len(block)))
                arguments = (block, block_rows[batch], block_nodes[batch], buffer, trees.links, trees.thresholds)
                if len(trees.points):
                    _traverse_batch(*arguments, True, split_points)
                else:
                    _traverse_batch(*arguments, False, split_points)
            for i in range(len(block_nodes)):
                block_nodes[i] -= root
