"""Splits of ordered categorical features, which are stored as category subsets."""

from abc import ABC, abstractmethod

import numpy as np

import treekit as tk


class BinaryCategoricalSplitter(ABC):
    """Base class of binary splitters. An ordered feature is split only between adjacent categories."""

    __slots__ = ()
    preserves_category_order = True

    @abstractmethod
    def offer_unordered(self, search: tk.Search, categories: tk.LevelSums) -> None:
        """Evaluate the candidates of unordered columns."""

    def offer_ordered(self, search: tk.Search, categories: tk.LevelSums) -> None:
        """Evaluate the candidates of ordered columns: by default, every prefix of the declared order."""
        search.offer(categories.prefixes(np.arange(len(categories))))

    @tk.hookimpl
    def treekit_propose_splits(self, search: tk.Search) -> None:
        schema = search.nodes.table.schema
        if schema.is_all_numeric:
            return
        for categories in search.level_sums(schema.is_categorical & ~schema.is_ordered_categorical):
            self.offer_unordered(search, categories)
        for categories in search.level_sums(schema.is_ordered_categorical):
            self.offer_ordered(search, categories)

    @tk.hookimpl
    def treekit_finish_split(self, nodes: tk.Nodes, splits: tk.Splits) -> tk.Splits | None:
        schema = nodes.table.schema
        return (
            None if schema.is_all_numeric else add_absent_categories(splits, nodes.table, schema.is_ordered_categorical)
        )


def add_absent_categories(splits: tk.Splits, table: tk.Table, feature_mask: tk.Mask) -> tk.Splits | None:
    """Give every declared category the branch of the nearest listed one, in the splits on the masked features.

    A tie goes to the lower category, as in rpart. Return None if there is no such split.
    """
    index = np.flatnonzero((splits.kind == tk.LEVELS) & feature_mask[splits.feature])
    if not len(index):
        return None
    selected = splits.take(index)
    sizes = selected.stop - selected.start
    last = sizes.cumsum() - 1
    positions = tk.concatenate_ranges(selected.start, sizes)
    listed = splits.points[positions].astype(np.int64)
    # Listed category i passes its branch to the categories in range(starts[i], stops[i]).
    stops = (listed + np.roll(listed, -1)) // 2 + 1
    stops[last] = table.schema.n_levels[selected.feature]
    starts = np.roll(stops, 1)
    starts[last - sizes + 1] = 0
    completed = _make_complete_splits(table, selected, splits.branches[positions].repeat(stops - starts))
    return splits.put(index, completed)


def convert_thresholds_to_subsets(splits: tk.Splits, table: tk.Table) -> tk.Splits:
    """Rewrite the binary THRESHOLD and INTERVALS splits on the codes of ordered features as LEVELS splits."""
    index = np.flatnonzero((splits.kind != tk.NO_TEST) & table.schema.is_ordered_categorical[splits.feature])
    if not len(index):
        return splits
    selected = splits.take(index)
    category_counts = table.schema.n_levels[selected.feature]
    is_above = tk.concatenate_ranges(0, category_counts) > selected.threshold.repeat(category_counts)
    is_reversed = (selected.kind == tk.INTERVALS).repeat(category_counts)
    return splits.put(index, _make_complete_splits(table, selected, is_above ^ is_reversed))


def _make_complete_splits(table: tk.Table, splits: tk.Splits, branches: tk.Ints | tk.Mask) -> tk.Splits:
    """Return `splits` with every declared category listed. `branches` has the branches of all splits, concatenated."""
    category_counts = table.schema.n_levels[splits.feature]
    categories = tk.concatenate_ranges(0, category_counts)
    completed = tk.Splits.on_levels(splits.feature, category_counts, categories, branches)
    return completed.replace(n_branches=splits.n_branches, missing=splits.missing, surrogates=splits.surrogates)
