"""The classes that only hooks return."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.arrays import Array

NO_SLOTS = np.empty(0, np.int32)


def _convert_values(values: Any) -> Array:
    values = np.ascontiguousarray(values, np.float64)
    return values[None] if values.ndim == 1 else values


def _convert_slots(slots: Any) -> NDArray[np.int32]:
    return np.ascontiguousarray(slots, np.int32)


@attrs.frozen(eq=False)
class Statistics:
    """What each sample adds to the sums of its node or branch.

    values: float64 (n_values, n_samples). The first row is the sample's weight, which must be positive.
    slots: (n_samples,) integers below `n_slots`, such as class indices. A sample adds only to the sums of its slot,
        so statistic slot · n_values + i is the sum of values[i] over the samples of that slot.
    """

    values: Array = attrs.field(converter=_convert_values)
    slots: NDArray[np.int32] = attrs.field(default=NO_SLOTS, converter=_convert_slots)
    n_slots: int = 1

    def __len__(self) -> int:
        return self.n_slots * len(self.values)

    def weight_of(self, sums: Array) -> Array:
        """Return the weight in `sums`, whose last two axes are statistics × n."""
        return sums[..., 0, :] if self.n_slots == 1 else np.add.reduce(sums[..., :: len(self.values), :], axis=-2)


@attrs.frozen(eq=False)
class BranchLimit:
    """The minimum size of a branch.

    rows: an integer. weight: a number, or an array that broadcasts to (n_features, n_nodes).
    n_branches: how many branches must be that large; None for all that are not empty.
    """

    rows: int = 1
    weight: float | Array = 0.0
    n_branches: int | None = None
