"""Count the unknown categories of the rows that one call encodes."""

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.data.cells import Cells
from treekit.data.values import to_category

MAX_EXAMPLE_COUNT = 5


@attrs.define
class CategoryCounts:
    """The non-missing values of one categorical column. `examples` is an ordered set of unknown categories."""

    known_count: int = 0
    unknown_count: int = 0
    examples: dict[object, None] = attrs.field(factory=dict)

    def add_cells(self, cells: Cells, encoded: NDArray[np.float64]) -> None:
        """Count `cells`, of which the missing and the unknown ones are NaN in `encoded`."""
        is_nan = np.isnan(encoded)
        self.known_count += len(encoded) - int(np.count_nonzero(is_nan))
        is_unknown = is_nan & ~cells.is_missing()
        if is_unknown.any():
            self.unknown_count += int(np.count_nonzero(is_unknown))
            unknown = cells.take(is_unknown).to_coded().drop_unused()
            self.examples |= dict.fromkeys(map(to_category, unknown.distinct[:MAX_EXAMPLE_COUNT]))
