"""Squared error about the mean."""

from typing import Any

import attrs
import numpy as np

import treekit as tk


@attrs.frozen
class Variance(tk.MeanCriterion):
    """The mean squared error about a node's mean, averaged over the targets if there are several."""

    concave = thread_safe = compiled = True
    node_by_node = True

    @staticmethod
    def loss(weight: Any, total: Any, constants: Any) -> Any:
        return -total * total / weight

    @tk.hookimpl
    def treekit_node_loss(self, nodes: tk.Nodes) -> tk.Array:
        return nodes.variance if nodes.variance.ndim == 1 else nodes.variance.mean(axis=1)


@attrs.frozen
class RootMeanSquaredError(Variance):
    """Rank splits like `Variance`, but report the square root of the pooled variance, in the target's units."""

    pooling = 2
    degree = 1
    node_by_node = True

    @tk.hookimpl
    def treekit_node_loss(self, nodes: tk.Nodes) -> tk.Array:
        return np.sqrt(super().treekit_node_loss(nodes))
