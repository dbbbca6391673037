"""Criteria that score how well a split separates the classes. They define no node loss."""

from abc import ABC, abstractmethod

import attrs
import numpy as np

import treekit as tk


def _normalize(weights: tk.Array, axis: int) -> tk.Array:
    return weights / np.maximum(weights.sum(axis=axis, keepdims=True), 1e-300)


class _Separation(ABC):
    __slots__ = ()
    tasks = ("classification",)
    thread_safe = True

    @abstractmethod
    def score(self, branches: tk.Array) -> tk.Array:
        """Score class weights, given as branches × classes × candidates."""

    @tk.hookimpl
    def treekit_score_splits(self, candidates: tk.Candidates) -> tk.Array:
        return tk.SplitScore(lambda sums: self.score(np.maximum(sums, 0))).treekit_score_splits(candidates)


@attrs.frozen
class Twoing(_Separation):
    """pL·pR/4 · (Σ|p(k|L) − p(k|R)|)² (Breiman, Friedman, Olshen and Stone 1984, section 4.3).

    It is computed as Σ p(b)/4 · (Σ|p(k|b) − p(k)|)², which is equal for two branches b and extends to more.
    """

    node_by_node = True

    def score(self, branches: tk.Array) -> tk.Array:
        distance = np.abs(_normalize(branches, 1) - _normalize(branches.sum(axis=0), 0)).sum(axis=1)
        return (_normalize(branches.sum(axis=1), 0) * distance**2).sum(axis=0) / 4


@attrs.frozen
class Hellinger(_Separation):
    """The Hellinger distance between two classes' distributions over the branches (Cieslak and Chawla 2008).

    It does not depend on the class frequencies. With more than two classes, it is the largest one-vs-rest distance.
    """

    node_by_node = True

    def score(self, branches: tk.Array) -> tk.Array:
        is_binary = branches.shape[1] == 2
        one, rest = (
            (branches[:, :1], branches[:, 1:]) if is_binary else (branches, branches.sum(axis=1)[:, None] - branches)
        )
        squares = ((np.sqrt(_normalize(one, 0)) - np.sqrt(_normalize(rest, 0))) ** 2).sum(axis=0)
        return np.sqrt((squares * (one.any(axis=0) & rest.any(axis=0))).max(axis=0))


@attrs.frozen
class ChiSquare(_Separation):
    """Pearson's χ² of branches against classes, per unit of weight (Mingers 1989). It is not turned into a p-value."""

    node_by_node = True

    def score(self, branches: tk.Array) -> tk.Array:
        overall = _normalize(branches.sum(axis=0), 0)
        distance = ((_normalize(branches, 1) - overall) ** 2 / np.maximum(overall, 1e-300)).sum(axis=1)
        return (_normalize(branches.sum(axis=1), 0) * distance).sum(axis=0)
