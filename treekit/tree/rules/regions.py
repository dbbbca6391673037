"""The region of feature space that reaches a node: the conditions on its path, merged per feature."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.data.features import encode_features
from treekit.data.schema import Column, Schema
from treekit.tree.routing import UNPLACED
from treekit.tree.rules.conditions import Categories, Interval, SplitRule
from treekit.tree.rules.decision_nodes import DecisionNode, DecisionNodes
from treekit.tree.rules.formatting import format_inline, format_percentage
from treekit.tree.splits import STAYS

if TYPE_CHECKING:
    from treekit.tree.tree import Tree


@attrs.frozen
class FeatureRange:
    """The values of one feature that a region includes.

    intervals: the non-missing values of a numeric or time feature.
    codes: for a categorical feature, the fraction of a row's weight that reaches the node, by category code.
    missing: that fraction for a missing value or an unseen category.
    is_default_for_other_categories: whether `missing` comes from a hand-written branch for unlisted categories.
    """

    name: str
    feature: int
    column: Column = attrs.field(repr=False)
    intervals: tuple[Interval, ...]
    codes: Mapping[float, float]
    missing: float
    is_default_for_other_categories: bool = False

    @property
    def levels(self) -> tuple[Any, ...]:
        """The categories that have a nonzero fraction."""
        return self._build_categories(sorted(self.codes)).values

    @property
    def is_empty(self) -> bool:
        return not (self.intervals or self.codes or self.missing)

    def __and__(self, other: "FeatureRange") -> "FeatureRange":
        intersections = (
            _intersect_intervals(interval, other_interval)
            for interval in self.intervals
            for other_interval in other.intervals
        )
        return attrs.evolve(
            self,
            intervals=tuple(item for item in intersections if item is not None),
            codes={code: fraction * self.codes[code] for code, fraction in other.codes.items() if code in self.codes},
            missing=self.missing * other.missing,
        )

    def shares(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        shares = np.where(np.isnan(X[:, self.feature]), self.missing, 0.0)
        for condition, fraction in self._list_conditions():
            shares[_is_satisfied(condition, X[:, self.feature])] = fraction
        return shares

    def format_alternatives(self, mention_missing: bool) -> list[str]:
        """Return the conditions, of which a row must satisfy one, as text."""
        name = format_inline(self.name)
        texts = [
            condition.format_condition(name) + _format_fraction_suffix(fraction)
            for condition, fraction in self._list_conditions()
        ]
        if self.missing and (mention_missing or not texts):
            default_text = "anything else" if self.is_default_for_other_categories else "missing"
            texts.append(
                (default_text if texts else f"{name} is {default_text}") + _format_fraction_suffix(self.missing)
            )
        return texts or [f"no value of {name}"]

    def _list_conditions(self) -> list[tuple[Interval | Categories, float]]:
        codes_by_fraction: dict[float, list[float]] = {}
        for code, fraction in sorted(self.codes.items()):
            codes_by_fraction.setdefault(fraction, []).append(code)
        groups = [
            (self._build_categories(codes_by_fraction[fraction]), fraction)
            for fraction in sorted(codes_by_fraction, reverse=True)
        ]
        return [*((interval, 1.0) for interval in self.intervals), *groups]

    def _build_categories(self, codes: Sequence[float]) -> Categories:
        values = tuple(self.column.levels[int(code)] for code in codes)
        return Categories(tuple(codes), values, tuple(map(format_inline, values)))


@attrs.frozen
class Clause:
    """A condition that no FeatureRange can represent, such as a custom split or routing by surrogates.

    has_feature_range: whether a FeatureRange represents the primary split, so that only the surrogates need text.
    """

    decision_node: DecisionNode
    branch: int
    has_feature_range: bool

    def shares(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        branches, _ = self.decision_node.route_rows(X)
        return np.where(
            branches == UNPLACED, self.decision_node.missing_fractions.get(self.branch, 0.0), branches == self.branch
        )

    def format_condition(self, mention_missing: bool) -> str:
        """Return the clause as text; empty if it affects only missing values and `mention_missing` is false."""
        rules = self.decision_node.all_rules
        fraction = self.decision_node.missing_fractions.get(self.branch, 0.0)
        subjects = [*map(_format_subject, rules)]
        if self.branch == STAYS:
            return f"[{' and '.join(subjects)} cannot tell]"
        primary_text = "" if self.has_feature_range else self._format_branch(rules[0])
        if not mention_missing or (len(rules) == 1 and not fraction):
            return primary_text
        outcomes = [
            *map(self._format_branch, rules[1:]),
            "yes" + _format_fraction_suffix(fraction) if fraction else "no",
        ]
        steps = [f"if {subject} cannot tell: {outcome}" for subject, outcome in zip(subjects, outcomes, strict=True)]
        return f"[{'; '.join([primary_text, *steps] if primary_text else steps)}]"

    def _format_branch(self, rule: SplitRule) -> str:
        return (
            rule.format_condition(self.branch, mention_missing=False) if rule.branches[self.branch].conditions else "no"
        )


@attrs.frozen(eq=False, repr=False)
class Region:
    """The rows that satisfy all `limits`, which are keyed by feature name, and all `clauses`."""

    _schema: Schema
    limits: Mapping[str, FeatureRange] = attrs.field(factory=dict)
    # A linked list of (last clause, preceding clauses), so that the regions on a path share storage.
    _clause_list: tuple[Clause, Any] | None = None

    @property
    def clauses(self) -> tuple[Clause, ...]:
        clauses = []
        clause_list = self._clause_list
        while clause_list is not None:
            clause, clause_list = clause_list
            clauses.append(clause)
        return tuple(reversed(clauses))

    def shares(self, X: Any) -> NDArray[np.float64]:
        """Return the fraction of each row of `X` in the region: 0 or 1, unless rows are distributed over branches."""
        encoded = encode_features(self._schema, X)
        shares = np.ones(len(encoded))
        for feature_range in self.limits.values():
            shares *= feature_range.shares(encoded)
        for clause in self.clauses:
            shares *= clause.shares(encoded)
        return shares

    def conditions(self, *, mention_missing: bool = True) -> list[str]:
        """Return the conditions, all of which a row must satisfy, as text."""
        limits = [feature_range.format_alternatives(mention_missing) for feature_range in self.limits.values()]
        clauses = [text for clause in self.clauses if (text := clause.format_condition(mention_missing))]
        is_single_condition = len(limits) + len(clauses) == 1
        return [
            " or ".join(texts) if is_single_condition or len(texts) == 1 else f"({' or '.join(texts)})"
            for texts in limits
        ] + clauses

    def format_conditions(self, *, mention_missing: bool = True) -> str:
        return " and ".join(self.conditions(mention_missing=mention_missing)) or "all rows"

    def __str__(self) -> str:
        return self.format_conditions()

    def __repr__(self) -> str:
        return f"<Region {self}>"

    def restrict_to_branch(self, decision_node: DecisionNode, branch: int) -> "Region":
        """Return the subregion that `decision_node` routes to `branch`, a branch index or STAYS."""
        rule = decision_node.rule
        feature_range = _build_feature_range(self._schema, decision_node, branch)
        if feature_range is None:
            return Region(self._schema, self.limits, (Clause(decision_node, branch, False), self._clause_list))
        if feature_range.name in self.limits:
            feature_range = self.limits[feature_range.name] & feature_range
        uses_surrogates = rule.surrogates and (
            feature_range.missing or not feature_range.codes.keys() <= decision_node.codes
        )
        clause_list = (Clause(decision_node, branch, True), self._clause_list) if uses_surrogates else self._clause_list
        return Region(self._schema, {**self.limits, feature_range.name: feature_range}, clause_list)


class Regions:
    """Builds each node's region from its parent's on demand, and caches it: `Regions(tree)[node]`."""

    def __init__(self, tree: "Tree", feature_names: Sequence[str] | None = None) -> None:
        self.decision_nodes = DecisionNodes(tree, feature_names)
        self._parent = tree.parent
        self._first_child = tree.first_child
        self._cache = {0: Region(tree.schema)}

    def __getitem__(self, node: int) -> Region:
        path = [node]
        while path[-1] not in self._cache:
            path.append(int(self._parent[path[-1]]))
        for child, parent in zip(path[-2::-1], path[:0:-1], strict=True):
            decision_node = self.decision_nodes[parent]
            assert decision_node is not None
            self._cache[child] = self._cache[parent].restrict_to_branch(
                decision_node, child - int(self._first_child[parent])
            )
        return self._cache[node]

    def get_stopping_region(self, node: int) -> Region | None:
        """Return the region of the rows that stop at the decision node `node`, or None if it is empty."""
        decision_node = self.decision_nodes[node]
        if decision_node is None or STAYS not in decision_node.missing_fractions:
            return None
        region = self[node].restrict_to_branch(decision_node, STAYS)
        return None if any(feature_range.is_empty for feature_range in region.limits.values()) else region


def _build_feature_range(schema: Schema, decision_node: DecisionNode, branch: int) -> FeatureRange | None:
    """Return the range of the split feature that takes `branch`, or None if no FeatureRange can represent it."""
    rule = decision_node.rule
    if rule.feature is None or rule.name is None:
        return None
    column = schema[rule.feature]
    conditions = () if branch == STAYS else rule.branches[branch].conditions
    # Surrogates can route a missing value to any branch. A Clause restricts that further.
    missing_fraction = 1.0 if rule.surrogates else decision_node.missing_fractions.get(branch, 0.0)
    if not column.is_categorical:
        if decision_node.codes:
            return None  # a categorical split on a numeric feature leaves all other numbers unrouted
        intervals = tuple(item for item in conditions if isinstance(item, Interval))
        return FeatureRange(rule.name, rule.feature, column, intervals, {}, missing_fraction)
    codes = {code: 1.0 for item in conditions if isinstance(item, Categories) for code in item.codes}
    if missing_fraction and len(decision_node.codes) < len(column.levels):
        codes |= dict.fromkeys(set(column.codes.values()) - decision_node.codes, missing_fraction)
    return FeatureRange(
        rule.name, rule.feature, column, (), codes, missing_fraction, rule.is_default_for_other_categories
    )


def _is_satisfied(condition: Interval | Categories, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    if isinstance(condition, Categories):
        return np.isin(values, condition.codes)
    is_below = values <= (np.inf if condition.upper is None else condition.upper.exact)
    return is_below if condition.lower is None else is_below & (values > condition.lower.exact)


def _format_subject(rule: SplitRule) -> str:
    return (
        f"the test ({rule.format_condition(0, mention_missing=False)})"
        if rule.name is None
        else format_inline(rule.name)
    )


def _intersect_intervals(first: Interval, other: Interval) -> Interval | None:
    lower = max((bound for bound in (first.lower, other.lower) if bound), key=lambda bound: bound.exact, default=None)
    upper = min((bound for bound in (first.upper, other.upper) if bound), key=lambda bound: bound.exact, default=None)
    return None if lower and upper and lower.exact >= upper.exact else Interval(lower, upper)


def _format_fraction_suffix(fraction: float) -> str:
    return "" if fraction == 1 else f" at {format_percentage(fraction)}"
