"""What `split_search.dispatch` has decided for a whole fit."""

import attrs

from treekit.arrays import Array, Mask


@attrs.frozen(kw_only=True)
class SearchPlan:
    """The defaults describe the most general search: every candidate is scored by the hook, on one thread."""

    # A feature with at most this many distinct values is binned, and the others are presorted.
    max_bins: int = 0
    # Why no evaluator may skip a candidate or bypass the criterion's hook; empty if nothing prevents it.
    obstacle: str = ""
    # The features whose candidates a plugin may reject, if it has declared them.
    restricted_features: Mask | None = None
    # The compiled forms of the criterion: lookup tables for integer class weights, or a loss of two sums.
    count_tables: Array | None = None
    loss_address: int | None = None
    loss_constants: Array | None = None
    # Whether a score can be assembled from the term, scale and offset of a CountCriterion.
    sums_terms: bool = False
    # Whether the criterion can do no harm with a rejected candidate, even one that has a single branch.
    accepts_any_candidate: bool = False
    is_concave: bool = False
    # Whether the loss is concave and, if it is tabulated, never negative.
    has_loss_bound: bool = False
    is_thread_safe: bool = False
    reads_rows: bool = False
    # Whether no plugin reads the best split of a feature that cannot win.
    needs_only_best_feature: bool = False
    counts_thresholds: bool = False
