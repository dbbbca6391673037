"""Slow, simple reference implementations of the grower and its kernels. Nothing is imported from treekit."""

import itertools
import math
from collections import deque
from types import SimpleNamespace

import numpy as np

STAYS = -1
SHARED = -2
HEAVIEST = -3
TIE = 1e-10


def gini(p):
    return 1 - (p**2).sum(axis=0)


def entropy(p):
    return -(p * np.log2(np.where(p > 0, p, 1))).sum(axis=0)


def sum_class_weights(y, w, n_classes):
    return np.bincount(y, w, n_classes)


def make_impurity_loss(impurity, n_classes):
    """Convert an impurity of class proportions into a loss function of (y, w)."""
    return lambda y, w: float(impurity(sum_class_weights(y, w, n_classes) / w.sum()))


def variance(y, w):
    return float(w @ (y - w @ y / w.sum()) ** 2 / w.sum())


def make_gain_score(loss):
    """Convert a loss function into one that gives the gain of branches, which are arrays of row indices."""

    def score(y, w, branches):
        all_rows = np.concatenate(branches)
        child_loss = sum(w[b].sum() * loss(y[b], w[b]) for b in branches) / w[all_rows].sum()
        return loss(y[all_rows], w[all_rows]) - child_loss

    return score


def make_class_weight_score(function, n_classes):
    """Convert a function of class weights (branches × classes) into a score of branches."""

    def score(y, w, branches):
        sums = np.array([sum_class_weights(y[b], w[b], n_classes) for b in branches])
        return float(function(sums)) if np.count_nonzero(sums.sum(axis=0)) > 1 else 0.0

    return score


def list_midpoints(x, min_distance=0.0):
    values = np.unique(x[~np.isnan(x)])
    return [(lower + upper) / 2 for lower, upper in itertools.pairwise(values) if lower + min_distance < upper]


def iter_threshold_splits(x, missing="each_branch", min_distance=0.0):
    """Yield (threshold, branch of missing values, branches) for every threshold split, in tie-breaking order."""
    missing_rows = np.flatnonzero(np.isnan(x))
    present_rows = np.flatnonzero(~np.isnan(x))
    for threshold in list_midpoints(x, min_distance):
        left = np.flatnonzero(x <= threshold)
        right = np.flatnonzero(x > threshold)
        if missing in (SHARED, STAYS, HEAVIEST):
            yield threshold, missing, [left, right]
        elif not len(missing_rows):
            yield threshold, HEAVIEST, [left, right]
        elif missing == "own_branch":
            yield threshold, 2, [left, right, missing_rows]
        else:
            yield threshold, 1, [left, np.concatenate([right, missing_rows])]
            yield threshold, 0, [np.concatenate([left, missing_rows]), right]
    if len(missing_rows) and len(present_rows) and isinstance(missing, str):
        yield math.inf, 1, [present_rows, missing_rows]


def find_first_best(values, floor=-math.inf, tolerance=0.0):
    """Return the index of the first value that no later one exceeds by more than `tolerance`, or -1."""
    best_index = -1
    best_value = floor
    for i, value in enumerate(values):
        if value > best_value + (max(tolerance, TIE * abs(best_value)) if math.isfinite(best_value) else 0):
            best_index = i
            best_value = value
    return best_index


def score_threshold_splits(X, y, w, score, missing="each_branch", min_leaf=1, min_weight=0.0, gaps=0.0):
    """Return (score, feature, threshold, missing, branches) for every split that satisfies the size limits."""
    candidates = []
    for feature, (min_branch_weight, min_distance) in enumerate(np.broadcast(np.zeros(X.shape[1]) + min_weight, gaps)):
        for threshold, missing_branch, branches in iter_threshold_splits(X[:, feature], missing, min_distance):
            if all(len(b) >= min_leaf and w[b].sum() >= min_branch_weight for b in branches):
                fraction = sum(w[b].sum() for b in branches) / w.sum()
                candidates.append((score(y, w, branches) * fraction, feature, threshold, missing_branch, branches))
    return candidates


def partition_samples(sample_branches, w, n_branches, missing):
    """Return the branch of missing values, and each branch's (indices, weights), with fractional samples first."""
    branches = [np.flatnonzero(sample_branches == b) for b in range(n_branches)]
    missing_rows = np.flatnonzero(sample_branches < 0)
    sizes = [w[b].sum() for b in branches]
    if missing == HEAVIEST:
        missing = find_first_best(sizes)
    if missing == SHARED:
        return missing, [
            (np.concatenate([missing_rows, b]), np.concatenate([w[missing_rows] * size / sum(sizes), w[b]]))
            if len(b)
            else (b, w[b])
            for b, size in zip(branches, sizes, strict=True)
        ]
    if missing != STAYS:
        branches[missing] = np.sort(np.concatenate([branches[missing], missing_rows]))
    return missing, [(b, w[b]) for b in branches]


def grow_tree(X, y, w, loss, score=None, max_depth=math.inf, min_split=2, min_gain=None, root=False, **search):
    """Return the nodes in breadth-first order. With a custom `score`, a split needs a positive score.

    `min_gain` is a function of the node's loss. With `root`, losses are reported as their square roots.
    """
    nodes = []
    queue = deque([(np.arange(len(y)), w, 0)])
    report_loss = math.sqrt if root else float
    while queue:
        rows, w, depth = queue.popleft()
        node_loss = loss(y[rows], w)
        node = SimpleNamespace(
            rows=rows, w=w, loss=report_loss(node_loss), feature=-1, threshold=math.nan, missing=STAYS
        )
        nodes.append(node)
        if len(set(y[rows])) == 1 or depth >= max_depth or len(rows) < min_split:
            continue
        candidates = score_threshold_splits(X[rows], y[rows], w, score or make_gain_score(loss), **search)
        scores = [candidate[0] for candidate in candidates]
        best_index = find_first_best(scores, 0 if score else -math.inf, TIE * abs(node_loss))
        if best_index < 0:
            continue
        gain, feature, threshold, missing, branches = candidates[best_index]
        reported_gain = node.loss - report_loss(max(node_loss - gain, 0))
        if min_gain and reported_gain < min_gain(node.loss) - TIE * node.loss:
            continue
        x = X[rows, feature]
        node.feature = feature
        node.threshold = threshold
        node.missing, children = partition_samples(np.where(np.isnan(x), -1, x > threshold), w, len(branches), missing)
        queue += [(rows[indices], weights, depth + 1) for indices, weights in children]
    return nodes


def compute_ranks(x):
    """Return each value's index among the sorted distinct values, with NaN last."""
    distinct = sorted({value for value in x.tolist() if value == value})
    rank_by_value = {value: i for i, value in enumerate(distinct)}
    return np.array([rank_by_value.get(value, len(distinct)) for value in x.tolist()])


def sum_branches(values, slots, n_slots, samples, sample_branches, n_branches):
    """Return the sums (branches × statistics), with a last row for the unrouted samples."""
    sums = np.zeros((n_branches + 1, n_slots, len(values)))
    for index, branch in zip(samples, sample_branches, strict=True):
        sums[branch, slots[index]] += values[:, index]
    return sums.reshape(n_branches + 1, -1)


def route_row(splits, node, row):
    """Return the branch to which one split routes `row`, or None."""
    kind = ("none", "threshold", "intervals", "levels", "custom")[splits.kind[node]]
    if kind == "custom":
        branch = int(splits.custom[node].route(row[None])[0])
        return branch if branch >= 0 else None
    x = row[splits.feature[node]]
    span = slice(splits.start[node], splits.stop[node])
    if kind == "none" or math.isnan(x):
        return None
    if kind == "threshold":
        return int(x > splits.cut[node])
    pairs = zip(splits.points[span], splits.branches[span], strict=True)
    return next((branch for point, branch in pairs if (x == point if kind == "levels" else x <= point)), None)


def traverse_tree(splits, weight, row, use_fractions=True):
    """Return {terminal node: fraction of the row's weight}, and the set of visited nodes."""
    terminal_nodes = {}
    visited = set()
    pending = [(0, 1.0)]
    while pending:
        node, fraction = pending.pop()
        visited.add(node)
        first = 1 + int(splits.n_branches[:node].sum())
        branches = (route_row(split, node, row) for split in (splits, *splits.surrogates))
        branch = next((result for result in branches if result is not None), splits.missing[node])
        sizes = weight[first : first + splits.n_branches[node]]
        if not len(sizes) or branch == STAYS:
            terminal_nodes[node] = fraction
        elif branch != SHARED:
            pending.append((first + branch, fraction))
        elif use_fractions:
            pending += [(first + b, fraction * size / sizes.sum()) for b, size in enumerate(sizes) if size]
        else:
            pending.append((first + int(sizes.argmax()), fraction))
    return terminal_nodes, visited
