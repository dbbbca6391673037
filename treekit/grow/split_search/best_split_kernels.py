"""Recording and selecting best splits. A later candidate wins only if it is better by more than a tolerance."""

from typing import NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    Floats2,
    Floats2Out,
    FloatsOut,
    Ints,
    Ints2,
    Ints2Out,
    IntsOut,
    inline,
    kernel,
    uint64,
)
from treekit.grow.split_search.rules import get_score_to_beat
from treekit.tree.splits import HEAVIEST

# The id of the first source of threshold candidates in a batch, which is usually the only one.
THRESHOLD_SOURCE = 0
# The items of a record: the id of the split's source, its index there, and the branch of its missing values.
RECORD_SIZE = 3


class BestSplitArrays(NamedTuple):
    """The best split so far of each feature in each node. All but `records` are features × nodes."""

    scores: Floats2Out
    records: Ints2Out  # (n_nodes, RECORD_SIZE * n_features), valid wherever there is a score
    left_weights: Floats2Out  # of the binary splits that a compiled scan has found
    candidate_counts: Ints2Out


class ScoredRuns(NamedTuple):
    """Scored candidates, of which those of one feature and node are consecutive."""

    scores: Floats
    indices: Ints
    missing: Ints  # each candidate's branch for missing values, or empty
    run_starts: Ints
    run_features: Ints
    run_nodes: Ints


@inline
def record_split(
    best: BestSplitArrays, node: int, feature: int, score: float, source: int, index: int, missing: int
) -> None:
    best.scores[uint64(feature), uint64(node)] = score
    record = best.records[uint64(node), uint64(RECORD_SIZE * feature) :]
    record[0] = source
    record[1] = index
    record[2] = missing


@kernel
def record_best_of_runs(
    runs: ScoredRuns, source: int, tolerances: Floats, best: BestSplitArrays, winners: Ints2Out
) -> int:
    """Record each run's best candidate if it beats the best so far. List those runs and candidates, and count them.

    Return -1 if a run is out of range.
    """
    winner_count = 0
    for run in range(len(runs.run_nodes)):
        feature = runs.run_features[run]
        node = runs.run_nodes[run]
        start = runs.run_starts[run]
        stop = runs.run_starts[run + 1] if run + 1 < len(runs.run_nodes) else len(runs.scores)
        if not (
            0 <= feature < len(best.scores) and 0 <= node < len(tolerances) and 0 <= start <= stop <= len(runs.scores)
        ):
            return -1
        winner = -1
        scored_count = 0
        score_to_beat = get_score_to_beat(best.scores[feature, node], tolerances[node])
        for i in range(start, stop):
            score = runs.scores[uint64(i)]
            scored_count += score > -np.inf
            if score > score_to_beat:
                winner = i
                score_to_beat = get_score_to_beat(score, tolerances[node])
        best.candidate_counts[feature, node] += scored_count
        if winner >= 0:
            missing = runs.missing[winner] if len(runs.missing) else HEAVIEST
            record_split(best, node, feature, runs.scores[winner], source, runs.indices[winner], missing)
            winners[0, winner_count] = run
            winners[1, winner_count] = winner
            winner_count += 1
    return winner_count


@kernel
def find_first_best(
    values: Floats2, floor: float, tolerances: Floats, scores_to_beat: FloatsOut, chosen: IntsOut
) -> None:
    """Give each column of `values` its first best row, or -1 if none beats `floor`."""
    for column in range(len(chosen)):
        chosen[column] = -1
        scores_to_beat[column] = get_score_to_beat(floor, tolerances[column])
    for row in range(len(values)):
        for column in range(len(chosen)):  # branchless, so that it is vectorized
            value = values[row, column]
            score_to_beat = scores_to_beat[column]
            best_row = chosen[column]
            next_score_to_beat = get_score_to_beat(value, tolerances[column])
            scores_to_beat[column] = next_score_to_beat if value > score_to_beat else score_to_beat
            chosen[column] = row if value > score_to_beat else best_row


@kernel
def gather_chosen(
    chosen: Ints, floors: Floats, scores: Floats2, records: Ints2, chosen_scores: FloatsOut, items: Ints2Out
) -> tuple[bool, bool]:
    """Copy the score and the record of each node's chosen feature. A fourth item is the feature of a threshold split.

    If no score exceeds the node's floor, which is -inf if `floors` is empty, the score is NaN and all items are -1.
    Return whether any split is a threshold, and whether any has a branch for missing values.
    """
    has_threshold = has_missing_branch = False
    for node in range(len(chosen)):
        feature = max(chosen[node], 0)
        is_split = (chosen[node] >= 0) & (scores[feature, node] > (floors[node] if len(floors) else -np.inf))
        chosen_scores[node] = scores[feature, node] if is_split else np.nan
        for item in range(RECORD_SIZE):
            items[item, node] = records[node, RECORD_SIZE * feature + item] | -np.int64(not is_split)
        items[RECORD_SIZE, node] = feature if items[0, node] == THRESHOLD_SOURCE else -1
        has_threshold |= items[0, node] == THRESHOLD_SOURCE
        has_missing_branch |= items[2, node] >= 0
    return has_threshold, has_missing_branch
