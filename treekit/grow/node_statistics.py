"""Kernels over the samples of each node. Node i has the samples from offsets[i] to offsets[i + 1]."""

from typing import NamedTuple

import numpy as np

from treekit.compiled import (
    Floats,
    Floats2,
    Floats2Out,
    FloatsOut,
    Ints,
    Ints32,
    Ints32Out,
    IntsOut,
    Keys,
    MaskOut,
    accumulate,
    kernel,
    uint32,
    uint64,
)
from treekit.runtime.compiler import unchecked_kernel
from treekit.runtime.random import splitmix64
from treekit.tree.tree import TIE

LANE_COUNT = 4


class Samples(NamedTuple):
    """The samples of a batch, in the order of its nodes."""

    offsets: Ints
    rows: Ints32
    weights: Floats
    has_unit_weights: bool


@kernel
def list_samples(root_weights: Floats2, offsets: IntsOut, rows: Ints32Out, weights: FloatsOut) -> tuple[bool, bool]:
    """List the rows of positive weight in each root. Return whether all weights are 1, and whether sums are integers.

    `rows` and `weights` need capacity for one more sample.
    """
    count = uint64(0)
    offsets[0] = 0
    for root in range(len(root_weights)):
        for row in range(root_weights.shape[1]):
            rows[count] = row
            weights[count] = root_weights[root, row]
            count += uint64(root_weights[root, row] > 0)
        offsets[root + 1] = count
    is_unit = is_integer = True
    total = 0.0
    for i in range(count):
        is_unit &= weights[i] == 1
        is_integer &= weights[i] == np.floor(weights[i])
        total = accumulate(total, weights[i])
    return is_unit, is_integer and total < 2.0**53


@unchecked_kernel
def sum_class_weights(
    first_node: int,
    stop_node: int,
    samples: Samples,
    y: Ints32,
    classes: Ints32Out,
    class_weights: Floats2Out,
    node_weights: FloatsOut,
    is_impure: MaskOut,
    lanes: Floats2Out,
) -> None:
    """Look up each sample's class, and sum `class_weights` (nodes × classes), which start as zeros.

    An addition in memory waits for the one before it, so two classes are summed in registers, and more in `lanes`.
    """
    offsets = samples.offsets
    weights = samples.weights
    for i in range(uint64(offsets[first_node]), uint64(offsets[stop_node])):
        classes[i] = y[uint32(samples.rows[i])]  # in a separate loop, so that cache misses overlap
    for node in range(first_node, stop_node):
        sums = class_weights[node]
        indices = range(uint64(offsets[node]), uint64(offsets[node + 1]))
        sample_count = offsets[node + 1] - offsets[node]
        if len(sums) == 2 and samples.has_unit_weights:
            second_count = 0
            for i in indices:
                second_count += classes[i]
            sums[0] = sample_count - second_count
            sums[1] = second_count
        elif len(sums) == 2:
            first = second = 0.0
            for i in indices:
                first = accumulate(first, weights[i] * (1 - classes[i]))
                second = accumulate(second, weights[i] * classes[i])
            sums[0] = first
            sums[1] = second
        elif sample_count > 16 * len(sums):
            lanes[:] = 0
            for i in indices:
                lanes[i - uint64(offsets[node]) & uint64(LANE_COUNT - 1), uint32(classes[i])] += weights[i]
            for k in range(len(sums)):
                sums[k] = lanes[0, k] + lanes[1, k] + lanes[2, k] + lanes[3, k]
        else:
            for i in indices:
                sums[uint32(classes[i])] += weights[i]
        total = 0.0
        present_count = 0
        for k in range(len(sums)):
            total += sums[k]
            present_count += sums[k] > 0
        node_weights[node] = total
        is_impure[node] = present_count > 1


@unchecked_kernel
def sum_residuals(
    first_node: int,
    stop_node: int,
    samples: Samples,
    y: Floats2,
    unit: float,
    residuals: Floats2Out,
    sums: Floats2Out,
    means: Floats2Out,
    node_weights: FloatsOut,
    is_impure: MaskOut,
) -> None:
    """Write the weighted residual w·r of each target and sample, where r = (y - the node's mean) / unit.

    A node's row of `sums` gets Σw, then Σw·r for each target, then Σw·r² for each target.
    """
    offsets = samples.offsets
    weights = samples.weights
    target_count = y.shape[1]
    scale = 1 / unit
    for target in range(target_count):
        column = y[:, target]
        values = residuals[target]
        for i in range(uint64(offsets[first_node]), uint64(offsets[stop_node])):
            values[i] = column[uint32(samples.rows[i])] * scale
    for node in range(first_node, stop_node):
        indices = range(uint64(offsets[node]), uint64(offsets[node + 1]))
        varies = False
        for target in range(target_count):
            values = residuals[target]
            origin = values[offsets[node]]  # measuring from a value of the node keeps a large offset out of the sums
            weight = total = 0.0
            for i in indices:
                weight = accumulate(weight, weights[i])
                total = accumulate(total, weights[i] * (values[i] - origin))
                varies |= values[i] != origin
            shift = total / weight
            first_moment = second_moment = 0.0
            for i in indices:
                residual = values[i] - origin - shift
                values[i] = weights[i] * residual
                first_moment = accumulate(first_moment, weights[i] * residual)
                second_moment = accumulate(second_moment, weights[i] * residual * residual)
            sums[node, 0] = node_weights[node] = weight
            sums[node, 1 + target] = first_moment
            sums[node, 1 + target_count + target] = second_moment
            means[node, target] = (origin + shift) * unit
        is_impure[node] = varies


@kernel
def sum_statistics(offsets: Ints, values: Floats2, slots: Ints32, sums: Floats2Out) -> None:
    """Add the `values` of each sample to its slot in its node's row of `sums`. Empty `slots` mean a single one."""
    for node in range(len(sums)):
        for row in range(uint64(len(values))):
            if not len(slots):
                total = 0.0
                for i in range(uint64(offsets[node]), uint64(offsets[node + 1])):
                    total += values[row, i]
                sums[node, row] = total
                continue
            for i in range(uint64(offsets[node]), uint64(offsets[node + 1])):
                sums[node, uint64(slots[i] * len(values)) + row] += values[row, i]


@kernel
def compute_tolerances(losses: Floats, pooling: float, has_classes: bool, tolerances: FloatsOut) -> None:
    """Give each node the difference up to which its scores are tied."""
    for node in range(len(losses)):
        scale = abs(losses[node]) if pooling == 1 else abs(losses[node]) ** pooling
        # The scores of a nearly pure node still carry the rounding error of its large class weights.
        tolerances[node] = TIE * (max(scale, min(scale * 1e6, 1e-3)) if has_classes else scale)


@kernel
def draw_uniform(paths: Keys, seed: int, draws: Floats2Out) -> None:
    """Fill draws × nodes with numbers in [0, 1) that depend only on the seed, the draw and the node's path."""
    for i in range(draws.shape[0]):
        stream = splitmix64(splitmix64(uint64(seed)) + uint64(i))
        for node in range(len(paths)):
            draws[i, node] = np.int64(splitmix64(stream ^ paths[node]) >> uint64(11)) * 2.0**-53
