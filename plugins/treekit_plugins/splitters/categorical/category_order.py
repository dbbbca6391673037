"""Functions that the categorical splitters share. A *pair* is one feature in one node."""

import numpy as np

import treekit as tk


def rank_categories(keys: tk.Array, pair: tk.Ints) -> tk.Ints:
    """Return each category's rank when sorted by pair, then by key.

    Keys must be of magnitude about 1. Those that differ by at most `tk.TIE` keep the declared order.
    """
    order = np.lexsort((keys, pair))
    sorted_keys = keys[order]
    is_tied = (sorted_keys[1:] - sorted_keys[:-1] <= tk.TIE) & (pair[1:] == pair[:-1])
    if np.count_nonzero(is_tied):
        order = order[np.argsort(np.append(0, ~is_tied).cumsum() * len(order) + order, kind="stable")]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def compute_tie_tolerance(scores: tk.Array, tolerance: tk.Array) -> tk.Array:
    """Return how far another score may be from each of `scores` and still be tied with it."""
    return np.maximum(tolerance, tk.TIE * np.abs(np.where(np.isfinite(scores), scores, 0)))


def find_best_per_run(candidates: tk.Candidates, scores: tk.Array) -> tk.Ints:
    """Return the first candidate of each run that ties with the run's best."""
    max_scores = np.maximum.reduceat(scores, candidates.run_starts)
    min_tied_scores = max_scores - compute_tie_tolerance(max_scores, candidates.nodes.tolerance[candidates.run_node])
    tied_indices = np.flatnonzero(scores >= candidates.spread(min_tied_scores))
    return tied_indices[tied_indices.searchsorted(candidates.run_starts)]


def compute_category_profiles(categories: tk.LevelSums) -> tuple[tk.Array, tk.Array]:
    """Return each category's weight, and its *profile*: its sums divided by its weight, scaled to magnitude about 1.

    With the default statistics, these are the class proportions, or the means in standard deviations of the node.
    """
    nodes = categories.nodes
    statistics = nodes.statistics
    sums = categories.sums
    weight = np.maximum(statistics.weight_of(sums.T), 1e-300)
    if statistics is not nodes.usual_statistics:
        sizes = nodes.sum(np.abs(statistics.values.T))
        scale = np.tile(sizes / np.maximum(sizes[:, :1], 1e-300), statistics.n_slots)
    elif nodes.table.classes is None:
        sums = sums[:, 1 : 1 + sums.shape[1] // 2]
        scale = np.sqrt(nodes.variance.reshape(len(nodes), -1).max(axis=1, keepdims=True))
    else:
        return weight, sums / weight[:, None]
    return weight, sums / weight[:, None] / np.maximum(scale, 1e-300)[categories.node[categories.pair]]


def offer_missing_against_present(search: tk.Search, categories: tk.LevelSums, pair_mask: tk.Mask) -> None:
    """Evaluate the split of missing against non-missing values, for each masked pair that has missing values."""
    if len(pairs := np.flatnonzero(pair_mask & (categories.n_missing > 0))):
        all_in_branch_0 = np.zeros((1, categories.sizes.max()), np.int64)
        search.offer(categories.groupings(pairs, all_in_branch_0, np.zeros_like(pairs)))
