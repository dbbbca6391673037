"""Keeping presorted features sorted within each node, by partitioning their keys stably among the children."""

from typing import NamedTuple

from treekit.compiled import (
    Ints,
    Ints32,
    Ints32Out,
    IntsOut,
    Keys,
    Keys2,
    KeysOut,
    Mask,
    helper,
    inline,
    prefetch,
    uint32,
    uint64,
)
from treekit.grow.features.batch_features import BatchFeatures, get_key_index
from treekit.grow.features.sort_keys import INDEX_MASK, ONE, get_index, has_distinct_ranks
from treekit.grow.jobs import Job
from treekit.runtime.compiler import unchecked_kernel
from treekit.tree.splits import SHARED

_KEYS_PER_CACHE_LINE = 8
_MAX_PREFETCHED_KEYS = 160


class SampleMoves(NamedTuple):
    """Where the samples of a batch go among its children."""

    is_binary: Mask  # by parent: whether every sample goes to exactly one of two children
    missing: Ints  # by parent: the branch of unrouted samples, or STAYS or SHARED
    sample_branches: Ints32  # negative for an unrouted sample
    new_indices: Ints32  # each sample's index in its child; in a binary split, twice that plus the branch
    child_parents: Ints
    child_branches: Ints


@inline
def prefetch_next_node(keys: Keys2, key_row: int, stop: int, sample_count: int) -> None:
    """Prefetch the keys from `stop` on, which belong to the node that is read next."""
    distance = min(sample_count, _MAX_PREFETCHED_KEYS) + 2 * _KEYS_PER_CACHE_LINE
    for offset in range(_KEYS_PER_CACHE_LINE, distance, _KEYS_PER_CACHE_LINE):
        prefetch(keys, key_row, stop + offset)


@inline
def _partition_binary(source: Keys, new_indices: Ints32, buffer: KeysOut, target: KeysOut) -> None:
    """Write each key to both sides and advance only one, which is branchless. `target` may be `source`."""
    left_count = uint64(0)
    right_count = uint64(0)
    for i in range(len(source)):
        move = uint64(uint32(new_indices[get_index(source[i])]))
        target[left_count] = buffer[right_count] = source[i] & ~INDEX_MASK | move >> ONE
        left_count += ~move & ONE
        right_count += move & ONE
    for i in range(right_count):
        target[left_count + i] = buffer[i]


@helper
def _scatter_keys(
    source: Keys,
    sample_branches: Ints32,
    missing: int,
    new_indices: Ints32,
    branches: Ints,
    cursors: IntsOut,
    target: KeysOut,
) -> None:
    """Append each key to its branch in `target`, at cursors[branch]. A shared sample goes to all `branches`."""
    for key in source:
        index = get_index(key)
        branch = missing if sample_branches[index] < 0 else sample_branches[index]
        new_key = key & ~INDEX_MASK | uint64(new_indices[index])
        if branch >= 0:
            target[uint64(cursors[uint32(branch)])] = new_key
            cursors[uint32(branch)] += 1
        elif branch == SHARED:
            for shared_branch in branches:
                target[cursors[shared_branch]] = new_key
                cursors[shared_branch] += 1


@unchecked_kernel
def partition_features(
    job: Job,
    parents: BatchFeatures,
    moves: SampleMoves,
    children: BatchFeatures,
    is_open: Mask,
    is_in_place: bool,
    cursors: IntsOut,
    buffer: KeysOut,
) -> None:
    """Fill in the keys and `may_vary` of a range of children, which includes all their siblings.

    `children.may_vary` starts as False. If `is_in_place`, both batches share one array of keys.
    """
    stop = job.first_node
    while stop < job.stop_node:
        first = stop
        parent = moves.child_parents[first]
        shift = parents.key_starts[parent] - children.offsets[first] if is_in_place else 0
        has_open_child = False
        while stop < job.stop_node and moves.child_parents[stop] == parent:
            children.key_starts[stop] = children.offsets[stop] + shift
            if is_open[stop]:
                has_open_child = True
                for feature in range(uint64(job.first_feature), uint64(job.stop_feature)):
                    children.may_vary[stop, feature] = parents.may_vary[parent, feature]
            stop += 1
        if not has_open_child or not len(parents.keys):
            continue
        samples = slice(parents.offsets[parent], parents.offsets[parent + 1])
        new_indices = moves.new_indices[samples]
        left_count = children.offsets[first + 1] - children.offsets[first]
        for feature in range(uint64(job.first_feature), uint64(job.stop_feature)):
            key_row = parents.key_rows[feature]
            if key_row < 0 or not parents.may_vary[parent, feature]:
                continue
            source = parents.keys[get_key_index(parents, parent, feature)]
            if moves.is_binary[parent]:
                prefetch_next_node(parents.keys, key_row, parents.key_starts[parent] + len(source), len(source))
                target = children.keys[key_row, children.key_starts[first] :][: len(source)]
                _partition_binary(source, new_indices, buffer, target)
                children.may_vary[first, feature] &= has_distinct_ranks(target[:left_count])
                children.may_vary[first + 1, feature] &= has_distinct_ranks(target[left_count:])
                continue
            for i in range(len(source)):
                buffer[i] = source[i]
            for child in range(first, stop):
                cursors[moves.child_branches[child]] = children.key_starts[child]
            _scatter_keys(
                buffer[: len(source)],
                moves.sample_branches[samples],
                moves.missing[parent],
                new_indices,
                moves.child_branches[first:stop],
                cursors,
                children.keys[key_row],
            )
            for child in range(first, stop):
                children.may_vary[child, feature] &= has_distinct_ranks(
                    children.keys[get_key_index(children, child, feature)]
                )


@unchecked_kernel
def select_rows(job: Job, root: BatchFeatures, root_rows: Ints32, nodes: BatchFeatures, indices: Ints32Out) -> None:
    """Copy the keys of a `root` with all rows to `nodes`, whose samples are the root's `root_rows`.

    Each node needs capacity for one more key than it has samples.
    """
    for node in range(job.first_node, job.stop_node):
        if len(root.keys):
            indices[:] = -1
            for index, row in enumerate(root_rows[nodes.offsets[node] : nodes.offsets[node + 1]]):
                indices[uint32(row)] = index
        for feature in range(job.first_feature, job.stop_feature):
            nodes.may_vary[node, feature] = root.may_vary[0, feature]
            if root.key_rows[feature] < 0 or not root.may_vary[0, feature]:
                continue
            source = root.keys[get_key_index(root, 0, feature)]
            target = nodes.keys[root.key_rows[feature], nodes.key_starts[node] :]
            count = uint64(0)
            for i in range(len(source)):
                index = indices[get_index(source[i])]
                target[count] = source[i] & ~INDEX_MASK | uint64(uint32(index))
                count += uint64(index >= 0)
            nodes.may_vary[node, feature] = has_distinct_ranks(target[:count])
