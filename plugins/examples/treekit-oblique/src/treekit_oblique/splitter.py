"""Finding hyperplanes by ridge regression."""

from collections.abc import Iterator

import attrs
import numpy as np

import treekit as tk
from treekit_oblique.hyperplane import Hyperplane, project


@attrs.frozen
class Oblique:
    """Evaluate weighted sums of numeric columns in addition to the axis-aligned thresholds."""

    max_terms: int = attrs.field(default=3, validator=tk.number(2, whole=True))
    ridge: float = attrs.field(default=1e-3, validator=tk.number(0, exclusive=True))

    @tk.hookimpl
    def treekit_propose_splits(self, search: tk.Search) -> None:
        nodes = search.nodes
        table = search.nodes.table
        search.offer_cuts(~table.schema.is_categorical)
        feature_mask = search.wanted.T & [column.kind == "numeric" for column in table.schema]
        hyperplanes = []
        node_indices = []
        for node in np.flatnonzero(feature_mask.sum(axis=1) > 1):
            samples = slice(nodes.offsets[node], nodes.offsets[node + 1])
            X = table.X[nodes.rows[samples]]
            y = nodes.y[samples]
            weight = nodes.weights[samples]
            targets = y.reshape(len(y), -1) if table.classes is None else _encode_one_vs_rest(y)
            for hyperplane in self._iter_hyperplanes(
                X, np.flatnonzero(feature_mask[node]), targets, weight / weight.sum()
            ):
                hyperplanes.append(hyperplane)
                node_indices.append(node)
        search.offer_tests(tk.Splits.of_custom(hyperplanes), node_indices)

    def _iter_hyperplanes(
        self, X: tk.Array, columns: tk.Ints, targets: tk.Array, fractions: tk.Array
    ) -> Iterator[Hyperplane]:
        Z, deviation = _standardise(X[:, columns], fractions)
        Z = Z[:, deviation > 0]
        columns = columns[deviation > 0]
        deviation = deviation[deviation > 0]
        if len(columns) < 2:
            return
        gram = (Z.T * fractions) @ Z + self.ridge * np.eye(len(columns))
        for target in _standardise(targets, fractions)[0].T:
            moments = (fractions * target) @ Z
            kept = np.argsort(-np.abs(np.linalg.solve(gram, moments)).round(9), kind="stable")[: self.max_terms]
            slopes = np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept]).round(9)
            kept = kept[slopes != 0]
            slopes = slopes[slopes != 0]
            if len(kept) > 1:
                chosen = tuple(columns[kept].tolist())
                weights = tuple(float(f"{w:.3g}") for w in slopes / slopes[0] * deviation[kept[0]] / deviation[kept])
                threshold = _find_best_threshold(project(X, chosen, weights), target, fractions)
                if threshold is not None:
                    yield Hyperplane(chosen, weights, threshold)


def _encode_one_vs_rest(labels: tk.Ints) -> tk.Array:
    """Return a column for each class against the rest. Two classes need only one."""
    present = np.unique(labels)
    return (labels[:, None] == (present[:1] if len(present) == 2 else present)).astype(float)


def _standardise(X: tk.Array, fractions: tk.Array) -> tuple[tk.Array, tk.Array]:
    """Return z-scores and standard deviations. A missing or infinite value counts as the mean."""
    is_finite = np.isfinite(X)
    X = np.where(is_finite, X, 0)
    # After scaling by the largest magnitude no square overflows, and a constant column equals its mean exactly.
    unit = np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    X = X / unit
    weight = fractions[:, None] * is_finite
    mean = (weight * X).sum(axis=0) / np.maximum(weight.sum(axis=0), np.finfo(float).tiny)
    centred = np.where(is_finite, X - mean, 0)
    deviation = np.sqrt(fractions @ centred**2)
    return centred / np.where(deviation > 0, deviation, 1), deviation * unit


def _find_best_threshold(projection: tk.Array, target: tk.Array, fractions: tk.Array) -> float | None:
    """Return the threshold with the minimum squared error, rounded to as few digits as possible."""
    finite_rows = np.flatnonzero(np.isfinite(projection))
    order = finite_rows[np.argsort(projection[finite_rows])]
    projection = projection[order]
    target = target[order]
    fractions = fractions[order]
    split_positions = np.flatnonzero(projection[:-1] < projection[1:])
    if not len(split_positions):
        return None
    left_sum = (fractions * (target - np.average(target, weights=fractions))).cumsum()[split_positions]
    gain = left_sum**2 / fractions.cumsum()[split_positions] / fractions[::-1].cumsum()[::-1][split_positions + 1]
    best = split_positions[np.argmax(gain >= gain.max() * (1 - tk.TIE))]
    lower, upper = projection[best : best + 2].tolist()
    midpoint = tk.compute_midpoint(lower, upper)
    tolerance = upper / 4 - lower / 4
    roundings = (float(f"{midpoint:.{digits}g}") for digits in range(1, 18))
    return next((value for value in roundings if abs(value - midpoint) <= tolerance and value < upper), lower)
