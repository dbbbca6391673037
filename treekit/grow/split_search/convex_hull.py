"""The convex-hull filter, for a concave loss of two sums: two class weights, or a weight and a weighted target.

A threshold is the point (x, d): the weight of its left side, and that side's sum of the target minus the node's mean.
The gain is convex in that point, so the best threshold is a vertex of the convex hull, whatever the formula. The gain
is also the same for the mirror image (weight - x, -d), so it is enough to keep the upper hull of the points and their
images. All features of a node share the plane, so a feature needs only the points outside the hull of earlier ones.
"""

from typing import NamedTuple

import numpy as np

from treekit.compiled import Floats, Floats2Out, Ints32Out, Keys, helper, inline, uint64
from treekit.grow.features.ordered_samples import OrderedSamples
from treekit.grow.features.sort_keys import get_index, get_rank
from treekit.grow.features.workspace import CHUNK_SIZE, Workspace
from treekit.grow.split_search.loss_scan import TOTALS

# Points that do not fit are selected without being tested, so that a smooth curve does not take quadratic time.
MAX_VERTICES = 255
# Rows of a hull: the vertices in the order of x, and the position of each, or -1 if it is from an earlier feature.
# The last column of the first row holds their number.
_X, _D, _POSITION = range(3)
HULL_SHAPE = (3, MAX_VERTICES + 1)
# A point stays selected unless it is below the hull by this fraction, because it could be tied with a vertex.
_TIE_MARGIN = 1e-6
# Slopes that differ by less than this fraction are equal but for rounding.
_COLLINEAR = 1e-9


class Plane(NamedTuple):
    """How items map to points."""

    second_class: int  # -1 if the target is the first amount
    weight: float
    mean: float


@inline
def make_plane(sums: Floats, has_classes: bool) -> Plane:
    """Return the plane of a node with these sums. Its weight is 0 if they have more than two classes."""
    if not has_classes:
        return Plane(-1, sums[0], sums[1] / sums[0])
    class_count = second_class = 0
    for k in range(len(sums)):
        if sums[k] > 0:
            class_count += 1
            second_class = k
    weight = sums.sum()
    return Plane(second_class, weight if class_count <= 2 else 0.0, sums[second_class] / weight)


@inline
def clear_hull(hull: Floats2Out) -> None:
    hull[_X, MAX_VERTICES] = 0


@inline
def _count_vertices(hull: Floats2Out) -> int:
    return int(hull[_X, MAX_VERTICES])


@inline
def _find_vertex(hull: Floats2Out, x: float) -> int:
    """Return the first vertex at or to the right of x, in a hull that is not empty."""
    index = 0
    size = _count_vertices(hull)
    while size > 1:
        half = size >> 1
        index += half * (hull[_X, uint64(index + half - 1)] < x)
        size -= half
    return index + (hull[_X, uint64(index)] < x)


@inline
def _interpolate(x: float, left_x: float, left_d: float, right_x: float, right_d: float) -> float:
    return left_d + (right_d - left_d) * ((x - left_x) / (right_x - left_x))


@inline
def _get_height(hull: Floats2Out, x: float, index: int) -> float:
    """Return the hull's d at x, or -inf outside its range. `index` comes from `_find_vertex`."""
    if index == _count_vertices(hull):
        return -np.inf
    if hull[_X, index] == x:
        return hull[_D, index]
    if index == 0:
        return -np.inf
    return _interpolate(x, hull[_X, index - 1], hull[_D, index - 1], hull[_X, index], hull[_D, index])


@inline
def _drop_vertex(hull: Floats2Out, index: int, height: float, selections: Ints32Out) -> bool:
    """Return whether a vertex is at or below `height`, and deselect its position if it is clearly below."""
    d = hull[_D, index]
    if hull[_POSITION, index] >= 0 and d + _TIE_MARGIN * abs(height) < height:
        selections[int(hull[_POSITION, index])] -= 1
    return d <= height


@helper
def _add_point(hull: Floats2Out, x: float, d: float, position: int, selections: Ints32Out) -> None:
    """If the point is above the hull, make it a vertex and select its position."""
    count = _count_vertices(hull)
    index = _find_vertex(hull, x) if count else 0
    if count and d <= _get_height(hull, x, index):
        return
    selections[position] += 1
    # The vertices from `first` to `stop` are replaced.
    first = stop = index
    if stop < count and hull[_X, stop] == x:
        stop += _drop_vertex(hull, stop, d, selections)
    while first > 1:
        height = _interpolate(hull[_X, first - 1], hull[_X, first - 2], hull[_D, first - 2], x, d)
        if not _drop_vertex(hull, first - 1, height, selections):
            break
        first -= 1
    while stop + 1 < count:
        height = _interpolate(hull[_X, stop], x, d, hull[_X, stop + 1], hull[_D, stop + 1])
        if not _drop_vertex(hull, stop, height, selections):
            break
        stop += 1
    growth = first + 1 - stop
    if count + growth > MAX_VERTICES:
        return
    for i in range(count - stop if growth else 0):
        source = uint64(count - 1 - i if growth > 0 else stop + i)
        for row in range(3):
            hull[row, source + uint64(growth)] = hull[row, source]
    hull[_X, first] = x
    hull[_D, first] = d
    hull[_POSITION, first] = position
    hull[_X, MAX_VERTICES] = count + growth


@inline
def _get_min_height(hull: Floats2Out, first_x: float, last_x: float, weight: float) -> float:
    """Return the hull's lowest point over a range of x and its mirror image. It is at one of the ends."""
    height = np.inf
    for x in (min(first_x, weight - last_x), max(last_x, weight - first_x)):
        height = min(height, _get_height(hull, x, _find_vertex(hull, x)))
    return height


@helper
def select_hull_vertices(
    samples: OrderedSamples,
    keys: Keys,
    first: int,
    stop: int,
    plane: Plane,
    hull: Floats2Out,
    selections: Ints32Out,
    workspace: Workspace,
) -> None:
    """Add the thresholds from `first` to `stop` to the hull, and increment `selections` at possible winners."""
    hull[_POSITION, : _count_vertices(hull)] = -1
    xs = workspace.floats
    ds = workspace.floats[TOTALS:]
    positions = workspace.ints
    amounts = samples.weights if plane.second_class >= 0 else samples.amounts[0, samples.amount_offset :]
    chunk_size = min(max(len(keys) >> 4, 32), CHUNK_SIZE)
    x = d = 0.0
    key = keys[0]
    for start in range(1, stop, chunk_size):
        count = uint64(0)
        for position in range(start, min(start + chunk_size, stop)):
            index = get_index(key)
            weight = samples.weights[index]
            x += weight
            if plane.second_class >= 0:
                # A comparison would be compiled to a branch, which is unpredictable.
                d += weight * (1 - plane.mean - min(plane.second_class - samples.slots[index], 1))
            else:
                d += amounts[index] - weight * plane.mean
            xs[count] = x
            ds[count] = d
            positions[count] = position
            count += uint64((get_rank(key) != get_rank(keys[uint64(position)])) & (position >= first))
            key = keys[uint64(position)]
        last = np.int64(count) - 1
        if last < 0:
            continue
        min_height = -np.inf
        if not _count_vertices(hull):
            selections[positions[0]] += 1  # it wins if all thresholds are tied
        else:
            min_height = _get_min_height(hull, xs[0], xs[last], plane.weight)
        for i in range(last + 1):
            if abs(ds[i]) > min_height:
                # A point between two neighbours can be a vertex only on the side toward which the curve bulges.
                bulge = np.nan
                if 0 < i < last:
                    before = (ds[i] - ds[i - 1]) * (xs[i + 1] - xs[i])
                    after = (ds[i + 1] - ds[i]) * (xs[i] - xs[i - 1])
                    bulge = before - after if abs(before - after) > _COLLINEAR * abs(before) else 0.0
                if not bulge <= 0 and ds[i] > min_height:
                    _add_point(hull, xs[i], ds[i], positions[i], selections)
                if not bulge >= 0 and -ds[i] > min_height:
                    _add_point(hull, plane.weight - xs[i], -ds[i], positions[i], selections)
