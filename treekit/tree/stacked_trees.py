"""Routing rows through many trees in one kernel call, a cache-sized block of rows at a time."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from treekit.arrays import Array, Ints
from treekit.tree.predictor import TreePredictor
from treekit.tree.traversal import TRAVERSAL_BATCH_SIZE, PackedTree, traverse_from_roots
from treekit.tree.tree import Tree

# A block of rows stays in the L2 cache together with one tree.
_BLOCK_CELLS = 24_000
_MAX_RESULT_SIZE = 1 << 20


class _Stack:
    """The packed arrays of several trees, concatenated."""

    def __init__(self, predictors: list[TreePredictor]) -> None:
        self.predictors = predictors
        packed = [predictor.packed for predictor in predictors]
        self.arrays = PackedTree._make(map(np.concatenate, zip(*packed, strict=True)))
        sizes = np.array([len(tree.thresholds) for tree in packed])
        self.roots = sizes.cumsum() - sizes
        node_shifts = self.roots.repeat(sizes)
        point_shifts = np.cumsum([0] + [len(tree.points) for tree in packed[:-1]]).repeat(sizes)
        self.arrays.links.reshape(-1, 4)[:, 1:3] += node_shifts[:, None]
        self.arrays.first_child[:] += node_shifts
        self.arrays.start[:] += point_shifts
        self.arrays.stop[:] += point_shifts


# By first tree, so that a stack lives as long as its ensemble but is not part of its state.
_stacks: WeakKeyDictionary[Tree, _Stack] = WeakKeyDictionary()


def iter_terminal_nodes(trees: Sequence[Tree], X: Array) -> Iterator[Ints]:
    """Yield `tree.walker.apply(X)` for each tree."""
    predictors = [tree.walker for tree in trees]
    if not all(predictor.is_compiled_for(X) for predictor in predictors):
        yield from (predictor.apply(X) for predictor in predictors)
        return
    stack = _stacks.get(trees[0])
    if stack is None or stack.predictors != predictors:
        stack = _stacks[trees[0]] = _Stack(predictors)
    X = np.ascontiguousarray(X)
    block_rows = np.arange(max(_BLOCK_CELLS // X.shape[1], TRAVERSAL_BATCH_SIZE), dtype=np.int32)
    buffer = np.empty((3, TRAVERSAL_BATCH_SIZE), np.int64)
    step = max(1, _MAX_RESULT_SIZE // max(len(X), 1))
    for start in range(0, len(trees), step):
        roots = stack.roots[start : start + step]
        nodes = np.empty((len(roots), len(X)), np.int64)
        traverse_from_roots(X, block_rows, roots, nodes, buffer, stack.arrays)
        yield from nodes
