"""Plugins with one bug each."""

import threading

import attrs
import numpy as np

import treekit as tk


class _Gini(tk.AdditiveCriterion):
    tasks = ("classification",)

    def total_loss(self, sums):
        return sums.sum(axis=0) - (sums**2).sum(axis=0) / sums.sum(axis=0)


class _Classifying:
    tasks = ("classification",)


def non_concave_impurity(p):
    return 1 - (p**2).sum(axis=0) + 0.2 * np.sin(25 * p[0]) ** 2


class PrefersBalancedSplits(_Classifying):
    """It has no loss to examine, so only scoring every threshold shows the claim to be false."""

    concave = True

    def treekit_score_splits(self, candidates):
        return candidates.n_rows.min(axis=0) / candidates.n_rows.sum(axis=0)


_SCRATCH = np.empty(1_000_000)


def gini_in_shared_scratch(p):
    return 1 - np.square(p, out=_SCRATCH[: p.size].reshape(p.shape)).sum(axis=0)


_LOCK = threading.Lock()


def gini_in_locked_scratch(p):
    with _LOCK:
        return gini_in_shared_scratch(p)


class CountsThreads(_Classifying):
    def treekit_stop_growing(self, nodes):
        return nodes.depth >= (1 if nodes.fit.workers.n_threads > 1 else 9)


class FirstRowDecides(_Classifying):
    def treekit_leaf_values(self, nodes):
        return {"proba": np.eye(nodes.table.n_classes)[nodes.y[nodes.offsets[:-1]]]}


class KeepsRowCount(_Classifying):
    def treekit_begin_fit(self, fit):
        self.n_rows = fit.table.n_rows


_SEEN = []


class RemembersLastFit(_Classifying):
    def treekit_prune(self, tree, fit):
        same = not _SEEN or np.array_equal(_SEEN[-1], fit.table.y)
        _SEEN.append(fit.table.y)
        return tree if same else tree.collapse(tree.depth >= 1)


class IgnoresSeed(_Classifying):
    def treekit_leaf_values(self, nodes):
        return {"proba": np.random.default_rng().dirichlet(np.ones(nodes.table.n_classes), len(nodes))}


class ScalesScoresInPlace(_Classifying):
    def treekit_adjust_scores(self, scores):
        scores *= 2
        return scores


class WritesToTable(_Classifying):
    def treekit_begin_fit(self, fit):
        fit.table.X[0, 0] = 0


@attrs.frozen
class CallsBack(_Classifying):
    function: object

    def treekit_begin_fit(self):
        self.function()


@attrs.frozen
class Depth(_Classifying):
    depth: int = 3

    def treekit_stop_growing(self, nodes):
        return nodes.depth >= self.depth


class CopiedWithoutField(Depth):
    def __deepcopy__(self, memo):
        return type(self)()


class PickledWithoutField(Depth):
    def __deepcopy__(self, memo):
        return self

    def __reduce__(self):
        return type(self), ()


@attrs.frozen
class ConvertsTwice(Depth):
    depth: int = attrs.field(default=2, converter=lambda depth: depth + 1)


class OverwritesField(Depth):
    def __init__(self, depth=3):
        super().__init__(3)


class HidesField(_Gini):
    def __init__(self, power=2):
        self._power = power


class ReducesOverCandidates(tk.CountCriterion):
    """Its term looks at the whole array, which is another one when it is tabulated."""

    def term(self, class_weight):
        return class_weight**2 / class_weight.max()

    def scale(self, weight):
        return -1 / weight

    def offset(self, weight):
        return weight


class DiffersOnArrays(tk.MeanCriterion):
    """Its penalty depends on how many weights it is given."""

    compiled = True

    @staticmethod
    def loss(weight, total, constants):
        return -total * total / (weight + 5.0 * (np.sum(weight) > np.max(weight)))

    def treekit_node_loss(self, nodes):
        return nodes.variance


class CountsAsProbabilities(_Classifying):
    def treekit_leaf_values(self, nodes):
        return {"proba": nodes.value / (nodes.weight[:, None] + 1)}


class NegativeImportance(_Classifying):
    def treekit_prune(self, tree):
        return tree.replace(info={"importance": [2.0, -1.0, 0.0, 0.0, 0.0]})


class KeepsObjectInTree(_Classifying):
    def treekit_prune(self, tree):
        return tree.replace(info={"note": Depth()})


class NeedsSide(_Classifying):
    def treekit_stop_growing(self, nodes):
        return nodes.sum(nodes.side("dose")) < 20
