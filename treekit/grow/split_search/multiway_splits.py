"""Trying the split with one branch per category or bin."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from treekit.arrays import concatenate_ranges
from treekit.compiled import Floats, FloatsOut, Ints, Ints2Out, IntsOut, inline, kernel, uint64
from treekit.grow.features.value_sums import ValueSums
from treekit.grow.split_search.best_split_kernels import ScoredRuns
from treekit.grow.split_search.best_splits import BestSplits, BranchWeights
from treekit.grow.split_search.candidates import Candidates
from treekit.grow.split_search.dispatch import MULTIWAY, choose_evaluator
from treekit.grow.split_search.level_sums import LevelSums
from treekit.grow.split_search.rules import SplitRules, get_min_weight, is_large_enough, merge_limits
from treekit.hooks.results import BranchLimit
from treekit.hooks.validation import validate_scores
from treekit.tree.splits import HEAVIEST, Splits

_ALL_BRANCHES = -1


@attrs.frozen(eq=False)
class _Multiway:
    """A candidate's index is its pair."""

    levels: LevelSums

    def make_splits(self, indices: Ints, features: Ints, nodes: Ints) -> Splits:
        return self.levels.make_splits(indices, concatenate_ranges(0, self.levels.sizes[indices]))

    def get_layout(self, candidates: Candidates) -> dict[str, Ints]:
        raise NotImplementedError("these candidates are never passed to a hook")


class _Groups(NamedTuple):
    """The sets of samples whose losses make up a score: the levels, any missing values that count, and the total."""

    class_weights: FloatsOut  # the ones that are not 0, group by group
    starts: IntsOut  # each group's first item of `class_weights`
    weights: FloatsOut
    pairs: Ints2Out  # rows: each admissible pair, its last group, and its branch for missing values
    omitted_weights: FloatsOut  # by admissible pair


def search_multiway(
    best: BestSplits, limits: Sequence[BranchLimit], levels: LevelSums, offer: Callable[[Candidates], object]
) -> None:
    nodes = best.nodes
    fit = nodes.fit
    sum_count = levels.sums.shape[1]
    if (
        choose_evaluator(nodes, limits, MULTIWAY, levels.feature, bool(np.count_nonzero(levels.n_missing))).evaluator
        != "compiled scan"
    ):
        for pairs in levels.blocks_of_like_size(np.arange(len(levels)), sum_count):
            offer(levels.groupings(pairs, np.arange(levels.sizes[pairs].max())[None], np.zeros(len(pairs), np.int64)))
        return
    rules = merge_limits(limits, (nodes.table.n_features, len(nodes)), fit.placement == "left_out", nodes.tolerance)
    min_branches = int(limits[0].n_branches) if limits and limits[0].n_branches is not None else _ALL_BRANCHES
    capacity = len(levels.level) + 2 * len(levels)
    groups = _Groups(
        class_weights=np.empty(capacity * sum_count + 1),
        starts=np.empty(capacity, np.int64),
        weights=np.empty(capacity),
        pairs=np.empty((3, len(levels)), np.int64),
        omitted_weights=np.empty(len(levels)),
    )
    pair_count, group_count, item_count = _list_groups(levels.arrays, rules, min_branches, np.empty(sum_count), groups)
    if not pair_count:
        return
    pairs, totals, missing = groups.pairs[:, :pair_count]
    weights = groups.weights[:group_count]
    omitted_weights = groups.omitted_weights[:pair_count]
    first_groups = np.concatenate(((0,), totals[:-1] + 1))
    try:
        terms = np.add.reduceat(fit.criterion.term(groups.class_weights[:item_count]), groups.starts[:group_count])
        losses = fit.criterion.offset(weights) + fit.criterion.scale(weights) * terms
        node_losses = losses[totals]
        losses[totals] = 0
        gains = node_losses - np.add.reduceat(losses, first_groups)
        scores = validate_scores(gains / (weights[totals] + omitted_weights), (pair_count,))
    except Exception as error:
        raise fit.hooks.score_splits.make_error(error) from error
    weights[totals] = omitted_weights
    source_id = best.register_source(_Multiway(levels))
    runs = ScoredRuns(scores, pairs, missing, np.arange(pair_count), levels.feature[pairs], levels.node[pairs])
    best.record_runs(runs, source_id, nodes.tolerance)
    best.branch_weights.append(
        BranchWeights(source_id, runs.run_features, runs.run_nodes, pairs, weights, first_groups)
    )


@inline
def _append_group(sums: Floats, groups: _Groups, group: int, start: int) -> int:
    """Append the class weights that are not 0, or else one that is, and return the new length of the list."""
    groups.starts[group] = start
    count = start
    weight = 0.0
    for k in range(uint64(len(sums))):
        groups.class_weights[count] = sums[k]
        weight += sums[k]
        count += uint64(sums[k] > 0)
    groups.weights[group] = weight
    return count + uint64(count == start)


@kernel
def _list_groups(
    levels: ValueSums, rules: SplitRules, min_branches: int, total: FloatsOut, groups: _Groups
) -> tuple[int, int, int]:
    """List the pairs in which `min_branches` keep the limit. Return the numbers of pairs, groups and class weights."""
    pair_count = group_count = 0
    item_count = uint64(0)
    for pair in range(len(levels.node)):
        first = levels.offsets[pair]
        level_count = levels.offsets[pair + 1] - first
        has_missing = levels.n_missing[pair] > 0
        branch_count = level_count + (has_missing and not rules.omits_missing)
        min_weight = get_min_weight(rules, levels.node[pair], levels.feature[pair])
        end = item_count
        large_count = 0
        total[:] = 0
        for j in range(branch_count):
            sums = levels.sums[first + j] if j < level_count else levels.missing_sums[pair]
            row_count = levels.n_rows[first + j] if j < level_count else levels.n_missing[pair]
            end = _append_group(sums, groups, group_count + j, end)
            large_count += is_large_enough(row_count, groups.weights[group_count + j], rules.min_rows, min_weight)
            for k in range(uint64(len(sums))):
                total[k] += sums[k]
        if branch_count > 1 and large_count >= (branch_count if min_branches == _ALL_BRANCHES else min_branches):
            groups.pairs[0, pair_count] = pair
            groups.pairs[1, pair_count] = group_count + branch_count
            groups.pairs[2, pair_count] = level_count if branch_count > level_count else HEAVIEST
            groups.omitted_weights[pair_count] = (
                levels.missing_sums[pair].sum() if has_missing and rules.omits_missing else 0.0
            )
            item_count = _append_group(total, groups, group_count + branch_count, end)
            pair_count += 1
            group_count += branch_count + 1
    return pair_count, group_count, int(np.int64(item_count))
