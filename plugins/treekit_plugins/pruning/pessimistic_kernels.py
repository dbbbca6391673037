"""Pessimistic pruning as one resumable depth-first traversal, which pauses for Ctrl-C and for custom splits.

A node owns a slice of one array of rows, which it sorts in place: the unrouted rows first, then each branch's. Rows
that are shared among branches move from one branch's slice to the next, with their weights scaled during the visit,
so they need no extra memory.

To evaluate subtree raising, a *trial* routes all of a node's rows through its heaviest child and only sums the errors.
If that subtree routes every row, the child's rows would reach the same leaves, so only its siblings' rows are routed.
"""

from typing import NamedTuple

import numpy as np

import treekit as tk
from treekit.compiled import (
    Floats2Out,
    FloatsOut,
    Ints2Out,
    Ints32,
    Ints32Out,
    IntsOut,
    Matrix,
    helper,
    inline,
    kernel,
    uint32,
)
from treekit_plugins.pruning.pessimistic_routing import (
    CURSOR,
    ERRORS,
    FRACTION,
    HAS_UNROUTED,
    N_ROWS,
    NEXT_CHILD,
    PARENT,
    ROUTED_COUNT,
    START,
    STOP,
    TRIAL_ERRORS,
    UNROUTED_COUNT,
    WEIGHT,
    SplitArrays,
    Topology,
    find_leaf,
    restore_shared_rows,
    route_rows,
    set_fractions,
    sort_by_branch,
)

EPSILON = 1e-6
PRUNING_MARGIN = 0.1
# The phases of a node's visit: partition its rows, visit its children, return to its parent, run the fast form of a
# trial, and choose between keeping, pruning and raising.
ENTER, DESCEND, LEAVE, ROUTE_SIBLING_ROWS, DECIDE = range(5)
PAUSED = -1
FINISHED = -2


class TrainingRows(NamedTuple):
    X: Matrix
    y: Ints32
    weights: FloatsOut
    rows: Ints32Out  # each node owns a slice
    row_branches: Ints32Out  # parallel to `rows`
    buffer: Ints32Out


class TraversalState(NamedTuple):
    visits: Ints2Out  # by node; pessimistic_routing names the columns of this array and the next
    statistics: Floats2Out
    value: Floats2Out  # class weights by node
    trial_value: Floats2Out  # class weights of `trial_leaves`, by node, followed by two scratch rows
    trial_leaves: IntsOut  # the leaves that received rows in the current trial
    checkpoint: IntsOut  # the loop variables of `prune`, kept between calls


class Options(NamedTuple):
    confidence: float
    z: float  # the standard normal quantile of 1 − confidence
    subtree_raising: bool


@helper
def compute_error_bound(weight: float, errors: float, confidence: float, z: float) -> float:
    """Return the upper bound on a leaf's errors: exact for 0, a normal approximation from 1, and linear between."""
    if weight < EPSILON:
        return 0.0
    min_one_error = max(errors, 1.0)
    if min_one_error + 0.5 >= weight:
        added = max(weight - min_one_error, 0.0)
    else:
        rate = (min_one_error + 0.5) / weight
        z_term = z * z / weight
        root = np.sqrt(z_term * (rate * (1 - rate) + z_term / 4))
        added = weight * (rate + z_term / 2 + root) / (1 + z_term) - min_one_error
    if errors < 1:
        added_for_zero = -weight * np.expm1(np.log(confidence) / weight)
        added = added_for_zero + errors * (added - added_for_zero)
    return errors + added


@helper
def _compute_leaf_errors(value: FloatsOut, votes: FloatsOut, confidence: float, z: float) -> float:
    """Return the error bound for the class weights `value` if the majority class of `votes` is predicted."""
    label = 0
    weight = 0.0
    for k in range(len(value)):
        weight += value[k]
        if votes[k] - votes[label] > EPSILON:
            label = k
    return compute_error_bound(weight, weight - value[label], confidence, z)


@helper
def _sum_class_weights(rows: Ints32Out, y: Ints32, weights: FloatsOut, value: FloatsOut) -> None:
    value[:] = 0
    for row in rows:
        value[uint32(y[uint32(row)])] += weights[uint32(row)]


@kernel
def prune(
    data: TrainingRows,
    splits: SplitArrays,
    topology: Topology,
    state: TraversalState,
    options: Options,
    is_routed: bool,
    step_budget: int,
) -> tuple[int, int, int]:
    """Resume from `state.checkpoint`, and write the pruned tree to `topology.source`.

    Return (status, start, stop). The status is FINISHED, PAUSED or the index of a custom split. For a custom split, the
    caller writes the branches of rows[start:stop] to `data.row_branches` and calls again with `is_routed` set.
    """
    X, y, weights, rows, row_branches, buffer = data
    source, first_child, n_branches, missing = topology
    visits, statistics, value, trial_value, trial_leaves, checkpoint = state
    confidence, z, subtree_raising = options
    node_count = len(source)
    node = checkpoint[0]
    phase = checkpoint[1]
    trial_node = checkpoint[2]
    cursor = checkpoint[3]
    trial_leaf_count = checkpoint[4]
    while True:
        checkpoint[0] = node
        checkpoint[1] = phase
        checkpoint[2] = trial_node
        checkpoint[3] = cursor
        checkpoint[4] = trial_leaf_count
        if step_budget <= 0:
            return PAUSED, 0, 0
        step_budget -= 1 + value.shape[1]
        visit = visits[node]
        split = source[node]
        start = visit[START]
        stop = visit[STOP]
        parent = visit[PARENT]
        node_rows = rows[start:stop]
        child_start = first_child[split]
        child_stop = first_child[split] + n_branches[split]
        is_traversal_root = node == 0 or parent == trial_node
        was_shared = (
            not is_traversal_root and visits[parent, UNROUTED_COUNT] > 0 and missing[source[parent]] == tk.SHARED
        )

        pending_split = split if phase == ENTER else source[parent] if phase == LEAVE and was_shared else -1
        if pending_split >= 0 and start < stop and not is_routed:
            if splits.kind[pending_split] == tk.CUSTOM:
                return pending_split, start, stop
            route_rows(node_rows, pending_split, node_count, X, splits, row_branches[start:stop])
        is_routed = False

        if phase == ENTER:
            step_budget -= len(node_rows)
            class_weights = value[node] if trial_node < 0 else trial_value[node_count]
            errors = 0.0
            if split < 0 or missing[split] == tk.STAYS:
                _sum_class_weights(node_rows, y, weights, class_weights)
            else:
                class_weights[:] = 0  # accumulated from the children
            if split < 0:
                visit[UNROUTED_COUNT] = 0
                errors = _compute_leaf_errors(class_weights, class_weights, confidence, z)
                phase = LEAVE
            else:
                unrouted_count = sort_by_branch(
                    node_rows, row_branches[start:stop], missing[split], visits[child_start:child_stop], buffer
                )
                visit[UNROUTED_COUNT] = unrouted_count
                visit[NEXT_CHILD] = child_start
                visit[CURSOR] = start
                phase = DESCEND
                if unrouted_count and missing[split] == tk.SHARED:
                    set_fractions(
                        node_rows[unrouted_count:],
                        weights,
                        visits[child_start:child_stop],
                        statistics[child_start:child_stop],
                    )
                elif unrouted_count:
                    _sum_class_weights(node_rows[:unrouted_count], y, weights, trial_value[node_count + 1])
                    errors = _compute_leaf_errors(trial_value[node_count + 1], class_weights, confidence, z)
            if trial_node < 0:
                statistics[node, ERRORS] = errors
                visit[HAS_UNROUTED] = visit[UNROUTED_COUNT] > 0
                visit[N_ROWS] = len(node_rows)
            else:
                statistics[trial_node, TRIAL_ERRORS] += errors

        elif (
            phase == DESCEND
            and trial_node >= 0
            and (visit[NEXT_CHILD] == child_stop or _has_trial_failed(statistics[trial_node]))
        ):
            phase = LEAVE

        elif phase == DESCEND and visit[NEXT_CHILD] < child_stop:
            child = visit[NEXT_CHILD]
            position = visit[CURSOR]
            unrouted_count = visit[UNROUTED_COUNT]
            size = visits[child, ROUTED_COUNT]
            visit[NEXT_CHILD] = child + 1
            visit[CURSOR] = position + size
            visits[child, START] = position + unrouted_count
            visits[child, STOP] = position + unrouted_count + size
            visits[child, PARENT] = node
            if missing[split] == tk.SHARED and (size or unrouted_count == len(node_rows)):
                visits[child, START] = position
                for row in rows[position : position + unrouted_count]:
                    weights[uint32(row)] *= statistics[child, FRACTION]
            node = child
            phase = ENTER

        elif phase == DESCEND:
            # Raising a leaf is the same as pruning the node, so it needs no trial.
            statistics[node, TRIAL_ERRORS] = np.inf
            cursor = start
            phase = DECIDE
            heaviest = child_start + _find_heaviest_branch(statistics[child_start:child_stop])
            if subtree_raising and source[heaviest] >= 0:
                statistics[node, TRIAL_ERRORS] = statistics[heaviest, ERRORS]
                phase = ROUTE_SIBLING_ROWS

        elif phase == ROUTE_SIBLING_ROWS:
            heaviest = child_start + _find_heaviest_branch(statistics[child_start:child_stop])
            has_unrouted = visit[UNROUTED_COUNT] > 0 or visits[heaviest, HAS_UNROUTED] > 0
            while cursor < stop and step_budget > -len(rows) and not has_unrouted:
                if visits[heaviest, START] <= cursor < visits[heaviest, STOP]:
                    cursor = visits[heaviest, STOP]
                    continue
                row = rows[cursor]
                leaf, path_length = find_leaf(row, heaviest, X, splits, topology)
                has_unrouted = leaf < 0
                step_budget -= path_length
                if not has_unrouted:
                    if visits[leaf, NEXT_CHILD] >= 0:  # unused in a finished leaf, so -1 marks it as listed
                        trial_leaves[trial_leaf_count] = leaf
                        visits[leaf, NEXT_CHILD] = -1
                        trial_leaf_count += 1
                        statistics[leaf, TRIAL_ERRORS] = statistics[leaf, ERRORS]
                        for k in range(value.shape[1]):
                            trial_value[leaf, k] = value[leaf, k]
                    trial_value[leaf, y[row]] += weights[row]
                    errors = _compute_leaf_errors(trial_value[leaf], trial_value[leaf], confidence, z)
                    statistics[node, TRIAL_ERRORS] += errors - statistics[leaf, TRIAL_ERRORS]
                    statistics[leaf, TRIAL_ERRORS] = errors
                cursor = stop if _has_trial_failed(statistics[node]) else cursor + 1
            if cursor < stop and not has_unrouted:
                continue
            for leaf in trial_leaves[:trial_leaf_count]:
                visits[leaf, NEXT_CHILD] = 0
            trial_leaf_count = 0
            phase = DECIDE
            if has_unrouted:
                statistics[node, TRIAL_ERRORS] = 0
                visits[heaviest, START] = start
                visits[heaviest, STOP] = stop
                trial_node = node
                node = heaviest
                phase = ENTER

        elif phase == DECIDE:
            leaf_errors = _compute_leaf_errors(value[node], value[node], confidence, z)
            subtree_errors = statistics[node, ERRORS]
            phase = LEAVE
            if leaf_errors - (min(subtree_errors, statistics[node, TRIAL_ERRORS]) + PRUNING_MARGIN) < EPSILON:
                source[node] = -1
                statistics[node, ERRORS] = leaf_errors
                visit[HAS_UNROUTED] = False
            elif not _has_trial_failed(statistics[node]):
                source[node] = source[child_start + _find_heaviest_branch(statistics[child_start:child_stop])]
                phase = ENTER

        elif node == 0:
            return FINISHED, 0, 0

        elif is_traversal_root:
            node = trial_node
            trial_node = -1
            phase = DECIDE

        else:
            if was_shared:
                step_budget -= len(node_rows)
                restore_shared_rows(node_rows, row_branches[start:stop], statistics[node, FRACTION], weights)
            if trial_node < 0:
                statistics[node, WEIGHT] = value[node].sum()
                for k in range(value.shape[1] * (missing[source[parent]] != tk.STAYS)):
                    value[parent, k] += value[node, k]
                statistics[parent, ERRORS] += statistics[node, ERRORS]
                visits[parent, HAS_UNROUTED] |= visit[HAS_UNROUTED]
            node = parent
            phase = DESCEND


@inline
def _has_trial_failed(statistics: FloatsOut) -> bool:
    """Whether a node's trial has more errors than raising allows. Continuing it could only add errors."""
    return bool(statistics[TRIAL_ERRORS] - (statistics[ERRORS] + PRUNING_MARGIN) >= EPSILON)


@helper
def _find_heaviest_branch(children: Floats2Out) -> int:
    """Return the index of the heaviest branch; the last one wins a tie."""
    best = 0
    for branch in range(len(children)):
        if children[best, WEIGHT] - children[branch, WEIGHT] < EPSILON:
            best = branch
    return best
