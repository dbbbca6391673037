"""Routing the rows of a node to its children, in place, for the traversal of pessimistic pruning."""

from typing import NamedTuple

import treekit as tk
from treekit.compiled import (
    Floats,
    Floats2Out,
    FloatsOut,
    Ints,
    Ints2Out,
    Ints32Out,
    IntsOut,
    Matrix,
    helper,
    inline,
    uint32,
    uint64,
)

_MIN_FRACTION = 1e-100  # positive, so that dividing by a fraction restores the weight

# Columns of `visits`:
#   START, STOP: the node's slice of the rows. N_ROWS: its row count outside trials.
#   ROUTED_COUNT: the rows that the parent's split routes to this node.
#   UNROUTED_COUNT: the rows that the node's split gives no branch. HAS_UNROUTED: whether its subtree has such a row.
#   NEXT_CHILD: the child to visit next. CURSOR: the position at which that child's rows start.
N_VISIT_FIELDS = 9
START, STOP, PARENT, ROUTED_COUNT, UNROUTED_COUNT, HAS_UNROUTED, NEXT_CHILD, CURSOR, N_ROWS = range(N_VISIT_FIELDS)
# Columns of `statistics`: the node's fraction of its parent's unrouted rows, its weight, and the errors of its subtree
# without and with subtree raising.
N_STATISTICS = 4
FRACTION, WEIGHT, ERRORS, TRIAL_ERRORS = range(N_STATISTICS)


class SplitArrays(NamedTuple):
    """The fields of `tk.Splits` for all nodes, followed by those of each rank of surrogates."""

    kind: Ints
    feature: Ints
    cut: Floats
    start: Ints
    stop: Ints
    points: Floats
    branches: Ints


class Topology(NamedTuple):
    source: IntsOut  # by node, the node whose split and children it uses, or -1 for a leaf
    first_child: Ints
    n_branches: Ints
    missing: Ints


@inline
def _find_branch(row: int, split: int, n_nodes: int, X: Matrix, splits: SplitArrays) -> int:
    """Route a row by a split and then by its surrogates, which follow it with a stride of `n_nodes`."""
    kind, feature, cut, start, stop, points, branches = splits
    branch = tk.UNPLACED
    while branch == tk.UNPLACED and split < len(kind):
        index = uint64(split)
        if tk.THRESHOLD <= kind[index] <= tk.LEVELS:
            x = X[uint32(row), uint64(feature[index])]
            branch = tk.place(x, kind[index], cut[index], start[index], stop[index], points, branches)
        split += n_nodes
    return branch


@inline
def find_leaf(row: int, node: int, X: Matrix, splits: SplitArrays, topology: Topology) -> tuple[int, int]:
    """Return a row's leaf below `node` and its path length. The leaf is -1 for an unrouted row or a custom split."""
    source, first_child, _, missing = topology
    path_length = 0
    split = source[node]
    while split >= 0:
        branch = _find_branch(row, split, len(source), X, splits)
        if branch < 0:
            branch = missing[split]
            if branch < 0 or splits.kind[split] == tk.CUSTOM:
                return -1, path_length
        node = first_child[uint64(split)] + branch
        path_length = path_length + 1
        split = source[uint64(node)]
    return node, path_length


@helper
def route_rows(
    rows: Ints32Out, split: int, n_nodes: int, X: Matrix, splits: SplitArrays, row_branches: Ints32Out
) -> None:
    kind, feature, cut, start, stop, points, branches = splits
    column = X[:, feature[split]]
    split_fields = (kind[split], cut[split], start[split], stop[split], points, branches)
    if kind[split] == tk.THRESHOLD:  # a constant `kind` specializes the loop
        for i in range(len(rows)):
            row_branches[i] = tk.place(column[uint32(rows[i])], tk.THRESHOLD, split_fields[1], 0, 0, points, branches)
    else:
        for i in range(len(rows)):
            row_branches[i] = tk.place(column[uint32(rows[i])], *split_fields)
    if len(kind) > n_nodes:
        for i in range(len(rows)):
            if row_branches[i] == tk.UNPLACED:
                row_branches[i] = _find_branch(rows[i], split + n_nodes, n_nodes, X, splits)


@helper
def _partition_binary(rows: Ints32Out, row_branches: Ints32Out, buffer: Ints32Out) -> None:
    """Move the rows of branch 0 to the front. Writing each row to both outputs keeps the loop branchless."""
    left_count = right_count = uint64(0)
    for i in range(len(rows)):
        branch = uint64(row_branches[i])
        rows[left_count] = buffer[right_count] = rows[i]
        left_count = left_count + uint64(1) - branch
        right_count = right_count + branch
    for j in range(right_count):
        rows[left_count + j] = buffer[j]


@helper
def sort_by_branch(
    rows: Ints32Out, row_branches: Ints32Out, missing: int, children: Ints2Out, buffer: Ints32Out
) -> int:
    """Sort `rows` by branch, with the unrouted rows first, and return the number of unrouted rows."""
    unrouted_count = right_count = 0
    for i in range(len(rows)):
        row_branches[i] = missing if row_branches[i] < 0 else row_branches[i]
        unrouted_count += row_branches[i] < 0
        right_count += row_branches[i] > 0
    if len(children) == 2:
        children[0, ROUTED_COUNT] = len(rows) - unrouted_count - right_count
        children[1, ROUTED_COUNT] = right_count
        if not unrouted_count:
            _partition_binary(rows, row_branches, buffer)
            return 0
    else:
        children[:, ROUTED_COUNT] = 0
        for branch in row_branches:
            if branch >= 0:
                children[uint32(branch), ROUTED_COUNT] += 1
    position = unrouted_count
    unrouted_position = 0
    for branch in range(len(children)):
        children[branch, CURSOR] = position
        position += children[branch, ROUTED_COUNT]
    for i in range(len(rows)):
        if row_branches[i] < 0:
            buffer[unrouted_position] = rows[i]
            unrouted_position += 1
        else:
            child_index = uint32(row_branches[i])
            buffer[uint64(children[child_index, CURSOR])] = rows[i]
            children[child_index, CURSOR] += 1
    for i in range(len(rows)):
        rows[i] = buffer[i]
    return unrouted_count


@helper
def set_fractions(rows: Ints32Out, weights: FloatsOut, children: Ints2Out, statistics: Floats2Out) -> None:
    """Set each child's FRACTION in proportion to the weight of its routed `rows`, or equally if there are none."""
    position = 0
    total = 0.0
    for branch in range(len(children)):
        weight = 0.0
        for row in rows[position : position + children[branch, ROUTED_COUNT]]:
            weight += weights[uint32(row)]
        position += children[branch, ROUTED_COUNT]
        statistics[branch, FRACTION] = weight
        total += weight
    for branch in range(len(children)):
        statistics[branch, FRACTION] = max(
            statistics[branch, FRACTION] / total if total > 0 else 1 / len(children), _MIN_FRACTION
        )


@helper
def restore_shared_rows(rows: Ints32Out, row_branches: Ints32Out, fraction: float, weights: FloatsOut) -> None:
    """Move a child's shared rows to the end of its slice, next to the next child's rows, and restore their weights."""
    routed_count = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i] = rows[routed_count]
        rows[routed_count] = row
        routed_count += row_branches[i] >= 0
    for row in rows[routed_count:]:
        weights[uint32(row)] /= fraction
