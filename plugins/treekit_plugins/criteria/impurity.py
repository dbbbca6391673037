"""The Gini and entropy criteria."""

import attrs
import numpy as np

import treekit as tk


class _ClassImpurity(tk.CountCriterion):
    __slots__ = ()

    @tk.hookimpl
    def treekit_node_loss(self, nodes: tk.Nodes) -> tk.Array:
        # With fractional weights, rounding can leave a pure node just below 0.
        return np.maximum(super().treekit_node_loss(nodes), 0.0)


@attrs.frozen
class Gini(_ClassImpurity):
    """The probability that two random samples of a node differ in class: 1 − Σp²."""

    concave = thread_safe = True
    node_by_node = True

    def term(self, class_weight: tk.Array) -> tk.Array:
        return class_weight * class_weight

    def scale(self, weight: tk.Array) -> tk.Array:
        return -1.0 / np.maximum(weight, 1e-300)

    def offset(self, weight: tk.Array) -> tk.Array:
        return weight


@attrs.frozen
class Entropy(_ClassImpurity):
    """Shannon entropy in bits, −Σp·log₂p. Its decrease is the information gain."""

    concave = thread_safe = in_bits = True
    node_by_node = True

    def term(self, class_weight: tk.Array) -> tk.Array:
        return class_weight * np.log2(np.maximum(class_weight, 1e-300))

    def scale(self, weight: tk.Array) -> float:
        return -1.0

    def offset(self, weight: tk.Array) -> tk.Array:
        return self.term(weight)
