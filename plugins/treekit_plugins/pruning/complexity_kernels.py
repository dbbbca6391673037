"""Kernels for rpart's cp rule: conservative bounds during growth, and the exact rule on the grown tree."""

from typing import NamedTuple

from treekit.compiled import Floats, Floats2, Floats2Out, FloatsOut, Ints, IntsOut, MaskOut, helper, kernel

# Columns of `inherited`, which has a row for each child.
_PARENT_RISK, _BOUND, _IS_RIGHT = range(3)


class TreeShape(NamedTuple):
    parent: Ints
    first_child: Ints
    n_branches: Ints
    left_branch: Floats  # the branch of a binary split that rpart visits first


@helper
def _get_first_branch(n_branches: int, left_branch: float) -> int:
    return int(n_branches == 2 and left_branch == 1)


@kernel
def compute_inherited_bounds(
    parent: Ints,
    branch: Ints,
    n_branches: Ints,
    left_branch: Floats,
    risk: Floats,
    max_reduction: Floats,
    alpha: float,
    inherited: Floats2Out,
) -> None:
    """Fill a row of `inherited` for each child. The arrays from `n_branches` to `max_reduction` are by parent."""
    for child, node in enumerate(parent):
        inherited[child, _PARENT_RISK] = risk[node]
        inherited[child, _BOUND] = max_reduction[node] - alpha * (n_branches[node] - 1)
        inherited[child, _IS_RIGHT] = n_branches[node] == 2 and branch[child] != _get_first_branch(2, left_branch[node])


@kernel
def bound_risk_reductions(
    parent: Ints, inherited: Floats2, risk: Floats, alpha: float, max_reduction: FloatsOut
) -> None:
    """Compute an upper bound on each node's `max_reduction` in `apply_rule`, valid for any subtrees."""
    for node in range(len(parent)):
        parent_risk = inherited[node, _PARENT_RISK]
        bound = inherited[node, _BOUND]
        if inherited[node, _IS_RIGHT]:
            left_risk = 0.0  # the loosest bound, for a sibling that is empty or in another batch
            for sibling in (node - 1, node + 1):
                if 0 <= sibling < len(parent) and parent[sibling] == parent[node]:
                    left_risk = risk[sibling]
            # If the left sibling keeps a split, the parent's risk is spread over two splits at least.
            complexity_if_left_splits = parent_risk / 2 if min(left_risk, bound) > alpha else 0.0
            bound = min(bound, max(parent_risk - left_risk, complexity_if_left_splits) - alpha)
        max_reduction[node] = min(risk[node], bound)


@helper
def _compute_complexity(
    node: int,
    first: int,
    n_branches: int,
    risk: Floats,
    complexity: FloatsOut,
    subtree_risk: FloatsOut,
    added_leaves: IntsOut,
) -> None:
    """Compute a split's complexity, counting as leaves the children that would be pruned before it.

    Each such child increases the complexity, so the order in which they are found does not matter.
    """
    has_changed = True
    while has_changed:
        subtree_risk[node] = 0.0
        added_leaves[node] = n_branches - 1
        has_changed = False
        for child in range(first, first + n_branches):
            subtree_risk[node] += subtree_risk[child]
            added_leaves[node] += added_leaves[child]
        complexity[node] = (risk[node] - subtree_risk[node]) / added_leaves[node]
        for child in range(first, first + n_branches):
            if added_leaves[child] and complexity[node] > complexity[child]:
                subtree_risk[child] = risk[child]
                added_leaves[child] = 0
                has_changed = True


@kernel
def apply_rule(
    shape: TreeShape,
    risk: Floats,
    alpha: float,
    complexity: FloatsOut,
    is_kept: MaskOut,
    bound: FloatsOut,
    subtree_risk: FloatsOut,
    added_leaves: IntsOut,
    n_visited: IntsOut,
) -> None:
    """Apply the cp rule depth first, left child first, and compute `complexity` and `is_kept` for each node.

    `added_leaves`, `subtree_risk` and `complexity` must start with the values of a leaf: 0, the node's risk and alpha.
    In a multiway split, every child is bounded like a left child.
    """
    parent, first_child, n_branches, left_branch = shape
    node = 0
    bound[0] = risk[0]
    while node >= 0:
        max_reduction = min(risk[node], bound[node])
        first = first_child[node]
        branch_count = n_branches[node]
        if branch_count == 0 or max_reduction <= alpha:
            node = parent[node]
        elif n_visited[node] < branch_count:
            first_visited = _get_first_branch(branch_count, left_branch[node])
            child = first + (n_visited[node] ^ first_visited)
            if branch_count == 2 and n_visited[node] == 1:
                left = first + first_visited
                max_complexity = max(
                    (risk[node] - subtree_risk[left]) / (added_leaves[left] + 1), risk[node] - risk[left]
                )
                max_reduction = min(bound[node], max_complexity)
            bound[child] = max_reduction - alpha * (branch_count - 1)
            n_visited[node] += 1
            node = child
        else:
            _compute_complexity(node, first, branch_count, risk, complexity, subtree_risk, added_leaves)
            is_kept[node] = complexity[node] > alpha
            if not is_kept[node]:
                subtree_risk[node] = risk[node]
                added_leaves[node] = 0
            node = parent[node]
    for node in range(1, len(parent)):
        complexity[node] = min(complexity[node], complexity[parent[node]])
