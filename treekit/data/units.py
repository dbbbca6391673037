"""Split pint quantities into magnitudes and a unit. pint is not imported: each quantity refers to its registry."""

import reprlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treekit.data.schema import Column
from treekit.data.values import get_family
from treekit.errors import DataError


def is_quantity(cls: type) -> bool:
    return "pint" in sys.modules and issubclass(cls, sys.modules["pint"].Quantity)


def get_unit_name(unit: Any) -> str:
    """Return the full name of `unit`, regardless of its registry's default format."""
    return format(unit, "D") or "dimensionless"


def split_quantities(items: Sequence[Any], subject: str) -> tuple[NDArray[np.float64], Any]:
    """Return the magnitudes of scalar quantities in the unit of the first one, and that unit."""
    numbers = np.full(len(items), np.nan)
    rows_by_unit = dict[Any, list[int]]()
    for row, item in enumerate(items):
        if is_quantity(type(item)) and not item.ndim and np.isrealobj(item.magnitude):
            numbers[row] = np.nan if get_family(item.magnitude) == "missing" else item.magnitude
            rows_by_unit.setdefault((type(item), item.units), []).append(row)
        elif is_quantity(type(item)) or get_family(item) != "missing":
            raise DataError(
                f"{subject} holds quantities, but row {row} holds {reprlib.repr(item)}. "
                "Make every cell one real number with a unit, or None."
            )
    first_unit = next(iter(rows_by_unit))[1]
    for (_, unit), rows in rows_by_unit.items():
        numbers[rows] = _convert_unit(numbers[rows], unit, get_unit_name(first_unit), subject)
    return numbers, first_unit


def convert_to_fitted_unit(column: Column, numbers: NDArray[np.float64], unit: Any) -> NDArray[np.float64]:
    subject = f"Column {column.name!r}"
    if column.unit is not None:
        return _convert_unit(numbers, unit, column.unit, subject)
    if np.isnan(numbers).all():
        return numbers
    raise DataError(
        f"{subject} had no unit in fit, but now holds quantities in {get_unit_name(unit)}. "
        "Pass values like those in fit, as with .m_as(unit), or fit on quantities."
    )


def _convert_unit(numbers: NDArray[np.float64], unit: Any, target_unit: str, subject: str) -> NDArray[np.float64]:
    if get_unit_name(unit) == target_unit:
        return numbers
    try:
        converted = unit._REGISTRY.Quantity(numbers, unit).m_as(target_unit)
    except sys.modules["pint"].PintError as error:
        raise DataError(
            f"{subject} is in {target_unit}, and {get_unit_name(unit)} cannot be converted to it: {error}"
        ) from error
    # Remove the rounding error: 111 s must be exactly 1.85 min, as the adjacent float could cross a threshold.
    with np.errstate(all="ignore"):
        magnitude = np.abs(converted) + _compute_offset(unit, target_unit)
        digit_count = 11 - np.floor(np.log10(magnitude))
        scale = 10.0 ** np.abs(digit_count)  # only positive powers of ten are exact
        rounded = np.where(digit_count >= 0, np.round(converted * scale) / scale, np.round(converted / scale) * scale)
        return np.where(np.abs(rounded - converted) <= 1e-14 * magnitude, rounded, converted)


def _compute_offset(unit: Any, target_unit: str) -> float:
    """Return the size, in `target_unit`, of the offsets that a conversion adds. They scale its rounding error.

    pint converts 32 °F to 0 °C by way of 273.15 K. The result is 0 for units without an offset.
    """
    registry = unit._REGISTRY
    root_unit = registry.get_root_units(unit)[1]
    offsets = np.abs([registry.Quantity(0.0, source).m_as(target_unit) for source in (unit, root_unit)])
    return float(offsets[np.isfinite(offsets)].sum())  # zero is -inf in a logarithmic unit
