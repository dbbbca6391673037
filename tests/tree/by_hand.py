"""Trees constructed directly, without the grower."""

import attrs
import numpy as np

from treekit.data.schema import Column, Schema
from treekit.data.table import Classes
from treekit.tree.splits import SHARED, STAYS, CustomTest, Splits
from treekit.tree.tree import Tree

COLUMNS = (
    Column("x", "numeric"),
    Column("colour", "categorical", ("red", "green", "blue", "grey")),
    Column("day", "datetime"),
)
LEAF = Splits.none(1)


@attrs.frozen
class Above(CustomTest):
    feature: int
    limits: tuple

    @property
    def features(self):
        return [self.feature]

    def route(self, X):
        return np.where(np.isnan(X[:, self.feature]), -1, X[:, self.feature] > self.limits[0])

    def describe(self, names):
        return [f"{names[self.feature]} is small", f"{names[self.feature]} is large"]


def configure_split(split, missing=0, n_missing=0, **arrays):
    arrays = {name: np.array([value]) for name, value in {"missing": missing, **arrays}.items()}
    return split.replace(**arrays).with_notes(n_missing=np.array([float(n_missing)]))


def make_threshold_split(threshold, feature=0, **changes):
    return configure_split(Splits.at_thresholds(feature, threshold), **changes)


def make_colour_split(branches, **changes):
    return configure_split(Splits.on_levels(1, [len(branches)], range(len(branches)), branches), **changes)


def tree_of(*splits, columns=COLUMNS, labels=("no", "yes")):
    """Return a classifier with `splits` first, in breadth-first order. Leaves alternate 3:1 and 1:3 counts."""
    node_count = 1 + sum(int(split.n_branches[0]) for split in splits)
    all_splits = Splits.concatenate([*splits, Splits.none(node_count - len(splits))])
    classes = Classes(labels=np.array(labels), declared_position=np.arange(2), n_declared=2)
    zero_arrays = dict.fromkeys(("n_rows", "weight", "value", "impurity"), np.zeros(node_count))
    tree = Tree(schema=Schema(columns, True), classes=classes, splits=all_splits, outputs={}, **zero_arrays)
    value = tree.sum_over_leaves(np.where(np.arange(node_count)[:, None] % 2, [3, 1], [1, 3]))
    weight = value.sum(axis=1)
    proba = value / weight[:, None]
    return tree.replace(
        n_rows=weight.astype(np.int64),
        weight=weight,
        value=value,
        impurity=1 - (proba**2).sum(axis=1),
        outputs={"proba": proba},
    )


def make_tree_with_all_split_kinds(custom=True):
    """Return a tree with every kind of split and every routing of missing values."""
    root_split = make_threshold_split(2.5, missing=1, n_missing=2).replace(surrogates=(make_colour_split([1, 0, 0]),))
    return tree_of(
        root_split,
        make_colour_split([0, 1, 0], missing=2, n_missing=1, n_branches=4),
        configure_split(Splits.on_intervals(0, [3], [3, 4, np.inf], [0, 1, 0]), missing=SHARED, n_missing=1),
        make_threshold_split(np.inf, feature=2, missing=1),
        make_threshold_split(1.0, cut=np.nextafter(1.0, 0), missing=STAYS, n_missing=1),
        LEAF,
        LEAF,
        make_threshold_split(86_400e6 * 365, feature=2, missing=1, n_missing=3),
        configure_split(Splits.of_custom([Above(0, (3.5,))])) if custom else LEAF,
    )


def chain(depth):
    return tree_of(
        make_threshold_split(0.5), *(split for k in range(1, depth) for split in (LEAF, make_threshold_split(k + 0.5)))
    )


def probes():
    """Return encoded rows at, next to and far from every split point of the tree with all split kinds."""
    x = [np.nan, 0, np.nextafter(1, 0), 1, 2.5, 2.6, 3, 3.2, 3.7, 4, 5]
    day = [np.nan, 0, 86_400e6 * 365, 1e15]
    return np.array(np.meshgrid(x, [np.nan, 0, 1, 2, 3], day)).reshape(3, -1).T.copy()
