"""C4.5's error-based pruning (Quinlan 1993, chapter 4), with the rules and tolerances of Weka's J48."""

from statistics import NormalDist
from typing import Any, ClassVar

import attrs
import numpy as np

import treekit as tk
from treekit_plugins.pruning import pessimistic_kernels as kernels
from treekit_plugins.pruning.collapse import collapse, compute_case_counts, compute_case_weight
from treekit_plugins.pruning.pessimistic_routing import (
    N_ROWS,
    N_STATISTICS,
    N_VISIT_FIELDS,
    STOP,
    SplitArrays,
    Topology,
)

# The kernel returns to Python, which can then handle Ctrl-C, after routing about this many rows through a split.
STEPS_PER_CALL = 5_000_000


def _validate_boolean(_: Any, field: Any, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise tk.ParameterError(f"Pessimistic's {field.name} must be True or False, not {value!r}.")


@attrs.frozen
class Pessimistic:
    """Collapse the tree, and then prune it wherever an upper bound on its errors does not increase.

    confidence: the probability that a leaf's true error exceeds the bound. A smaller value prunes more.
    subtree_raising: whether a node may also be replaced by its heaviest child, which then takes all of its rows.

    Rows that stay in an inner node count as one more leaf, with that node's majority class.
    """

    confidence: float = attrs.field(default=0.25, validator=tk.number(0, 0.5, exclusive=True))
    subtree_raising: bool = attrs.field(default=True, validator=_validate_boolean)
    tasks = ("classification",)
    search_domain: ClassVar = {"confidence": (0.01, 0.05, 0.1, 0.25, 0.5), "subtree_raising": (True, False)}

    @tk.hookimpl
    def treekit_prune(self, tree: tk.Tree, fit: tk.Fit) -> tk.Tree:
        tree = collapse(tree, fit.table)
        if len(tree) == 1:
            return tree
        source, n_rows, value = self._find_sources(tree, fit.table)
        is_raised = source > np.arange(len(tree))
        if not is_raised.any():
            return tree.collapse(source < 0)
        return fit.restate(tree.replace(n_rows=n_rows, value=value).rewire(source))

    def _find_sources(self, tree: tk.Tree, table: tk.Table) -> tuple[tk.Ints, tk.Ints, tk.Array]:
        """Return the `source` argument of `Tree.rewire`, and the row counts and class weights after pruning."""
        assert table.classes is not None
        node_count = len(tree)
        splits = tree.splits
        joined = tk.Splits.concatenate([splits, *splits.surrogates])
        split_arrays = SplitArrays(*(getattr(joined, name) for name in SplitArrays._fields))
        source = np.where(tree.is_leaf, -1, np.arange(node_count))
        topology = Topology(source, tree.first_child, splits.n_branches, splits.missing)
        declared_rank = table.classes.declared_position.argsort().argsort().astype(np.int32)
        rows = np.arange(table.n_rows, dtype=np.int32)
        data = kernels.TrainingRows(
            table.X, declared_rank[table.y], compute_case_counts(table), rows, np.empty_like(rows), np.empty_like(rows)
        )
        state = kernels.TraversalState(
            visits=np.zeros((node_count, N_VISIT_FIELDS), np.int64),
            statistics=np.zeros((node_count, N_STATISTICS)),
            value=np.zeros((node_count, table.n_classes)),
            trial_value=np.zeros((node_count + 2, table.n_classes)),
            trial_leaves=np.empty(node_count, np.int64),
            checkpoint=np.array([0, kernels.ENTER, -1, 0, 0]),
        )
        state.visits[0, STOP] = table.n_rows
        confidence = float(self.confidence)
        options = kernels.Options(confidence, -NormalDist().inv_cdf(confidence), bool(self.subtree_raising))
        status = kernels.PAUSED
        while status != kernels.FINISHED:
            status, start, stop = kernels.prune(
                data, split_arrays, topology, state, options, status >= 0, STEPS_PER_CALL
            )
            if status >= 0:  # the index of a custom split, which only Python can evaluate
                custom = splits.take(np.array([status]))
                data.row_branches[start:stop] = tk.route(custom, table.X, rows[start:stop], np.array([0, stop - start]))
        return source, state.visits[:, N_ROWS], state.value.take(declared_rank, axis=1) * compute_case_weight(table)
