"""Classify a Python value by type family, and convert it to a category or a number.

A family is a group of types that are encoded alike: int, float and Decimal are all "numeric".
"""

import datetime
import decimal
import enum
import functools
import math
import numbers
import reprlib
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from treekit.data.respelling import match_respellings
from treekit.data.schema import EPOCH, MICROSECOND, Column
from treekit.errors import DataError

Family = Literal["missing", "boolean", "numeric", "datetime", "duration", "text", "unusable"]

FAMILY_NAMES = {
    "boolean": "booleans",
    "numeric": "numbers",
    "datetime": "dates",
    "duration": "durations",
    "text": "text",
}
SUB_MICROSECOND_UNITS = ("ns", "ps", "fs", "as")


class CellTypeError(DataError, TypeError):
    """A cell holds an unsupported value, such as a list."""


@functools.lru_cache(maxsize=256)
def get_type_family(cls: type) -> Family:
    # Recognize pandas' missing values by class name, to avoid importing pandas.
    if cls is type(None) or cls.__name__ in ("NAType", "NaTType"):
        return "missing"
    if issubclass(cls, bool | np.bool_):
        return "boolean"
    if issubclass(cls, datetime.date | np.datetime64):
        return "datetime"
    if issubclass(cls, datetime.timedelta | datetime.time | np.timedelta64):  # NumPy's durations are also integers.
        return "duration"
    if issubclass(cls, numbers.Real | decimal.Decimal):
        return "numeric"
    if issubclass(cls, str | bytes | enum.Enum):
        return "text"
    has_default_repr = cls.__repr__ is object.__repr__ and cls.__str__ is object.__str__
    if issubclass(cls, Collection | numbers.Complex) or cls.__hash__ is None or has_default_repr:
        return "unusable"
    return "text"  # Any other value, such as an interval or a UUID, is the category `str(value)`.


def get_family(value: Any) -> Family:
    family = get_type_family(value.__class__)
    return "missing" if family in ("numeric", "datetime", "duration") and value != value else family


def make_cell_type_error(value: Any, subject: str) -> CellTypeError:
    """Return the error for a value of the family "unusable". scikit-learn's estimator checks match its text."""
    if isinstance(value, numbers.Complex):
        return CellTypeError(f"Complex data not supported: {subject} holds {value}. Use real numbers.")
    return CellTypeError(
        f"{subject} holds the {type(value).__name__} {reprlib.repr(value)}, but each cell of this argument must be "
        "a string, a number, a boolean, a date or a duration."
    )


def to_category(value: Any) -> Any:
    """Return the built-in value that represents `value` as a category, so that 10.0 and 10 are one category."""
    if type(value) is str:
        return value
    match get_family(value):
        case "boolean":
            return bool(value)
        case "numeric":
            is_integer = isinstance(value, numbers.Integral) or (abs(value) < 1e19 and value == int(value))
            return int(value) if is_integer else float(value)
        case "datetime":
            return EPOCH + to_nanoseconds(value) // 1000 * MICROSECOND
        case "duration":
            return to_nanoseconds(value) // 1000 * MICROSECOND
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, str) else value.name
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def get_category_sort_key(category: Any) -> tuple[str, Any]:
    """Return a sort key that also orders categories of different families."""
    return get_family(category), category


def to_nanoseconds(value: Any) -> int:
    """Return the exact nanoseconds of a datetime since 1970, of a time since midnight, or of a duration."""
    value = getattr(value, "asm8", value)  # converts a pandas scalar to a NumPy scalar in UTC
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit, factor = ("ns", 1) if np.datetime_data(value.dtype)[0] in SUB_MICROSECOND_UNITS else ("us", 1000)
        return int(value.astype(f"{value.dtype.kind}8[{unit}]").astype(np.int64)) * factor
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(EPOCH, value)
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=None) - EPOCH - (value.utcoffset() or datetime.timedelta())
    elif isinstance(value, datetime.date):
        value = value - EPOCH.date()
    return value // MICROSECOND * 1000


def nanoseconds_to_microseconds(ticks: Any) -> Any:
    """Convert nanoseconds to float microseconds, with the same rounding for a Python int and for an array."""
    quotient, remainder = divmod(ticks, 1000)
    return quotient + remainder / 1000


def to_float(value: Any, subject: str) -> float:
    try:
        return float(value)
    except OverflowError:
        raise DataError(f"{subject} holds a number beyond the range of float64. Scale it down.") from None


def get_accepted_families(column: Column) -> set[str]:
    """Return the families that `column` accepts. Booleans and numbers are interchangeable, as True == 1."""
    families: set[str] = {column.kind}
    if column.is_categorical:
        families = set(map(get_type_family, set(map(type, column.levels)))) or set(FAMILY_NAMES)
    return families | {"boolean", "numeric"} if families & {"boolean", "numeric"} else families


def encode_values(column: Column, values: Collection[Any]) -> list[float]:
    """Encode values for a fitted column. A value of another family raises a DataError.

    An unknown category is missing, unless it respells exactly one known category.
    """
    subject = f"Column {column.name!r}"
    families = get_accepted_families(column)
    encoded: list[float] = []
    unknown_texts = {}
    for value in values:
        family = get_family(value)
        if family == "missing":
            encoded.append(math.nan)
        elif family == "unusable":
            raise make_cell_type_error(value, subject)
        elif family not in families:
            fitted_name = FAMILY_NAMES[get_family(column.levels[0]) if column.is_categorical else column.kind]
            raise DataError(
                f"{subject} held {fitted_name} in fit, but now holds {FAMILY_NAMES[family]}, "
                f"such as {reprlib.repr(value)}. Convert it to {fitted_name}, with None or NaN for missing values."
            )
        elif column.is_categorical:
            category = to_category(value)
            if type(category) is str and category not in column.codes:
                unknown_texts[len(encoded)] = category
            encoded.append(column.codes.get(category, math.nan))
        else:
            encoded.append(
                to_float(value, subject)
                if column.kind == "numeric"
                else nanoseconds_to_microseconds(to_nanoseconds(value))
            )
    if unknown_texts:
        matches = match_respellings(list(unknown_texts.values()), column.levels)
        for index, text in unknown_texts.items():
            if text in matches:
                encoded[index] = column.codes[matches[text]]
    return encoded
