"""A near-linear heuristic for nodes with too many categories for an exhaustive subset search.

It takes the best prefix of several sort orders, re-sorts the categories by their similarity to each branch, and then
moves single categories between the branches. The orders come from the categories' sums, but only the criterion and the
split constraints decide between subsets.
"""

import numpy as np

import treekit as tk
from treekit_plugins.splitters.categorical.category_order import (
    compute_category_profiles,
    compute_tie_tolerance,
    find_best_per_run,
    rank_categories,
)

_MAX_BLOCK_SIZE = 1 << 20
_MAX_AXES = 8
_POWER_ITERATIONS = 8
_MAX_REORDERINGS = 4
_MAX_MOVES = 8
_MAX_MOVABLE_CATEGORIES = 32


def offer_heuristic_subsets(search: tk.Search, categories: tk.LevelSums, pairs: tk.Ints) -> None:
    """Evaluate one subset split for each of `pairs`, which have three categories or more."""
    if not len(pairs):
        return
    for block in categories.blocks_of_like_size(pairs, max(categories.sums.shape[1], _MAX_MOVABLE_CATEGORIES)):
        local_search = _LocalSearch(search, categories.take(block))
        local_search.try_initial_orders()
        for step, max_iterations in (
            (local_search.reorder, _MAX_REORDERINGS),
            (local_search.move_category, _MAX_MOVES),
        ):
            active = local_search.all_pairs
            for _ in range(max_iterations):
                active = step(active) if len(active) else active
        search.offer(local_search.categories.groupings(local_search.all_pairs, local_search.branches))


def _normalize_rows(vectors: tk.Array) -> tk.Array:
    """Scale each row to length 1, or to 0 if its length is within rounding error of 0."""
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(length > tk.TIE, length, np.inf)


class _LocalSearch:
    """The best subset so far of each (feature, node) pair. Arrays are pairs × categories, padded to equal length.

    is_valid: false for the padding.
    branches: each category's branch.
    distance: its distance in ranks from the split position, in the last order that improved the score.
    weight_fractions: its fraction of the pair's weight.
    profiles: its profile minus the pair's mean profile, along a third axis.
    """

    def __init__(self, search: tk.Search, categories: tk.LevelSums) -> None:
        self.search = search
        self.categories = categories
        self.all_pairs = np.arange(len(categories))
        self.is_valid = np.arange(categories.sizes.max()) < categories.sizes[:, None]
        self.branches = np.zeros(self.is_valid.shape, np.int64)
        self.distance = np.where(self.is_valid, 0.0, np.inf)
        self.score = np.full(len(categories), -np.inf)
        self.tolerance = search.nodes.tolerance[categories.node]
        weight, profiles = compute_category_profiles(categories)
        self.weight_fractions = np.zeros(self.is_valid.shape)
        self.profiles = np.zeros((*self.is_valid.shape, profiles.shape[1]))
        self.weight_fractions[self.is_valid] = weight
        self.profiles[self.is_valid] = profiles
        self.weight_fractions /= self.weight_fractions.sum(axis=1, keepdims=True)
        self.profiles -= self.weight_fractions[:, None] @ self.profiles

    def try_initial_orders(self) -> None:
        """Sort by each of the profile axes of greatest variance, and by the first principal component."""
        n_pairs, _, n_axes = self.profiles.shape
        deviations = np.sqrt(self.weight_fractions[:, None] @ self.profiles**2)
        ranks = rank_categories(-deviations.ravel(), self.all_pairs.repeat(n_axes)).reshape(n_pairs, n_axes)
        keys = [self.profiles[self.all_pairs, :, axis] for axis in ranks.argsort(axis=1).T[:_MAX_AXES]]
        if n_axes > 1:
            component = keys[0]
            for _ in range(_POWER_ITERATIONS):
                component = self._project(self.all_pairs, component)
            keys.append(component)
        if self.search.has_rules:
            # A size limit may reject every good prefix. These orders give prefixes of other sizes.
            principal = keys[-1]
            relative_weight = self.weight_fractions * self.categories.sizes[:, None]
            keys += [principal * self.weight_fractions, principal * self.weight_fractions**2, self.weight_fractions]
            keys += [principal + slope * deviations.max(axis=2) * relative_weight for slope in (-0.5, -0.2, 0.2, 0.5)]
        step = max(1, _MAX_BLOCK_SIZE // self.categories.sums.size)
        for start in range(0, len(keys), step):
            self._try_orders(self.all_pairs, np.array(keys[start : start + step]))

    def reorder(self, pairs: tk.Ints) -> tk.Ints:
        """Sort the categories along the line between the two branches' means, and return the pairs that improved."""
        if self.profiles.shape[2] == 1:
            return pairs[:0]
        return self._try_orders(pairs, self._project(pairs, self.branches[pairs])[None])

    def move_category(self, pairs: tk.Ints) -> tk.Ints:
        """Move the best category near the split position to the other branch, and return the pairs that improved."""
        nearest = self.distance[pairs].argsort(axis=1, kind="stable")[:, :_MAX_MOVABLE_CATEGORIES]
        run, rank = np.nonzero(self.is_valid[pairs, : nearest.shape[1]])
        table = self.branches[pairs[run]]
        table[np.arange(len(run)), nearest[run, rank]] ^= 1
        candidates = self.categories.groupings(pairs[run], table)
        scores = self.search.score(candidates)
        winners = find_best_per_run(candidates, scores)
        is_improved = self._update_best(pairs, scores[winners], table[winners])
        return pairs[is_improved]

    def _project(self, pairs: tk.Ints, loadings: tk.Array | tk.Ints) -> tk.Array:
        """Project the profiles onto their sum, weighted by `weight_fractions` × `loadings`."""
        profiles = self.profiles[pairs]
        direction = _normalize_rows(((self.weight_fractions[pairs] * loadings)[:, None] @ profiles)[:, 0])
        return (profiles @ direction[:, :, None])[:, :, 0]

    def _try_orders(self, pairs: tk.Ints, keys: tk.Array) -> tk.Ints:
        """Score the prefixes of `keys` (orders × pairs × categories), and return the pairs that improved."""
        copies = self.categories.take(np.tile(pairs, len(keys)))
        is_valid = np.broadcast_to(self.is_valid[pairs], keys.shape)
        ranks = rank_categories(keys[is_valid], copies.pair)
        candidates = copies.prefixes(np.arange(len(copies)), ranks)
        scores = self.search.score(candidates)
        winners = find_best_per_run(candidates, scores)
        split_positions = copies.offsets[:-1] + winners - candidates.run_starts + 0.5
        signed_distances = np.full(keys.shape, -np.inf)
        is_improved = np.zeros(len(pairs), bool)
        signed_distances[is_valid] = ranks - split_positions[copies.pair]
        for score, distances in zip(scores[winners].reshape(len(keys), -1), signed_distances, strict=True):
            is_better = self._update_best(pairs, score, distances > 0)
            self.distance[pairs[is_better]] = np.abs(distances[is_better])
            is_improved |= is_better
        return pairs[is_improved]

    def _update_best(self, pairs: tk.Ints, scores: tk.Array, branches: tk.Ints | tk.Mask) -> tk.Mask:
        best_scores = self.score[pairs]
        is_better = scores > best_scores + compute_tie_tolerance(best_scores, self.tolerance[pairs])
        self.score[pairs[is_better]] = scores[is_better]
        self.branches[pairs[is_better]] = branches[is_better]
        return is_better
