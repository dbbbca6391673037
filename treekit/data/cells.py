"""The cells of one column, independent of their container and not yet converted to float64."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.data.schema import Kind
from treekit.data.units import is_quantity, split_quantities
from treekit.data.values import (
    SUB_MICROSECOND_UNITS,
    get_family,
    get_type_family,
    make_cell_type_error,
    nanoseconds_to_microseconds,
)

# Above this magnitude, float64 cannot represent every integer.
EXACT_INTEGER_LIMIT = 2.0**53

_NUMBER_TYPES = {float, int, np.float64, np.int64, type(None)}


@attrs.frozen(eq=False)
class CodedCells:
    """Dictionary-encoded cells: `codes` are indices into `distinct`, and -1 is missing.

    is_declared: the container's dtype defines `distinct` and its order, including unused values.
    is_ordered: the dtype also marks that order as meaningful.
    """

    codes: NDArray[np.integer[Any]]
    distinct: Sequence[Any]
    is_declared: bool = False
    is_ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def is_missing(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def map_codes(self, numbers: Sequence[float]) -> NDArray[np.float64]:
        """Return `numbers[code]` for each cell, and NaN for a missing cell."""
        return np.array([*numbers, np.nan]).take(self.codes)

    def filter_distinct(self, mask: Any) -> Self:
        """Keep the distinct values where `mask` is true. Cells with any other value become missing."""
        if np.all(mask):
            return self
        renumbered = np.append(np.where(mask, np.cumsum(mask) - 1, -1), -1)
        return attrs.evolve(self, codes=renumbered[self.codes], distinct=list(itertools.compress(self.distinct, mask)))

    def drop_unused(self) -> Self:
        """Drop the distinct values that occur in no cell."""
        is_used = np.zeros(len(self.distinct) + 1, dtype=bool)
        is_used[self.codes] = True
        return self.filter_distinct(is_used[:-1])

    def to_coded(self) -> Self:
        return self

    def take(self, rows: NDArray[np.bool_]) -> Self:
        subset = attrs.evolve(self, codes=self.codes[rows])
        return subset if self.is_declared else subset.drop_unused()

    def find_first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


@attrs.frozen(eq=False)
class NumericCells:
    """Numbers, datetimes or durations in a NumPy dtype. NaN, NaT and cells where `mask` is true are missing.

    `unit` is the pint unit of the numbers, if any.
    """

    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None
    unit: Any = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def kind(self) -> Kind:
        dtype_kind = self.values.dtype.kind
        return "datetime" if dtype_kind == "M" else "duration" if dtype_kind == "m" else "numeric"

    @property
    def is_finer_than_microseconds(self) -> bool:
        return self.kind != "numeric" and np.datetime_data(self.values.dtype)[0] in SUB_MICROSECOND_UNITS

    def is_missing(self) -> NDArray[np.bool_]:
        is_nan = np.isnan(self.values)
        return is_nan if self.mask is None else is_nan | self.mask

    def to_floats(self) -> NDArray[np.float64]:
        """Return the cells encoded as float64. The result may be `values` itself."""
        dtype_kind = self.values.dtype.kind
        if self.kind == "numeric":
            encoded = self.values.astype(np.float64, copy=False)
            return encoded if self.mask is None else np.where(self.mask, np.nan, encoded)
        if self.is_finer_than_microseconds:
            ticks = nanoseconds_to_microseconds(self.values.astype(f"{dtype_kind}8[ns]", copy=False).view(np.int64))
        else:
            # Microseconds overflow int64 after 292,000 years, so coarser units are scaled as floats.
            unit = "us" if np.datetime_data(self.values.dtype)[0] == "us" else "ms"
            scale = 1.0 if unit == "us" else 1e3
            ticks = self.values.astype(f"{dtype_kind}8[{unit}]", copy=False).view(np.int64) * scale
        return np.where(self.is_missing(), np.nan, ticks)

    def to_coded(self) -> CodedCells:
        is_present = ~self.is_missing()
        distinct, inverse = np.unique(self.values[is_present], return_inverse=True)
        codes = np.full(len(self), -1)
        codes[is_present] = inverse
        return CodedCells(codes, distinct.tolist() if self.kind == "numeric" else list(distinct))

    def take(self, rows: NDArray[np.bool_]) -> Self:
        return type(self)(self.values[rows], None if self.mask is None else self.mask[rows], self.unit)


Cells = CodedCells | NumericCells


def read_array(values: NDArray[Any], subject: str, mask: NDArray[np.bool_] | None = None) -> Cells:
    """Read a one-dimensional array, which may be masked. `subject` names it in error messages."""
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
        values, mask = np.asarray(values), np.ma.getmaskarray(values)
    if values.dtype.kind in "fiuMm":
        return NumericCells(values, mask)
    if values.dtype.kind == "b":
        codes = values.astype(np.int8)
        return CodedCells(codes if mask is None else np.where(mask, -1, codes), [False, True]).drop_unused()
    return read_objects((values if mask is None else np.where(mask, np.array(None), values)).tolist(), subject)


def read_objects(items: Sequence[Any], subject: str) -> Cells:
    """Read Python values. Only the distinct values are processed in a Python loop."""
    types = set(map(type, items))
    if types <= _NUMBER_TYPES and types != {type(None)} and (numbers := _read_numbers(items, types)) is not None:
        return numbers
    if any(map(is_quantity, types)):
        magnitudes, unit = split_quantities(items, subject)
        return NumericCells(magnitudes, unit=unit)
    for cls in types:
        if get_type_family(cls) == "unusable":
            row = list(map(type, items)).index(cls)
            raise make_cell_type_error(items[row], f"{subject}, row {row},")
    code_by_value = dict(zip(dict.fromkeys(items), itertools.count()))
    cells = read_codes(np.fromiter(map(code_by_value.__getitem__, items), np.intp, len(items)), list(code_by_value))
    if types & {bool, np.bool_} and len(types) > 1:
        # True and 1 are the same dict key, so whichever came first would otherwise decide the column's kind.
        present_types = set(map(type, itertools.compress(items, (cells.codes >= 0).tolist())))
        if "numeric" in map(get_type_family, present_types):
            distinct = [int(value) if get_family(value) == "boolean" else value for value in cells.distinct]
            return CodedCells(cells.codes, distinct)
    return cells


def attach_unit(magnitudes: Cells, unit: Any) -> NumericCells:
    if isinstance(magnitudes, CodedCells):
        magnitudes = NumericCells(magnitudes.map_codes(list(map(float, magnitudes.distinct))))
    return attrs.evolve(magnitudes, unit=unit)


def read_codes(
    codes: NDArray[Any], distinct: Sequence[Any], *, is_declared: bool = False, is_ordered: bool = False
) -> CodedCells:
    """Read dictionary-encoded cells. Missing values in `distinct` are removed, and their cells get the code -1."""
    is_present = [get_family(value) != "missing" for value in distinct]
    return CodedCells(codes, distinct, is_declared, is_ordered).filter_distinct(is_present)


def _read_numbers(items: Sequence[Any], types: set[type]) -> NumericCells | None:
    """Convert `items` with one NumPy call, or return None if that could round an integer."""
    integer_types = {int, np.int64}
    try:
        values = np.array(items, dtype=np.int64 if types <= integer_types else np.float64)
    except OverflowError:
        return None
    may_be_rounded = (
        values.dtype.kind == "f" and types & integer_types and (np.abs(values) >= EXACT_INTEGER_LIMIT).any()
    )
    return None if may_be_rounded else NumericCells(values)
