"""Sums by category or by bin, and the candidates that can be made from them."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from treekit.arrays import Array, Mask, concatenate_ranges
from treekit.compiled import Floats3Out, Ints, Ints2, Ints2Out, kernel, uint64
from treekit.grow.features.value_sums import BIN_CODES, CATEGORY_CODES, ValueCoding, ValueSums
from treekit.grow.jobs import Job
from treekit.grow.node_batch import Nodes
from treekit.grow.split_search.candidates import Candidates, CandidateSource
from treekit.tree.splits import INTERVALS, LEVELS, Splits

_NO_EDGES = np.empty(0)
_NO_STARTS = np.empty(0, np.int64)


@attrs.frozen(eq=False, slots=False)
class LevelSums:
    """The levels that occur in some pairs of feature and node, with their sums. A *level* is a category or a bin.

    Per pair (int64): feature, node, n_missing, and offsets (one longer): pair i has the levels from offsets[i] on,
        in their declared order. missing_sums is float64 (n_pairs, n_statistics).
    Per level: level (int64, its code or bin), n_rows (int64), sums (float64, n_levels × n_statistics).
    edges, edge_start: the upper end of bin b of feature f is edges[edge_start[f] + b]; empty for categorical features.
    """

    nodes: Nodes
    feature: Ints
    node: Ints
    offsets: Ints
    n_missing: Ints
    missing_sums: Array
    level: Ints
    n_rows: Ints
    sums: Array
    edges: Array
    edge_start: Ints

    def __attrs_post_init__(self) -> None:
        """Kernels rely on these shapes, also in a copy that a plugin has changed."""
        pair_count = len(self.node)
        is_valid = len(self.feature) == len(self.n_missing) == len(self.offsets) - 1 == pair_count
        is_valid = is_valid and len(self.level) == len(self.n_rows) == self.offsets[-1]
        sum_count = len(self.nodes.statistics)
        if not (
            is_valid
            and self.sums.shape == (len(self.level), sum_count)
            and self.missing_sums.shape == (pair_count, sum_count)
        ):
            raise ValueError("the arrays of the level sums differ in length")

    def __len__(self) -> int:
        return len(self.node)

    @cached_property
    def sizes(self) -> Ints:
        """The number of levels in each pair, at least 1."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def pair(self) -> Ints:
        """The pair of each level."""
        return np.arange(len(self)).repeat(self.sizes)

    @cached_property
    def arrays(self) -> ValueSums:
        return ValueSums(
            self.feature, self.node, self.offsets, self.n_missing, self.missing_sums, self.level, self.n_rows, self.sums
        )

    def validate_pairs(self, pairs: ArrayLike) -> Ints:
        indices = np.ascontiguousarray(pairs, np.int64)
        if indices.ndim != 1 or np.maximum.reduce(indices.view(np.uint64), initial=0) >= len(self):
            raise ValueError(f"pairs must be a vector of indices from 0 to {len(self) - 1}")
        return indices

    def take(self, pairs: Ints) -> "LevelSums":
        """Return the sums of one or more pairs, which may repeat."""
        sizes = self.sizes[pairs]
        levels = concatenate_ranges(self.offsets[:-1][pairs], sizes)
        per_pair = {name: getattr(self, name)[pairs] for name in ("feature", "node", "n_missing", "missing_sums")}
        per_level = {name: getattr(self, name).take(levels, axis=0) for name in ("level", "n_rows", "sums")}
        return attrs.evolve(self, offsets=np.append(0, sizes.cumsum()), **per_pair, **per_level)

    def blocks_of_like_size(self, pairs: Ints, cost_per_level: int) -> Iterator[Ints]:
        """Divide `pairs` into blocks that stay small when each pair is padded to the largest size in its block."""
        sizes = self.sizes[pairs]
        size_classes = np.frexp(np.maximum(sizes, 16) - 1)[1]
        for size_class in np.flatnonzero(np.bincount(size_classes)):
            is_in_class = size_classes == size_class
            selected = pairs[is_in_class]
            step = max(1, self.nodes.fit.config.category_block_size // (int(sizes[is_in_class].max()) * cost_per_level))
            for start in range(0, len(selected), step):
                yield selected[start : start + step]

    def groupings(self, pairs: Ints, table: Ints, table_rows: Ints | None = None) -> Candidates:
        """Return candidates, of which the i-th sends level j of pairs[i] to branch table[table_rows[i], j].

        The candidates of a pair must be consecutive. By default candidate i reads row i of the table. Sending all
        levels to branch 0 splits them from the missing values.
        """
        pairs = self.validate_pairs(pairs)
        table = np.ascontiguousarray(table, np.int64)
        table_rows = np.arange(len(pairs)) if table_rows is None else np.ascontiguousarray(table_rows, np.int64)
        has_rows = table_rows.shape == pairs.shape and table_rows.view(np.uint64).max() < len(table)
        if not has_rows or table.ndim != 2 or table.min() < 0 or table.shape[1] < self.sizes[pairs].max():
            raise ValueError("groupings takes a row of the table for each pair, with a branch from 0 for each level")
        sums, row_counts = self._allocate(max(2, int(table.max()) + 1), len(pairs))
        _sum_groupings(self.arrays, pairs, table, table_rows, sums, row_counts)
        starts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
        return self._make_candidates(
            sums, row_counts, starts, pairs[starts], _Groupings(self, pairs, table, table_rows)
        )

    def prefixes(self, pairs: Ints, keys: Array | Ints | None = None) -> Candidates:
        """Return the candidates that send the first 1, 2, … levels of each of `pairs` to branch 0 and the rest to 1.

        Levels are in the order of `keys` (one per level), with ties in declared order. A pair with missing values has
        a last candidate that splits all levels from those.
        """
        pairs = self.validate_pairs(pairs)
        order = np.arange(len(self.level)) if keys is None else np.lexsort((keys, self.pair))
        counts = self.sizes[pairs] - (self.n_missing[pairs] == 0)
        pairs = pairs[counts > 0]
        counts = counts[counts > 0]
        starts = counts.cumsum() - counts
        sums, row_counts = self._allocate(2, int(counts.sum()))
        _sum_prefixes(self.arrays, pairs, order, counts, sums, row_counts)
        return self._make_candidates(sums, row_counts, starts, pairs, _Prefixes(self, pairs, starts, order))

    def _allocate(self, branch_count: int, count: int) -> tuple[Array, Ints]:
        return np.zeros((branch_count, self.sums.shape[1], count)), np.zeros((branch_count, count), np.int64)

    def _make_candidates(
        self, sums: Array, row_counts: Ints, starts: Ints, pairs: Ints, source: CandidateSource
    ) -> Candidates:
        runs = (starts, self.feature[pairs], self.node[pairs], self.n_missing[pairs], self.missing_sums[pairs].T)
        return Candidates(
            self.nodes, sums, row_counts, not row_counts.all(), *runs, source, np.arange(row_counts.shape[1])
        )

    def make_splits(self, pairs: Ints, branches: Ints | Mask) -> Splits:
        """Return the splits that send the concatenated levels of `pairs` to `branches`."""
        sizes = self.sizes[pairs]
        levels = self.level[concatenate_ranges(self.offsets[pairs], sizes)]
        return self.convert_bins(Splits.on_levels(self.feature[pairs], sizes, levels, branches))

    def convert_bins(self, splits: Splits) -> Splits:
        """If the levels are bins, turn splits on their indices, with concatenated points, into splits on intervals."""
        if not len(self.edges):
            return splits
        is_split = splits.kind == LEVELS
        upper_ends = self.edges[
            self.edge_start[splits.feature].repeat(splits.stop - splits.start) + splits.points.astype(np.int64)
        ]
        upper_ends[splits.stop[is_split] - 1] = np.inf
        return splits.replace(kind=np.where(is_split, INTERVALS, splits.kind), points=upper_ends)

    def list_samples(self, pairs: Ints) -> tuple[dict[str, Ints], Mask, Ints]:
        """Return the samples of `pairs` as fields of a Layout, the mask of the non-missing ones, and their levels."""
        samples, offsets, present_counts = self.nodes.columns.in_order(self.feature[pairs], self.node[pairs])
        is_present = np.zeros(len(samples), bool)
        is_present[concatenate_ranges(offsets[:-1], present_counts)] = True
        levels = concatenate_ranges(self.offsets[pairs], self.sizes[pairs])
        fields = {"entries": samples, "offsets": offsets, "n_known": present_counts}
        return fields, is_present, levels.repeat(self.n_rows[levels])


@attrs.frozen(eq=False)
class _Groupings:
    levels: LevelSums
    pairs: Ints
    table: Ints
    table_rows: Ints

    def make_splits(self, indices: Ints, features: Ints, nodes: Ints) -> Splits:
        pairs = self.pairs[indices]
        table = self.table[self.table_rows[indices]]
        return self.levels.make_splits(pairs, table[np.arange(table.shape[1]) < self.levels.sizes[pairs, None]])

    def get_layout(self, candidates: Candidates) -> dict[str, Ints]:
        fields, is_present, levels = self.levels.list_samples(self.pairs[candidates.index[candidates.run_starts]])
        groups = np.full(len(is_present), -1)
        groups[is_present] = levels - self.levels.offsets[self.levels.pair[levels]]
        return {**fields, "groups": groups, "table": self.table[self.table_rows[candidates.index]]}


@attrs.frozen(eq=False)
class _Prefixes:
    levels: LevelSums
    pairs: Ints
    starts: Ints
    order: Ints

    def _locate(self, indices: Ints) -> tuple[Ints, Ints]:
        """Return each candidate's pair, and the position in `order` of the last level of its prefix."""
        runs = self.starts.searchsorted(indices, side="right") - 1
        return self.pairs[runs], self.levels.offsets[self.pairs[runs]] + indices - self.starts[runs]

    def make_splits(self, indices: Ints, features: Ints, nodes: Ints) -> Splits:
        levels = self.levels
        pairs, last = self._locate(indices)
        if len(levels.edges) and (self.order[1:] > self.order[:-1]).all():
            upper_ends = levels.edges[levels.edge_start[levels.feature[pairs]] + levels.level[last]]
            is_complete = last + 1 == levels.offsets[pairs + 1]
            return Splits.at_thresholds(levels.feature[pairs], np.where(is_complete, np.inf, upper_ends))
        sizes = levels.sizes[pairs]
        positions = self.order.argsort()[concatenate_ranges(levels.offsets[pairs], sizes)]
        return levels.make_splits(pairs, positions > last.repeat(sizes))

    def get_layout(self, candidates: Candidates) -> dict[str, Ints]:
        pairs, last = self._locate(candidates.index)
        fields, is_present, levels = self.levels.list_samples(pairs[candidates.run_starts])
        runs = np.arange(len(fields["n_known"])).repeat(fields["n_known"])
        fields["entries"][is_present] = fields["entries"][is_present][np.lexsort((self.order.argsort()[levels], runs))]
        cumulative_rows = np.concatenate(([0], self.levels.n_rows[self.order].cumsum()))
        return {**fields, "n_low": cumulative_rows[last + 1] - cumulative_rows[self.levels.offsets[pairs]]}


def iter_level_sums(nodes: Nodes, features: Mask, mask: Mask, edges: Mapping[int, Array] | None) -> Iterator[LevelSums]:
    """Yield the sums of the masked pairs of `features` in which the feature varies, in blocks of bounded size."""
    if edges is None:
        coding = ValueCoding(CATEGORY_CODES, nodes.table.schema.n_levels * features, _NO_EDGES, _NO_STARTS)
    else:
        upper_ends = [np.append(edges.get(feature, ()), np.inf) for feature in range(len(mask))]
        bin_counts = np.array([len(each) for each in upper_ends])
        coding = ValueCoding(
            BIN_CODES, bin_counts * features, np.concatenate(upper_ends), bin_counts.cumsum() - bin_counts
        )
    job = Job(0, len(nodes), 0, len(mask))
    statistics = nodes.get_sample_statistics(needs_row_counts=True)
    block_size = 2 * nodes.fit.config.category_block_size
    for sums in nodes.columns.ready().iter_value_sums(job, statistics, mask & features[:, None], coding, block_size):
        yield LevelSums(nodes, *sums, coding.edges, coding.edge_starts)


@kernel
def _sum_groupings(
    levels: ValueSums, pairs: Ints, table: Ints2, table_rows: Ints, sums: Floats3Out, row_counts: Ints2Out
) -> None:
    """Sum candidate i, which sends the j-th level of pairs[i] to branch table[table_rows[i], j]."""
    for i in range(len(pairs)):
        first = levels.offsets[pairs[i]]
        branches = table[table_rows[i]]
        for j in range(uint64(levels.offsets[pairs[i] + 1] - first)):
            branch = uint64(branches[j])
            level = uint64(first) + j
            row_counts[branch, i] += levels.n_rows[level]
            for s in range(uint64(levels.sums.shape[1])):
                sums[branch, s, uint64(i)] += levels.sums[level, s]


@kernel
def _sum_prefixes(
    levels: ValueSums, pairs: Ints, order: Ints, counts: Ints, sums: Floats3Out, row_counts: Ints2Out
) -> None:
    """Sum, for pairs[i], its first counts[i] prefixes in `order` and their complements. The sums start as zeros."""
    start = 0
    for i, count in enumerate(counts):
        ordered = order[levels.offsets[pairs[i]] : levels.offsets[pairs[i] + 1]]
        for j in range(count):
            row_counts[0, start + j] = levels.n_rows[ordered[j]] + (row_counts[0, start + j - 1] if j else 0)
            for s in range(levels.sums.shape[1]):
                sums[0, s, start + j] = levels.sums[ordered[j], s] + (sums[0, s, start + j - 1] if j else 0)
        for j in range(len(ordered) - 2, -1, -1):
            has_next = j + 1 < count
            row_counts[1, start + j] = levels.n_rows[ordered[j + 1]] + (row_counts[1, start + j + 1] if has_next else 0)
            for s in range(levels.sums.shape[1]):
                sums[1, s, start + j] = levels.sums[ordered[j + 1], s] + (sums[1, s, start + j + 1] if has_next else 0)
        start += count
