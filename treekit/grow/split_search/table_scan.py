"""The compiled scan for integer class weights, whose loss is looked up in the tables of a CountCriterion."""

from typing import NamedTuple

import numpy as np

from treekit.compiled import Floats, Floats2, Ints32, IntsOut, Keys, inline, uint32, uint64
from treekit.grow.features.ordered_samples import OrderedSamples
from treekit.grow.features.sort_keys import get_index, get_rank
from treekit.grow.features.workspace import Workspace
from treekit.hooks.lookup_tables import TERM, look_up_loss, look_up_total_loss

_MIN_SKIP = 32


class CompiledCriterion(NamedTuple):
    """A criterion as a kernel sees it: lookup tables, or the address of a function with its constants in tables[0]."""

    tables: Floats2
    address: int
    may_skip: bool  # whether the loss is concave, and not negative if it is tabulated


class BestThreshold(NamedTuple):
    """The result of a scan. The position is 0 if no threshold exceeded the minimum gain."""

    gain: float
    position: int
    left_weight: float


class _Best(NamedTuple):
    loss_threshold: float  # a later candidate needs a loss below this
    loss: float
    position: int
    left_weight: int


@inline
def _get_weight(weights: Floats, key: int, has_unit_weights: bool) -> int:
    return 1 if has_unit_weights else int(weights[get_index(key)])


@inline
def _find_last_equal(keys: Keys, position: int, last: int) -> int:
    """Return the last position up to `last` with the same rank as keys[position]."""
    size = last + 1 - position
    while size > 1:
        half = size >> 1
        position += half * (get_rank(keys[uint64(position + half)]) == get_rank(keys[uint64(position)]))
        size -= half
    return position


@inline
def _sum_class_weights(samples: OrderedSamples, keys: Keys, class_weights: IntsOut) -> int:
    """Set `class_weights` to those of the items `keys`, and return their total."""
    total = 0
    if len(class_weights) == 2:
        second = 0
        for i in range(len(keys)):
            weight = _get_weight(samples.weights, keys[i], samples.has_unit_weights)
            total += weight
            second += samples.slots[get_index(keys[i])] * weight
        class_weights[0] = total - second
        class_weights[1] = second
        return total
    for k in range(len(class_weights)):
        class_weights[k] = 0
    for i in range(len(keys)):
        weight = _get_weight(samples.weights, keys[i], samples.has_unit_weights)
        class_weights[uint32(samples.slots[get_index(keys[i])])] += weight
        total += weight
    return total


@inline
def _scan_two_classes(
    keys: Keys,
    classes: Ints32,
    weights: Floats,
    start: int,
    stop: int,
    left: IntsOut,
    right: IntsOut,
    tables: Floats2,
    tolerance: float,
    best: _Best,
    has_unit_weights: bool,
) -> _Best:
    """Move keys[start:stop] from `right` to `left`. With both counts in registers, no step waits for the one before."""
    term = tables[TERM]
    left_weight = left[0] + left[1]
    left_second = left[1]
    total_weight = left_weight + right[0] + right[1]
    total_second = left_second + right[1]
    for i in range(start, stop):
        key = keys[uint64(i)]
        weight = _get_weight(weights, key, has_unit_weights)
        left_weight += weight
        left_second += classes[get_index(key)] * weight
        right_weight = total_weight - left_weight
        right_second = total_second - left_second
        left_terms = term[uint64(left_weight - left_second)] + term[uint64(left_second)]
        right_terms = term[uint64(right_weight - right_second)] + term[uint64(right_second)]
        loss = look_up_loss(tables, left_weight, left_terms) + look_up_loss(tables, right_weight, right_terms)
        if (loss if get_rank(key) != get_rank(keys[uint64(i + 1)]) else np.inf) < best.loss_threshold:
            best = _Best(loss - tolerance, loss, i + 1, left_weight)
    left[0] = left_weight - left_second
    left[1] = left_second
    right[1] = total_second - left_second
    right[0] = total_weight - left_weight - right[1]
    return best


@inline
def compute_max_table_gain(
    criterion: CompiledCriterion, totals: Floats, weights: Floats, amounts: Floats, workspace: Workspace
) -> float:
    """Return an upper bound for the gain of any split of a node: its whole loss."""
    return look_up_total_loss(criterion.tables, totals)


@inline
def scan_class_weights(
    criterion: CompiledCriterion,
    samples: OrderedSamples,
    keys: Keys,
    totals: Floats,
    first: int,
    stop: int,
    min_gain: float,
    tolerance: float,
    workspace: Workspace,
) -> BestThreshold:
    """Find the best position from `first` to `stop`. Each step changes one term per side, for any number of classes.

    The scan skips runs of equal values. With `criterion.may_skip` it also skips from a to b if loss(keys[:a]) +
    loss(keys[b:]) reaches the loss threshold: for a concave, non-negative loss, that sum is a lower bound in the range.
    """
    tables = criterion.tables
    term = tables[TERM]
    class_count = len(totals)
    left = workspace.ints[:class_count]
    right = workspace.ints[class_count : 2 * class_count]
    skipped = workspace.ints[2 * class_count : 3 * class_count]
    left_weight = right_weight = 0
    left_terms = right_terms = 0.0
    for k in range(class_count):
        left[k] = 0
        right[k] = int(totals[k])
        right_weight += right[k]
        right_terms += term[uint64(right[k])]
    node_loss = look_up_loss(tables, right_weight, right_terms)
    best = _Best(node_loss - min_gain, 0.0, 0, 0)
    min_skip = max(_MIN_SKIP, class_count)
    last = stop - 1
    start = 0
    while start < last:
        # Either skip to `target`, or scan up to `end`.
        end = min(start + min_skip, last)
        target = first - 1 if start < first - 1 else start
        has_no_threshold = True
        left_loss = look_up_loss(tables, left_weight, left_terms)
        if target == start and end < last:
            if get_rank(keys[end]) == get_rank(keys[start]):
                target = _find_last_equal(keys, end, last)
            if criterion.may_skip:
                # About as many items as the right side can lose before a split could reach the loss threshold.
                right_loss = look_up_loss(tables, right_weight, right_terms)
                distance = (left_loss + right_loss - best.loss_threshold) / right_loss * (len(keys) - start) * 0.7
                if start + distance > max(target, end):
                    target = int(min(start + distance, last))
                    has_no_threshold = False
            if target == start:
                end = min(start + 3 * min_skip, last)  # where no skip is likely, check less often
        if target > start:
            # The total of the right side is known, so only the shorter of its two parts is summed.
            sums_rest = 2 * target > start + len(keys)
            weight = _sum_class_weights(samples, keys[target:] if sums_rest else keys[start:target], skipped)
            if sums_rest:
                weight = right_weight - weight
                for k in range(class_count):
                    skipped[k] = right[k] - skipped[k]
            new_left_terms = new_right_terms = 0.0
            for k in range(class_count):
                new_left_terms += term[uint64(left[k] + skipped[k])]
                new_right_terms += term[uint64(right[k] - skipped[k])]
            end = target
            if (
                has_no_threshold
                or left_loss + look_up_loss(tables, right_weight - weight, new_right_terms) >= best.loss_threshold
            ):
                for k in range(class_count):
                    left[k] += skipped[k]
                    right[k] -= skipped[k]
                left_weight += weight
                right_weight -= weight
                left_terms = new_left_terms
                right_terms = new_right_terms
                start = target
                end = min(target + has_no_threshold, last)
        if class_count == 2:
            arguments = (keys, samples.slots, samples.weights, start, end, left, right, tables, tolerance, best)
            best = (
                _scan_two_classes(*arguments, True)
                if samples.has_unit_weights
                else _scan_two_classes(*arguments, False)
            )
            left_weight = left[0] + left[1]
            right_weight = right[0] + right[1]
            left_terms = term[uint64(left[0])] + term[uint64(left[1])]
            right_terms = term[uint64(right[0])] + term[uint64(right[1])]
            start = end
        for i in range(start, end):
            key = keys[uint64(i)]
            k = uint32(samples.slots[get_index(key)])
            weight = _get_weight(samples.weights, key, samples.has_unit_weights)
            left_count = left[k]
            right_count = right[k]
            left[k] = left_count + weight
            right[k] = right_count - weight
            left_terms += term[uint64(left_count + weight)] - term[uint64(left_count)]
            right_terms += term[uint64(right_count - weight)] - term[uint64(right_count)]
            left_weight += weight
            right_weight -= weight
            loss = look_up_loss(tables, left_weight, left_terms) + look_up_loss(tables, right_weight, right_terms)
            if (loss if get_rank(key) != get_rank(keys[uint64(i + 1)]) else np.inf) < best.loss_threshold:
                best = _Best(loss - tolerance, loss, i + 1, left_weight)
        start = end
    return BestThreshold(node_loss - best.loss, best.position, float(best.left_weight))
