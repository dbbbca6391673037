"""The best split so far of each feature in each node."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treekit.arrays import Array, Ints, read_only
from treekit.grow.node_batch import Nodes
from treekit.grow.split_search.best_split_kernels import (
    RECORD_SIZE,
    THRESHOLD_SOURCE,
    BestSplitArrays,
    ScoredRuns,
    find_first_best,
    gather_chosen,
    record_best_of_runs,
)
from treekit.grow.split_search.candidates import Candidates, CandidateSource
from treekit.grow.split_search.thresholds import ThresholdSource, make_threshold_splits
from treekit.tree.splits import Splits

_NO_FLOORS = np.empty(0)
_NO_BRANCHES = np.empty(0, np.int64)


class BranchWeights(NamedTuple):
    """The branch weights of some recorded candidates. Candidate i has those from starts[i] on."""

    source: int
    features: Ints
    nodes: Ints
    indices: Ints
    weights: Array
    starts: Ints


class BestSplits:
    """The best split of each feature in each node of `nodes`. Arrays are (n_features, n_nodes).

    Custom tests, once offered, add a last row.

    score: float64, -inf where there is no split.
    n_admissible: int64, the number of candidates that no rule rejected. Skipped thresholds are not counted.
    """

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        shape = (nodes.table.n_features, len(nodes.depth))
        records = np.empty((shape[1], RECORD_SIZE * shape[0]), np.int64)
        self.arrays = BestSplitArrays(np.empty(shape), records, np.zeros(shape), np.zeros(shape, np.int64))
        self.arrays.scores.fill(-np.inf)
        self.score = read_only(self.arrays.scores)
        self.has_left_weights = False
        self.branch_weights: list[BranchWeights] = []
        self._sources: dict[int, CandidateSource] = {}
        self._threshold_source: ThresholdSource | None = None
        self._source_ids = itertools.count(THRESHOLD_SOURCE + 1)

    @property
    def n_admissible(self) -> Ints:
        return read_only(self.arrays.candidate_counts)

    def replace_scores(self, scores: Array) -> None:
        """Set `score`, except where there is no split to give it to."""
        self.score = read_only(np.where(self.arrays.scores > -np.inf, scores, -np.inf))

    def first_best(self, values: Array | None = None, floor: float = -np.inf, tolerance: float | None = None) -> Ints:
        """Return for each node the first feature of greatest value, by default the score, or -1.

        A value must exceed `floor`, and then the best before it, by more than `tolerance`, by default the node's.
        """
        values = self.score if values is None else np.ascontiguousarray(values, np.float64)
        if values.shape != self.score.shape:
            raise ValueError(f"first_best takes values of shape {self.score.shape}, got {values.shape}")
        node_count = values.shape[1]
        tolerances = self.nodes.tolerance if tolerance is None else np.full(node_count, float(tolerance))
        chosen = np.empty(node_count, np.int64)
        find_first_best(values, floor, tolerances, np.empty(node_count), chosen)
        return chosen

    def sum_over_branches(self, function: Callable[[Array], Array]) -> Array:
        """Return Σ function(weight of a branch) for each best split. The function must give 0 for 0.

        Samples that the split cannot route count as one more branch, unless they were added to another.
        """
        nodes = self.nodes
        total = np.zeros(self.score.shape)
        if self.has_left_weights:
            routed_weight = nodes.sums_weight
            if nodes.fit.placement == "left_out" and nodes.fit.has_missing:
                total[: nodes.table.n_features] = nodes.missing[1]
                routed_weight = routed_weight - total
                total = function(total)
            left_weights = self.arrays.left_weights
            total = total + function(left_weights) + function(np.maximum(routed_weight - left_weights, 0))
        records = self.arrays.records
        for each in self.branch_weights:
            positions = each.nodes * records.shape[1] + RECORD_SIZE * each.features
            is_best = (records.take(positions) == each.source) & (records.take(positions + 1) == each.indices)
            total[each.features[is_best], each.nodes[is_best]] = np.add.reduceat(function(each.weights), each.starts)[
                is_best
            ]
        return total

    def register_source(self, source: CandidateSource) -> int:
        """Return the id by which a record refers to `source`."""
        if isinstance(source, ThresholdSource):
            self._threshold_source = self._threshold_source or source
            if source.columns is self._threshold_source.columns:
                return THRESHOLD_SOURCE
        source_id = next(self._source_ids)
        self._sources[source_id] = source
        return source_id

    def record_runs(self, runs: ScoredRuns, source_id: int, tolerances: Array) -> Ints:
        """Record the candidates that beat the best so far, and return their runs and their positions."""
        winners = np.empty((2, len(runs.run_nodes)), np.int64)
        count = record_best_of_runs(runs, source_id, tolerances, self.arrays, winners)
        if count < 0:
            raise ValueError("candidates.run_starts, run_feature or run_node is out of range")
        return winners[:, :count]

    def record_block(self, candidates: Candidates, scores: Array, missing: Ints | None, tolerances: Array) -> None:
        """Record the candidates that beat the best so far. Threads may call it at once for different pairs."""
        nodes = self.nodes
        if len(self.score) == nodes.table.n_features <= candidates.run_feature.max():
            self._add_row_for_custom_tests()
        source_id = self.register_source(candidates.source)
        indices = np.ascontiguousarray(candidates.index, np.int64)
        runs = (candidates.run_starts, candidates.run_feature, candidates.run_node)
        scored = ScoredRuns(scores, indices, _NO_BRANCHES if missing is None else missing, *runs)
        winning_runs, winners = self.record_runs(scored, source_id, tolerances)
        if not len(winners):
            self._sources.pop(source_id, None)
        if not len(winners) or nodes.fit.plan.needs_only_best_feature:
            return

        weight_of = nodes.statistics.weight_of
        if 4 * len(winners) > len(candidates):
            weights = candidates.weight.take(winners, axis=1)
        else:
            weights = weight_of(candidates.sums.take(winners, axis=2))
        if missing is not None:
            joined = np.flatnonzero((missing[winners] >= 0) & (missing[winners] < len(weights)))
            weights[missing[winners[joined]], joined] += weight_of(candidates.run_missing_sums)[winning_runs[joined]]
        winner_nodes = candidates.run_node[winning_runs]
        weights = np.vstack([weights, np.maximum(nodes.sums_weight[winner_nodes] - weights.sum(axis=0), 0)])
        starts = np.arange(0, weights.size, len(weights))
        self.branch_weights.append(
            BranchWeights(
                source_id,
                candidates.run_feature[winning_runs],
                winner_nodes,
                indices[winners],
                weights.T.ravel(),
                starts,
            )
        )

    def _add_row_for_custom_tests(self) -> None:
        scores, records, left_weights, counts = self.arrays
        last_row = ((0, 1), (0, 0))
        self.arrays = BestSplitArrays(
            scores=np.pad(scores, last_row, constant_values=-np.inf),
            records=np.pad(records, ((0, 0), (0, RECORD_SIZE))),
            left_weights=np.pad(left_weights, last_row),
            candidate_counts=np.pad(counts, last_row),
        )
        self.score = read_only(self.arrays.scores)

    def make_splits(self, chosen: Ints) -> Splits:
        """Return each node's best split on the chosen feature, or a leaf where that is -1 or has none."""
        scores = np.empty(len(chosen))
        items = np.empty((RECORD_SIZE + 1, len(chosen)), np.int64)
        floors = _NO_FLOORS if self.nodes.fit.hooks.has_loss else self.nodes.tolerance
        has_threshold, has_missing_branch = gather_chosen(
            chosen, floors, self.score, self.arrays.records, scores, items
        )
        indices = items[1]
        splits = (
            make_threshold_splits(self._threshold_source, items[RECORD_SIZE], indices)
            if has_threshold and self._threshold_source is not None
            else Splits.none(len(chosen))
        )
        if self._sources and len(others := (items[0] > THRESHOLD_SOURCE).nonzero()[0]):
            sources = items[0]
            groups = [others]
            if len(self._sources) > 1:
                others = others[sources[others].argsort(kind="stable")]
                groups = np.split(others, np.flatnonzero(np.diff(sources[others])) + 1)
            parts = [
                self._sources[sources.item(nodes[0])].make_splits(indices[nodes], chosen[nodes], nodes)
                for nodes in groups
            ]
            splits = splits.put(others, Splits.concatenate(parts))
        if has_missing_branch:
            missing = items[2]
            splits.missing = np.where(missing >= 0, missing, splits.missing)
            splits.n_branches = np.maximum(splits.n_branches, missing + 1)
        splits.notes = {**splits.notes, "score": scores}
        return splits
