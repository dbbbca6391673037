"""Ranks and differences that treat scores as equal if they differ only by floating-point rounding."""

import numpy as np
from scipy import stats

from treekit.arrays import Array

_RELATIVE_TOLERANCE = 1e-12


def rank_scores(scores: Array) -> Array:
    """Rank from 1 for the greatest. Ties share their mean rank."""
    return stats.rankdata(_merge_close_values(-scores, _RELATIVE_TOLERANCE * np.abs(scores)))


def compute_differences(first: Array, second: Array) -> Array:
    """Return `first - second`, with magnitudes that are zero or equal within tolerance made exactly so."""
    raw = first - second
    tolerance = _RELATIVE_TOLERANCE * np.maximum(np.abs(first), np.abs(second))
    return np.sign(raw) * _merge_close_values(np.where(np.abs(raw) > tolerance, np.abs(raw), 0.0), tolerance)


def _merge_close_values(values: Array, tolerance: Array) -> Array:
    """Replace each run of sorted values that are within `tolerance` of their neighbours by its minimum."""
    order = np.argsort(values, kind="stable")
    ordered, tolerance = values[order], tolerance[order]
    is_run_start = np.r_[True, np.diff(ordered) > np.minimum(tolerance[1:], tolerance[:-1])]
    merged = np.empty_like(values)
    merged[order] = ordered[is_run_start][np.cumsum(is_run_start) - 1]
    return merged
