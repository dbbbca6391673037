"""Leaf estimates: class frequencies, smoothed probabilities and the mean."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import treekit as tk
from treekit.compiled import Floats, FloatsOut, Ints, accumulate, kernel, uint64


@attrs.frozen
class Frequencies:
    """Predict each class's fraction of the node's weight."""

    tasks = ("classification",)
    node_by_node = True

    @tk.hookimpl(trylast=True)
    def treekit_leaf_values(self, nodes: tk.Nodes) -> dict[str, tk.Array]:
        return {"proba": nodes.value / nodes.weight[:, None]}


@attrs.frozen
class Laplace:
    """Predict the class fractions after adding a pseudocount of 1 to each class."""

    tasks = ("classification",)
    node_by_node = True

    @tk.hookimpl
    def treekit_begin_fit(self, fit: tk.Fit) -> tuple[float, float]:
        return 1 / fit.table.n_classes, fit.table.n_classes * _compute_pseudocount_weight(fit.table)

    @tk.hookimpl
    def treekit_leaf_values(self, nodes: tk.Nodes) -> dict[str, tk.Array]:
        return {"proba": _smooth_probabilities(nodes, *nodes.fit.state[self])}


@attrs.frozen
class MEstimate:
    """Predict the class fractions after adding `m` pseudocounts, distributed like the root's (Cestnik 1990)."""

    m: float = attrs.field(default=2.0, validator=tk.number(0))
    tasks = ("classification",)
    node_by_node = True

    @tk.hookimpl
    def treekit_begin_fit(self, fit: tk.Fit) -> tuple[tk.Array, float]:
        table = fit.table
        return np.bincount(
            table.y, table.weight, table.n_classes
        ) / table.weight.sum(), self.m * _compute_pseudocount_weight(table)

    @tk.hookimpl
    def treekit_leaf_values(self, nodes: tk.Nodes) -> dict[str, tk.Array]:
        return {"proba": _smooth_probabilities(nodes, *nodes.fit.state[self])}


def _compute_pseudocount_weight(table: tk.Table) -> float:
    """Return a weight of 1, or the mean weight if smaller, since 1 would dominate weights that sum to 1."""
    return min(1 / table.weight_unit, float(table.weight.mean()))


def _smooth_probabilities(nodes: tk.Nodes, prior: tk.Array | float, added_weight: float) -> tk.Array:
    weight = nodes.weight[:, None]
    total = weight + added_weight
    return nodes.value / total + (1 - weight / total) * prior


@attrs.frozen
class Mean:
    """Predict the weighted mean, and output its standard error, which is NaN for a single row."""

    tasks = ("regression",)
    node_by_node = True

    @tk.hookimpl
    def treekit_leaf_values(self, nodes: tk.Nodes) -> dict[str, tk.Array]:
        sample_counts: NDArray[Any] = nodes.n_rows
        if not nodes.has_unit_weights:
            sample_counts = np.empty(len(nodes))
            _compute_effective_sizes(nodes.offsets, nodes.weights, nodes.weight, sample_counts)
        error = np.sqrt(nodes.variance.T / np.where(sample_counts > 1 + tk.TIE, sample_counts - 1, np.nan)).T
        return {"prediction": nodes.value, "standard_error": error * nodes.table.target_unit}


@kernel
def _compute_effective_sizes(offsets: Ints, weights: Floats, node_weight: Floats, sizes: FloatsOut) -> None:
    """Write Kish's effective sample size of each node to `sizes`."""
    for node in range(len(sizes)):
        squares = 0.0
        for sample in range(uint64(offsets[node]), uint64(offsets[node + 1])):
            fraction = weights[sample] / node_weight[node]
            squares = accumulate(squares, fraction * fraction)
        sizes[node] = 1 / squares
