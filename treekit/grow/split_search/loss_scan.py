"""The compiled scan for a weight and a sum per target. A MeanCriterion's loss is called through a function pointer."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from numba import carray

from treekit.compiled import Floats, FloatsOut, IntsOut, Keys, inline, uint64
from treekit.grow.features.ordered_samples import OrderedSamples
from treekit.grow.features.sort_keys import get_index, get_rank
from treekit.grow.features.workspace import CHUNK_SIZE, SCAN_BUFFER_SIZE, Workspace
from treekit.grow.split_search.table_scan import BestThreshold, CompiledCriterion
from treekit.runtime.compiler import compile_callback
from treekit.runtime.fingerprint import compute_fingerprint
from treekit.runtime.intrinsics import BLOCK_FUNCTION_SIGNATURE, call_block_function

# A chunk's buffer holds CHUNK_SIZE left weights, as many left totals, gains, and gains summed over the targets.
TOTALS, GAINS, GAIN_SUMS = CHUNK_SIZE, 2 * CHUNK_SIZE, 3 * CHUNK_SIZE
# In a larger node, hardly any feature reaches the upper bound of the gain.
_MAX_BOUNDED_SAMPLES = 10

_addresses: dict[tuple[str, int], int] = {}


def compile_loss(loss: Any, constant_count: int) -> int | None:
    """Return the address of a function that computes a chunk's gains from `loss`, or None if it could be stale."""
    fingerprint = compute_fingerprint(loss)
    if fingerprint is None:
        return None
    if (fingerprint, constant_count) not in _addresses:
        # numba compiles a function object once, so an edited constant needs a new object.
        loss = FunctionType(loss.__code__, loss.__globals__, None, loss.__defaults__, loss.__closure__)
        function = _make_gain_function(loss, constant_count)
        # numba names compiled symbols after the function, so they must differ between losses.
        loss.__qualname__ = f"loss_{fingerprint[:16]}"
        function.__qualname__ = f"compute_gains_{fingerprint[:16]}_{constant_count}"
        inline(loss)
        address = compile_callback(function, BLOCK_FUNCTION_SIGNATURE, uses_runtime=True)  # for carray
        _addresses[fingerprint, constant_count] = address
    return _addresses[fingerprint, constant_count]


def _make_gain_function(loss: Callable[..., Any], constant_count: int) -> Callable[..., None]:
    def compute_gains(count: int, buffer_pointer: Any, weight: float, total: float, constants_pointer: Any) -> None:
        buffer = carray(buffer_pointer, 3 * CHUNK_SIZE)
        constants = carray(constants_pointer, constant_count)
        node_loss = loss(weight, total, constants)
        node_loss = 0.0 if node_loss == np.inf else node_loss
        min_weight = weight * 1e-15  # rounding must not leave the right side without weight
        for i in range(uint64(count)):
            left_weight = buffer[i]
            left_total = buffer[i + uint64(TOTALS)]
            right_loss = loss(max(weight - left_weight, min_weight), total - left_total, constants)
            buffer[i + uint64(GAINS)] = node_loss - (loss(left_weight, left_total, constants) + right_loss)

    return compute_gains


@inline
def gather_thresholds(
    keys: Keys,
    weights: Floats,
    amounts: Floats,
    start: int,
    stop: int,
    left_sums: tuple[float, float],
    buffer: FloatsOut,
    positions: IntsOut,
    has_unit_weights: bool,
) -> tuple[int, tuple[float, float]]:
    """List the left sums and the position of each threshold from `start` to `stop`; return their number and the sums.

    `left_sums` are the weight and the total of keys[:start - 1].
    """
    left_weight, left_total = left_sums
    count = uint64(0)
    key = keys[uint64(start - 1)]
    for position in range(start, stop):
        left_weight += 1.0 if has_unit_weights else weights[get_index(key)]
        left_total += amounts[get_index(key)]
        buffer[count] = left_weight
        buffer[count + uint64(TOTALS)] = left_total
        positions[count] = position
        count += uint64(get_rank(key) != get_rank(keys[uint64(position)]))
        key = keys[uint64(position)]
    return int(np.int64(count)), (left_weight, left_total)


@inline
def compute_max_loss_gain(
    criterion: CompiledCriterion, totals: Floats, weights: Floats, amounts: Floats, workspace: Workspace
) -> float:
    """Return an upper bound for the gain of any split: the best one in the order of the targets (Fisher 1958)."""
    if len(weights) > _MAX_BOUNDED_SAMPLES or len(totals) > 2:
        return np.inf
    buffer = workspace.floats
    means = buffer[GAINS:]
    for i in range(len(weights)):
        means[i] = amounts[i] / weights[i]
    for j in range(len(weights)):
        left_weight = left_total = 0.0
        for i in range(len(weights)):
            is_left = np.float64(means[i] <= means[j])
            left_weight += is_left * weights[i]
            left_total += is_left * amounts[i]
        buffer[j] = left_weight
        buffer[j + TOTALS] = left_total
    call_block_function(criterion.address, len(weights), buffer, totals[0], totals[1], criterion.tables)
    max_gain = 0.0
    for gain in buffer[GAINS : GAINS + len(weights)]:
        max_gain = gain if gain > max_gain else max_gain
    return max_gain


@inline
def scan_sums(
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
    """Find the best position from `first` to `stop`. The gain is NaN if any was.

    Thresholds are gathered in chunks, so that one call computes their gains with vector instructions.
    """
    buffer = workspace.floats
    target_count = len(totals) - 1
    gain_sums = buffer[GAIN_SUMS:]
    left_totals = buffer[SCAN_BUFFER_SIZE + 2 * len(totals) :]
    left_weight = 0.0
    for target in range(target_count):
        amounts = samples.amounts[target, samples.amount_offset :]
        left_weight = left_totals[target] = 0.0
        for key in keys[: first - 1]:
            left_weight += samples.weights[get_index(key)]
            left_totals[target] += amounts[get_index(key)]
    best = BestThreshold(0.0, 0, 0.0)
    for start in range(first, stop, CHUNK_SIZE):
        end = min(start + CHUNK_SIZE, stop)
        start_weight = left_weight
        count = 0
        for target in range(target_count):
            amounts = samples.amounts[target, samples.amount_offset :]
            left_sums = (start_weight, left_totals[target])
            arguments = (keys, samples.weights, amounts, start, end, left_sums, buffer, workspace.ints)
            count, (left_weight, left_totals[target]) = (
                gather_thresholds(*arguments, True)
                if samples.has_unit_weights
                else gather_thresholds(*arguments, False)
            )
            call_block_function(criterion.address, count, buffer, totals[0], totals[1 + target], criterion.tables)
            for i in range(uint64(count if target_count > 1 else 0)):
                gain_sums[i] = buffer[i + uint64(GAINS)] / target_count + (gain_sums[i] if target else 0.0)
        gains = gain_sums if target_count > 1 else buffer[GAINS:]
        for i in range(uint64(count)):
            gain = gains[i]
            if not gain <= min_gain:
                best = BestThreshold(gain, workspace.ints[i], buffer[i])
                if gain != gain:
                    return best
                min_gain = gain + tolerance
    return best
