"""A decision node's split together with its handling of missing values."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.tree.routing import UNPLACED, route
from treekit.tree.rules.conditions import Categories, SplitRule, SplitRules
from treekit.tree.splits import SHARED, Splits

if TYPE_CHECKING:
    from treekit.tree.tree import Tree


def compute_branch_fractions(child_weights: NDArray[np.float64]) -> dict[int, float]:
    """Return the nonzero weight fractions by branch index. If every weight is zero, the fractions are equal."""
    weights = child_weights if child_weights.any() else np.ones(len(child_weights))
    return {branch: fraction for branch, fraction in enumerate((weights / weights.sum()).tolist()) if fraction}


@attrs.frozen
class DecisionNode:
    """The split of node `index`.

    missing_fractions: how a row that no split routes is distributed, by branch index or STAYS.
    """

    rule: SplitRule
    missing_fractions: dict[int, float]
    index: int
    _splits: Splits = attrs.field(eq=False, repr=False)

    @cached_property
    def codes(self) -> frozenset[float]:
        """The category codes for which the primary split has a branch."""
        conditions = (condition for branch in self.rule.branches for condition in branch.conditions)
        return frozenset(code for item in conditions if isinstance(item, Categories) for code in item.codes)

    @property
    def all_rules(self) -> tuple[SplitRule, ...]:
        """The primary rule, followed by its surrogates."""
        return (self.rule, *self.rule.surrogates)

    def route_rows(self, X: NDArray[np.float64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Return each encoded row's branch, and the index in `all_rules` of the rule that routed it; else UNPLACED."""
        split = self._splits.take(np.array([self.index]))
        rows = np.arange(len(X), dtype=np.int32)
        rule_indices = np.full(len(X), UNPLACED)
        for rule_index in range(len(self.all_rules)):
            branches = route(split.replace(surrogates=split.surrogates[:rule_index]), X, rows, np.array([0, len(X)]))
            rule_indices[(rule_indices == UNPLACED) & (branches != UNPLACED)] = rule_index
            if (branches != UNPLACED).all():
                break
        return branches, rule_indices


class DecisionNodes:
    """Builds and caches each decision node on demand: `DecisionNodes(tree)[node]`, None for a leaf."""

    def __init__(self, tree: "Tree", feature_names: Sequence[str] | None = None) -> None:
        self._rules = SplitRules(tree, feature_names)
        self._weight = tree.weight
        self._first_child = tree.first_child
        self._splits = tree.splits
        self._cache: dict[int, DecisionNode] = {}
        self.names = self._rules.names

    def __getitem__(self, node: int) -> DecisionNode | None:
        if node not in self._cache and (rule := self._rules[node]) is not None:
            missing_fractions = {rule.missing: 1.0}
            if rule.missing == SHARED:
                weight = self._weight[self._first_child[node] :][: len(rule.branches)]
                missing_fractions = compute_branch_fractions(weight)
            self._cache[node] = DecisionNode(rule, missing_fractions, node, self._splits)
        return self._cache.get(node)
