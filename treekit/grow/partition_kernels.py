"""Moving samples from nodes to their children. Branches are numbered through the batch; one with samples is a child."""

from typing import NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    FloatsOut,
    Ints,
    Ints32,
    Ints32Out,
    IntsOut,
    Keys,
    KeysOut,
    MaskOut,
    accumulate,
    inline,
    uint32,
    uint64,
)
from treekit.grow.node_statistics import Samples
from treekit.runtime.compiler import unchecked_kernel
from treekit.runtime.random import splitmix64
from treekit.tree.splits import HEAVIEST, SHARED
from treekit.tree.tree import TIE


class PartitionPlan(NamedTuple):
    # By sample:
    sample_branches: Ints32  # negative for a sample that its split does not route
    # By node:
    branch_counts: Ints
    missing: IntsOut  # as in Splits, with HEAVIEST resolved
    unrouted_counts: FloatsOut
    is_binary: MaskOut  # whether every sample goes to exactly one of two children
    first_branches: IntsOut
    # By branch:
    fractions: FloatsOut  # of the routed weight
    children: IntsOut  # -1 for a branch without samples
    child_offsets: IntsOut


class ChildOrigins(NamedTuple):
    parent: IntsOut
    branch: IntsOut
    depth: IntsOut
    path: KeysOut


@inline
def _sum_branches(branches: Ints32, weights: Floats, has_unit_weights: bool, sizes: IntsOut, totals: FloatsOut) -> int:
    """Give each branch its number of samples and their weight, and return the number of unrouted samples."""
    right_count = unrouted_count = np.int32(0)
    for i in range(len(branches)):
        right_count = np.int32(right_count + (branches[i] > 0))
        unrouted_count = np.int32(unrouted_count + (branches[i] < 0))
    if len(sizes) == 2:
        totals[0] = sizes[0] = len(branches) - right_count - unrouted_count
        totals[1] = sizes[1] = right_count
        if not has_unit_weights:
            left_weight = right_weight = 0.0
            for i in range(len(branches)):
                left_weight = accumulate(left_weight, weights[i] * np.float64(branches[i] == 0))
                right_weight = accumulate(right_weight, weights[i] * np.float64(branches[i] > 0))
            totals[0] = left_weight
            totals[1] = right_weight
    else:
        sizes[:] = 0
        totals[:] = 0.0
        for i in range(len(branches)):
            if branches[i] >= 0:
                sizes[uint32(branches[i])] += 1
                totals[uint32(branches[i])] += weights[i]
    return int(unrouted_count)


@unchecked_kernel
def plan_children(
    samples: Samples, depths: Ints, paths: Keys, plan: PartitionPlan, origins: ChildOrigins
) -> tuple[int, int, bool]:
    """Fill in `plan` and `origins`. Return the child count, the widest split, and whether a sample is shared."""
    branch_total = child_count = max_branches = 0
    plan.child_offsets[0] = 0
    has_shared = False
    for node, branch_count in enumerate(plan.branch_counts):
        plan.first_branches[node] = branch_total
        plan.unrouted_counts[node] = 0
        plan.is_binary[node] = False
        if branch_count == 0:
            continue
        children = plan.children[branch_total : branch_total + branch_count]  # holds the sizes at first
        fractions = plan.fractions[branch_total : branch_total + branch_count]
        branch_total += branch_count
        max_branches = max(max_branches, branch_count)
        indices = slice(samples.offsets[node], samples.offsets[node + 1])
        unrouted_count = _sum_branches(
            plan.sample_branches[indices], samples.weights[indices], samples.has_unit_weights, children, fractions
        )
        plan.unrouted_counts[node] = unrouted_count
        total = 0.0
        heaviest = 0
        for branch in range(branch_count):
            total += fractions[branch]
            heaviest = branch if fractions[branch] > fractions[heaviest] * (1 + TIE) else heaviest
        missing = plan.missing[node] = heaviest if plan.missing[node] == HEAVIEST else plan.missing[node]
        first_child = child_count
        for branch in range(branch_count):
            fractions[branch] = fractions[branch] / total if total > 0 else 1 / branch_count
            size = children[branch] + unrouted_count * (
                (missing == branch) | (missing == SHARED) & (fractions[branch] > 0)
            )
            children[branch] = child_count if size else -1
            if size:
                plan.child_offsets[child_count + 1] = plan.child_offsets[child_count] + size
                origins.parent[child_count] = node
                origins.branch[child_count] = branch
                origins.depth[child_count] = depths[node] + 1
                origins.path[child_count] = splitmix64(paths[node] + uint64(branch))
                child_count += 1
        plan.is_binary[node] = branch_count == child_count - first_child == 2 and (unrouted_count == 0 or missing >= 0)
        has_shared |= unrouted_count > 0 and missing == SHARED
    return child_count, max_branches, has_shared


@inline
def _move_binary(
    samples: Samples,
    plan: PartitionPlan,
    node: int,
    child_rows: Ints32Out,
    child_weights: FloatsOut,
    new_indices: Ints32Out,
    moves_weights: bool,
    records_indices: bool,
) -> None:
    """Move the samples of one node without branching on their side."""
    child = plan.children[plan.first_branches[node]]
    left = left_start = plan.child_offsets[child]
    right = right_start = plan.child_offsets[child + 1]
    missing = plan.missing[node]
    for i in range(uint64(samples.offsets[node]), uint64(samples.offsets[node + 1])):
        side = missing if plan.sample_branches[i] < 0 else plan.sample_branches[i]
        target = left + ((right - left) & -side)
        child_rows[uint64(target)] = samples.rows[i]
        if moves_weights:
            child_weights[uint64(target)] = samples.weights[i]
        if records_indices:
            new_indices[i] = 2 * (target - left_start - ((right_start - left_start) & -side)) + side
        left += 1 - side
        right += side


@unchecked_kernel
def move_samples(
    first_node: int,
    stop_node: int,
    samples: Samples,
    plan: PartitionPlan,
    child_rows: Ints32Out,
    child_weights: FloatsOut,
    new_indices: Ints32Out,
    cursors: IntsOut,
) -> None:
    """Copy samples to their children in order. An empty `child_weights` means that all weights are 1.

    Unless it is empty, `new_indices` is filled as in SampleMoves. Shared samples come first in every child, so that
    they have one index in all.
    """
    moves_weights = len(child_weights) > 0
    for node in range(first_node, stop_node):
        if plan.is_binary[node]:
            arguments = (samples, plan, node, child_rows, child_weights, new_indices)
            if len(new_indices):  # constants specialize the loop
                _move_binary(*arguments, moves_weights, True)
            elif moves_weights:
                _move_binary(*arguments, True, False)
            else:
                _move_binary(*arguments, False, False)
            continue
        if not plan.branch_counts[node]:
            continue
        children = plan.children[plan.first_branches[node] :][: plan.branch_counts[node]]
        missing = plan.missing[node]
        cursors[: len(children)] = int(plan.unrouted_counts[node]) if missing == SHARED else 0
        shared_count = index = 0
        for i in range(samples.offsets[node], samples.offsets[node + 1]):
            branch = missing if plan.sample_branches[i] < 0 else plan.sample_branches[i]
            if branch >= 0:
                index = cursors[branch]
                cursors[branch] += 1
                child_rows[plan.child_offsets[children[branch]] + index] = samples.rows[i]
                if moves_weights:
                    child_weights[plan.child_offsets[children[branch]] + index] = samples.weights[i]
            elif branch == SHARED:
                index = shared_count
                shared_count += 1
                for branch, child in enumerate(children):
                    if child >= 0:
                        fraction = plan.fractions[plan.first_branches[node] + branch]
                        child_rows[plan.child_offsets[child] + index] = samples.rows[i]
                        child_weights[plan.child_offsets[child] + index] = samples.weights[i] * fraction
            if len(new_indices):
                new_indices[i] = index
