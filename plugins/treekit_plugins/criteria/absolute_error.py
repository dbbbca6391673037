"""The absolute error criterion and median leaves: the pinball loss and quantile leaves at the quantile 0.5."""

from collections.abc import Callable
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import attrs
import numpy as np

import treekit as tk
from treekit_plugins.criteria import one_vs_rest_kernels
from treekit_plugins.criteria import pinball_kernels as kernels
from treekit_plugins.splitters.categorical.one_vs_rest import SingleCategories


class RankedTarget:
    """One target of a batch, sorted within each node.

    rank: each sample's sorted position within its node. y, weights, residuals: per sample, in sorted order.
    A residual is y minus the node's median, divided by `target_unit`, so that a large offset costs sums no precision.
    """

    def __init__(self, nodes: tk.Nodes, y: tk.Array) -> None:
        self.offsets = nodes.offsets
        self.rank = np.empty(len(y), np.int64)
        order = np.empty(len(y), np.int64)
        node = nodes.spread(np.arange(len(nodes)))
        counts = np.zeros(len(nodes), np.int64)
        kernels.rank_in_nodes(y.argsort(), node, self.offsets, counts, self.rank, order)
        self.y = y[order]
        self.weights = nodes.weights[order]
        unit = nodes.table.target_unit
        self.residuals = self.y / unit - nodes.spread(self.y[self.locate_quantiles(0.5)[0]] / unit)

    def locate_quantiles(self, quantile: float) -> tuple[tk.Ints, tk.Ints]:
        """Return the sorted positions of the smallest and the largest value that minimise each node's pinball loss."""
        lower, upper = np.empty((2, len(self.offsets) - 1), np.int64)
        kernels.locate_quantiles(self.offsets, self.weights, quantile, lower, upper)
        return lower, upper

    def compute_quantiles(self, quantile: float) -> tk.Array:
        """Return each node's weighted quantile, or the midpoint if it falls exactly between two values."""
        lower, upper = (self.y[positions] for positions in self.locate_quantiles(quantile))
        return np.where(lower == upper, lower, lower / 2 + upper / 2)


# The loss, the scores and the leaves all need the sorted targets, so they are cached for the lifetime of the batch.
_RANKED_TARGETS_BY_BATCH: "WeakKeyDictionary[tk.Nodes, list[RankedTarget]]" = WeakKeyDictionary()


def get_ranked_targets(nodes: tk.Nodes) -> list[RankedTarget]:
    """Return a `RankedTarget` for each target of a batch."""
    if nodes not in _RANKED_TARGETS_BY_BATCH:
        _RANKED_TARGETS_BY_BATCH[nodes] = [RankedTarget(nodes, y) for y in nodes.y.reshape(len(nodes.rows), -1).T]
    return _RANKED_TARGETS_BY_BATCH[nodes]


class QuantileLeaves:
    """Base class for leaves that predict a weighted quantile."""

    __slots__ = ()
    tasks = ("regression",)

    def get_quantile(self, fit: tk.Fit) -> float:
        """Return the quantile to predict in this fit, between 0 and 1."""
        return 0.5

    @tk.hookimpl
    def treekit_leaf_values(self, nodes: tk.Nodes) -> dict[str, tk.Array]:
        quantiles = [target.compute_quantiles(self.get_quantile(nodes.fit)) for target in get_ranked_targets(nodes)]
        return {"prediction": np.column_stack(quantiles).reshape(nodes.value.shape)}


class PinballLoss:
    """Base class for criteria whose loss is `factor` × the mean pinball loss about a quantile.

    A target above the quantile costs `quantile_level` per unit, and one below it costs 1 − `quantile_level`.
    The loss is averaged over the targets.
    """

    __slots__ = ()
    tasks = ("regression",)
    reads_rows = thread_safe = True
    degree = 1
    factor = 1.0

    @property
    def quantile_level(self) -> float:
        return 0.5

    def errors(self, y: tk.Array, predictions: tk.Array) -> tk.Array:
        """Return the loss of each prediction."""
        return self.factor * (y - predictions) * (self.quantile_level - (y < predictions))

    def compute_residual_signs(self, nodes: tk.Nodes) -> tk.Array:
        """Return the sign of each sample's distance from its node's quantile, of shape (n_targets, n_samples)."""
        quantiles = np.array(
            [nodes.spread(target.compute_quantiles(self.quantile_level)) for target in get_ranked_targets(nodes)]
        )
        targets = nodes.y.reshape(len(nodes.rows), -1).T
        return (targets > quantiles).astype(np.float64) - (targets < quantiles)

    @tk.hookimpl
    def treekit_node_loss(self, nodes: tk.Nodes) -> tk.Array:
        targets = get_ranked_targets(nodes)
        total = np.zeros(len(nodes))
        for target in targets:
            errors = target.residuals - nodes.spread(target.residuals[target.locate_quantiles(self.quantile_level)[0]])
            total += nodes.sum(target.weights * errors * (self.quantile_level - (errors < 0)))
        return total / nodes.weight * (self.factor / len(targets))

    @tk.hookimpl
    def treekit_score_splits(self, candidates: tk.Candidates) -> tk.Array:
        nodes = candidates.nodes
        gains = np.zeros(len(candidates))
        add_gains, arguments = _select_gain_kernel(candidates)
        targets = get_ranked_targets(nodes)
        for target in targets:
            arrays = kernels.SortedTarget(target.rank, target.residuals, target.weights)
            add_gains(arrays, self.quantile_level, *arguments, gains)
        weight = nodes.statistics.weight_of(candidates.run_sums)
        return gains * candidates.spread(self.factor / len(targets) / weight)


def _select_gain_kernel(candidates: tk.Candidates) -> tuple[Callable[..., None], tuple[Any, ...]]:
    """Return the kernel for this kind of candidates, and its arguments between `quantile` and `gains`."""
    size = int(candidates.nodes.n_rows[candidates.run_node].max()) + 1
    if isinstance(candidates.source, SingleCategories):
        samples, offsets, candidate_of_sample = candidates.source.list_samples(candidates)
        missing_branch = candidates.missing_branch
        if missing_branch is None:
            missing_branch = np.full(len(candidates), -1)
        runs = _make_runs(candidates, samples, offsets, np.diff(offsets) - candidates.run_n_missing, missing_branch)
        buffers = (*(np.empty(length, np.int64) for length in (size, len(candidates), size)), np.empty((4, size, 2)))
        return one_vs_rest_kernels.add_one_vs_rest_gains, (runs, _to_int64(candidate_of_sample), *buffers)
    layout = candidates.layout()
    runs = _make_runs(candidates, layout.entries, layout.offsets, layout.n_known, layout.missing_branch)
    if layout.n_low is None:
        grouping = (_to_int64(layout.groups), _to_int64(layout.table), candidates.weight.T.copy())
        return kernels.add_grouping_gains, (runs, *grouping, np.empty(size, np.int64), np.empty(len(candidates.sums)))
    buffers = (np.empty((3, size), np.int64), np.empty((size, 2)), np.empty((4, size)))
    return kernels.add_threshold_gains, (runs, _to_int64(layout.n_low), *buffers)


def _make_runs(
    candidates: tk.Candidates, samples: tk.Ints, offsets: tk.Ints, present_counts: tk.Ints, missing_branch: tk.Ints
) -> kernels.CandidateRuns:
    node_starts = candidates.nodes.offsets[candidates.run_node]
    candidate_offsets = np.append(candidates.run_starts, len(candidates))
    arrays = (node_starts, candidate_offsets, samples, offsets, present_counts, missing_branch)
    return kernels.CandidateRuns(*map(_to_int64, arrays))


def _to_int64(array: Any) -> tk.Ints:
    return np.ascontiguousarray(array, np.int64)


@attrs.frozen
class Median(QuantileLeaves):
    """Predict the weighted median, or the midpoint if it falls exactly between two values."""

    node_by_node = True


@attrs.frozen
class AbsoluteError(PinballLoss):
    """The mean absolute error about a node's weighted median, averaged over the targets if there are several."""

    factor = 2.0
    brings: ClassVar = {"leaves": "median"}
    node_by_node = True
