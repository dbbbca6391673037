"""Two pruners that estimate the error from the training counts alone."""

import attrs
import numpy as np

import treekit as tk
from treekit_plugins.preprocessing.class_costs import reject_class_costs
from treekit_plugins.pruning.collapse import compute_case_weight


@attrs.frozen
class MinimumError:
    """Keep the smallest subtree with the minimum expected error (Niblett and Bratko 1986).

    m: None estimates a leaf's class probabilities by Laplace's rule. A number adds that many pseudocounts, distributed
        like the root's classes (Cestnik and Bratko 1991).

    Rows that stay in an inner node count as one more leaf, with that node's class.
    """

    m: float | None = attrs.field(default=None, validator=tk.number(0, 1e100, optional=True))
    tasks = ("classification",)

    @tk.hookimpl
    def treekit_begin_fit(self, fit: tk.Fit) -> None:
        reject_class_costs(self, fit)

    @tk.hookimpl
    def treekit_prune(self, tree: tk.Tree, fit: tk.Fit) -> tk.Tree:
        reaching, ending = _count_cases(tree, fit.table)
        pseudocounts = np.ones(reaching.shape[1]) if self.m is None else self.m * (reaching[0] / reaching[0].sum())
        label = tree.decide(reaching + pseudocounts)

        def compute_expected_errors(cases: tk.Array) -> tk.Array:
            case_count = cases.sum(axis=1)
            return _count_errors(cases + pseudocounts, label) * np.divide(
                case_count, case_count + pseudocounts.sum(), out=np.zeros(len(case_count)), where=case_count > 0
            )

        leaf_errors = compute_expected_errors(reaching)
        subtree_errors = compute_expected_errors(ending)
        for layer in reversed(tree.layers[1:]):
            np.add.at(subtree_errors, tree.parent[layer], np.minimum(leaf_errors[layer], subtree_errors[layer]))
        return tree.collapse(leaf_errors <= subtree_errors * (1 + tk.TIE))


@attrs.frozen
class Pessimistic1987:
    """Prune, top-down, each subtree whose errors are within one standard error of a leaf's (Quinlan 1987).

    The continuity correction adds half an error for each leaf that has rows. Rows that stay in an inner node count
    as one more leaf, with that node's class.
    """

    tasks = ("classification",)

    @tk.hookimpl
    def treekit_begin_fit(self, fit: tk.Fit) -> None:
        reject_class_costs(self, fit)

    @tk.hookimpl
    def treekit_prune(self, tree: tk.Tree, fit: tk.Fit) -> tk.Tree:
        reaching, ending = _count_cases(tree, fit.table)
        label = tree.decide(reaching)
        case_count = reaching.sum(axis=1)
        errors = _count_errors(ending, label) + ending.any(axis=1) / 2
        for layer in reversed(tree.layers[1:]):
            np.add.at(errors, tree.parent[layer], errors[layer])
        standard_error = np.sqrt(errors * (case_count - errors).clip(0) / np.where(case_count > 0, case_count, 1))
        return tree.collapse(_count_errors(reaching, label) + 0.5 <= (errors + standard_error) * (1 + tk.TIE))


def _count_cases(tree: tk.Tree, table: tk.Table) -> tuple[tk.Array, tk.Array]:
    """Return the cases of each class that reach each node, and those that end there."""
    reaching = tree.value / compute_case_weight(table)
    ending = reaching.copy()
    np.subtract.at(ending, tree.parent[1:], reaching[1:])
    return reaching, np.where(ending > tk.TIE * reaching, ending, 0.0)


def _count_errors(cases: tk.Array, label: tk.Ints) -> tk.Array:
    return cases.sum(axis=1, where=np.arange(cases.shape[1]) != label[:, None])
