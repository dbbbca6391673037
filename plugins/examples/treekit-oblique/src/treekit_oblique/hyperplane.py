"""The split condition of an oblique node."""

from collections.abc import Sequence

import attrs
import numpy as np

import treekit as tk


def project(X: tk.Array, columns: Sequence[int], weights: Sequence[float]) -> tk.Array:
    """Return the weighted sum of `columns`. A matrix product's rounding could depend on the other rows of X."""
    total = np.zeros(len(X))
    with np.errstate(over="ignore", invalid="ignore"):
        for column, weight in zip(columns, weights, strict=True):
            total += weight * X[:, column]
    return total


@attrs.frozen
class Hyperplane(tk.CustomTest):
    """Compare a weighted sum of columns with a threshold."""

    columns: tuple[int, ...]
    weights: tuple[float, ...]
    threshold: float

    @property
    def features(self) -> Sequence[int]:
        return self.columns

    def route(self, X: tk.Array) -> tk.Ints:
        total = project(X, self.columns, self.weights)
        return np.where(np.isnan(total), tk.UNPLACED, total > self.threshold)

    def describe(self, names: Sequence[str]) -> Sequence[str]:
        terms = [
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} * '}{names[column]}"
            for column, weight in zip(self.columns, self.weights, strict=True)
        ]
        total = " ".join(terms).removeprefix("+ ")
        return [f"{total} <= {self.threshold!r}", f"{total} > {self.threshold!r}"]
