"""Splits as flat arrays: each node's condition, and what happens to a row that the condition cannot route."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

# Values of `Splits.kind`.
NO_TEST, THRESHOLD, INTERVALS, LEVELS, CUSTOM = range(5)

# Values of `Splits.missing` besides a branch index. The grower replaces HEAVIEST by the index of that branch.
STAYS, SHARED, HEAVIEST = -1, -2, -3

_NO_POINTS = np.empty(0)
_NO_BRANCHES = np.empty(0, np.int64)
_NAN = np.array([np.nan])
_LEAF_FIELDS: dict[str, Any] = {
    "kind": NO_TEST,
    "feature": -1,
    "n_branches": 0,
    "missing": STAYS,
    "start": 0,
    "stop": 0,
    "threshold": np.nan,
    "cut": np.nan,
}
_get_columns = operator.attrgetter(*_LEAF_FIELDS)
_LEAF_INTS = np.array([[value] for value in _LEAF_FIELDS.values() if isinstance(value, int)])
_LEAF_FLOATS = np.array([[value] for value in _LEAF_FIELDS.values() if isinstance(value, float)])


class CustomTest(ABC):
    """A custom split condition: a frozen attrs class with JSON-compatible fields."""

    n_branches: ClassVar[int] = 2

    @property
    @abstractmethod
    def features(self) -> Sequence[int]:
        """The features that the condition reads."""

    @abstractmethod
    def route(self, X: NDArray[np.float64]) -> NDArray[np.integer]:
        """Return the branch of each row of `X` (rows × all features), or -1 for a row that it cannot route."""

    @abstractmethod
    def describe(self, names: Sequence[str]) -> Sequence[str]:
        """Return the text of each branch's condition, given the names of all features."""


@attrs.define(eq=False, slots=False)
class Splits:
    """One split for each of n nodes. Arrays are int64 (n,), except for the float64 `threshold`, `cut` and `points`.

    kind: NO_TEST, THRESHOLD, INTERVALS, LEVELS or CUSTOM.
    feature: the column of the condition; -1 for NO_TEST and CUSTOM.
    missing: for a row that no condition routes: a branch, STAYS in the node, or SHARED among the branches by weight.
    threshold, cut: a THRESHOLD split sends x <= cut to branch 0 and the rest to 1. `threshold` is the value to show;
        where it is above `cut`, the condition reads x < threshold.
    start, stop: the split's slice of `points` (ascending) and `branches`. INTERVALS takes the branch of the first point
        that x does not exceed, the last being inf. LEVELS takes that of the point equal to x, if there is one.
    custom: None, or an object array that holds the CustomTest of each CUSTOM split.
    surrogates: further splits of the same length, applied in order to the rows that are still unrouted. A node with
        fewer has NO_TEST in the last ones.
    notes: float64 (n,) arrays by name, NaN where they do not apply; "score" is the score of the chosen split.
    """

    kind: NDArray[np.int64]
    feature: NDArray[np.int64]
    n_branches: NDArray[np.int64]
    missing: NDArray[np.int64]
    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    threshold: NDArray[np.float64]
    cut: NDArray[np.float64]
    points: NDArray[np.float64] = _NO_POINTS
    branches: NDArray[np.int64] = _NO_BRANCHES
    custom: NDArray[np.object_] | None = None
    surrogates: tuple["Splits", ...] = ()
    notes: Mapping[str, NDArray[np.float64]] = attrs.field(factory=dict)

    def __len__(self) -> int:
        return len(self.kind)

    @classmethod
    def none(cls, n: int) -> Self:
        """Return the splits of n leaves."""
        ints = _LEAF_INTS.repeat(n, axis=1)
        floats = _LEAF_FLOATS.repeat(n, axis=1)
        return cls(ints[0], ints[1], ints[2], ints[3], ints[4], ints[5], floats[0], floats[1])

    @classmethod
    def at_thresholds(cls, feature: ArrayLike, threshold: ArrayLike) -> Self:
        """Return splits that send x <= threshold to branch 0 and the rest to branch 1."""
        cut = np.array(threshold, np.float64, ndmin=1)
        return cls._make_uniform(THRESHOLD, len(cut), feature=feature, n_branches=2, threshold=cut, cut=cut)

    @classmethod
    def on_levels(cls, feature: ArrayLike, sizes: ArrayLike, levels: ArrayLike, branches: ArrayLike) -> Self:
        """Return splits on categories. Split i has the next sizes[i] of `levels` (ascending) and of `branches`."""
        return cls._make_with_points(LEVELS, feature, sizes, levels, branches)

    @classmethod
    def on_intervals(cls, feature: ArrayLike, sizes: ArrayLike, upper_ends: ArrayLike, branches: ArrayLike) -> Self:
        """Return splits on intervals, laid out as in `on_levels`. Each split's last upper end is inf."""
        return cls._make_with_points(INTERVALS, feature, sizes, upper_ends, branches)

    @classmethod
    def of_custom(cls, tests: Sequence[CustomTest]) -> Self:
        """Return splits with custom conditions."""
        splits = cls._make_uniform(CUSTOM, len(tests), n_branches=[test.n_branches for test in tests])
        splits.custom = np.fromiter(tests, object, len(tests))
        return splits

    @classmethod
    def _make_uniform(cls, kind: int, n: int, **columns: ArrayLike) -> Self:
        splits = cls.none(n)
        for name, values in {"kind": kind, "missing": HEAVIEST, **columns}.items():
            getattr(splits, name)[:] = values
        return splits

    @classmethod
    def _make_with_points(
        cls, kind: int, feature: ArrayLike, sizes: ArrayLike, points: ArrayLike, branches: ArrayLike
    ) -> Self:
        sizes = np.asarray(sizes, np.int64)
        stop = sizes.cumsum()
        start = stop - sizes
        n_branches = np.maximum(np.maximum.reduceat(np.asarray(branches, np.int64), start) + 1, 2) if len(sizes) else 0
        splits = cls._make_uniform(kind, len(sizes), feature=feature, n_branches=n_branches, start=start, stop=stop)
        splits.points = np.ascontiguousarray(points, np.float64)
        splits.branches = np.ascontiguousarray(branches, np.int64)
        return splits

    def replace(self, **arrays: Any) -> Self:
        """Return a copy with some fields replaced."""
        if not arrays.keys() <= vars(self).keys():
            raise TypeError(f"Splits have no field {min(arrays.keys() - vars(self).keys())!r}")
        new = object.__new__(type(self))
        new.__dict__ = vars(self) | arrays
        return new

    def with_notes(self, **notes: NDArray[np.float64]) -> Self:
        """Return a copy with further notes."""
        return self.replace(notes={**self.notes, **notes})

    def take(self, index: NDArray[np.integer]) -> "Splits":
        """Return the splits at the positions `index`, where -1 gives a leaf."""
        if not len(self):
            return Splits.none(len(index))
        leaves = (index < 0).nonzero()[0]
        columns = [values.take(index) for values in _get_columns(self)]
        notes = {name: values.take(index) for name, values in self.notes.items()}
        custom = None if self.custom is None else self.custom.take(index)
        if len(leaves):
            for values, leaf_value in zip(columns, _LEAF_FIELDS.values(), strict=True):
                values[leaves] = leaf_value
            for values in notes.values():
                values[leaves] = np.nan
            if custom is not None:
                custom[leaves] = None
        surrogates = tuple([surrogate.take(index) for surrogate in self.surrogates])
        fields: tuple[Any, ...] = (*columns, self.points, self.branches, custom, surrogates, notes)
        return Splits(*fields)

    def put(self, index: NDArray[np.integer], others: "Splits") -> "Splits":
        """Return a copy with `others` at the positions `index`. The notes stay, unless `others` has new ones."""
        if self.surrogates or others.surrogates or self.custom is not None or others.custom is not None or others.notes:
            sources = np.arange(len(self))
            sources[index] = len(self) + np.arange(len(others))
            kept = {name: values[index] for name, values in self.notes.items()}
            return Splits.concatenate([self, others.replace(notes={**kept, **others.notes})]).take(sources)
        old = _get_columns(self)
        new = _get_columns(others)
        ints = np.array(old[:6])
        floats = np.array(old[6:])
        ints[:, index] = new[:6]
        floats[:, index] = new[6:]
        points = others.points
        branches = others.branches
        if len(self.points):
            ints[4:, index] += len(self.points)
            points = np.concatenate((self.points, points))
            branches = np.concatenate((self.branches, branches))
        columns: tuple[Any, ...] = (*ints, *floats, points, branches)
        return Splits(*columns).replace(notes=dict(self.notes))

    @staticmethod
    def concatenate(parts: Sequence["Splits"]) -> "Splits":
        """Join splits end to end."""
        if len(parts) == 1:
            return parts[0]
        columns: list[Any] = list(map(np.concatenate, zip(*map(_get_columns, parts), strict=True)))
        joined = Splits(*columns)
        n_points = [len(part.points) for part in parts]
        if any(n_points):
            shift = np.repeat(np.cumsum(n_points) - n_points, [len(part.kind) for part in parts])
            joined.start += shift
            joined.stop += shift
            joined.points = np.concatenate([part.points for part in parts])
            joined.branches = np.concatenate([part.branches for part in parts])
        if any(part.custom is not None for part in parts):
            joined.custom = np.concatenate([np.full(len(p), None) if p.custom is None else p.custom for p in parts])
        if n_surrogates := max([len(part.surrogates) for part in parts]):
            padded = [(*part.surrogates, *_make_padding(part, n_surrogates - len(part.surrogates))) for part in parts]
            joined.surrogates = tuple(map(Splits.concatenate, zip(*padded, strict=True)))
        joined.notes = {
            name: np.concatenate([p.notes[name] if name in p.notes else _NAN.repeat(len(p.kind)) for p in parts])
            for name in dict.fromkeys([name for part in parts for name in part.notes])
        }
        return joined


def _make_padding(splits: Splits, n: int) -> tuple[Splits, ...]:
    return (Splits.none(len(splits)),) * n if n else ()
