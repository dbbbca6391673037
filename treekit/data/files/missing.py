"""Apply the `missing_values` option."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from treekit.data.files.options import normalize_text
from treekit.data.files.parsers import parse_number, to_token


def mask_missing_values(cells: pd.Series, markers: Collection[str]) -> pd.Series:
    """Replace each of `markers` with a missing value. Text must match exactly; numbers by value, so -9 is -9.0."""
    if not markers:
        return cells
    numbers = {parse_number(marker, ".") or parse_number(marker, ",") for marker in markers} - {None}
    if cells.dtype.kind in "iuf":
        return cells.mask(cells.isin(numbers))

    def is_marker(value: object) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value in numbers
        return normalize_text(str(to_token(value))) in markers

    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.remove_categories(list(filter(is_marker, cells.cat.categories)))
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError, NotImplementedError:  # The lists and structs of a Parquet file are unhashable.
        return cells
    return cells.mask(np.array([*map(is_marker, distinct), False])[codes])
