"""Display formatting of names, thresholds and predictions."""

import decimal
import math
from collections.abc import Sequence

_SHORT_DIGITS = 10
_LEADING_DIGITS = 6
_MAX_DIGITS = 17
# The relative rounding error of the floating-point midpoint of two short decimals is less than this.
_RELATIVE_TOLERANCE = 1e-14
# Numbers below this magnitude keep every integer digit, as identifiers and yyyymmdd dates require.
_MAX_FIXED_POINT = 1e19


def format_inline(value: object) -> str:
    """Return `str(value)`, quoted if it is empty, has surrounding whitespace or contains a control character."""
    text = str(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_threshold(threshold: float, neighbours: Sequence[float] = ()) -> tuple[str, float]:
    """Return a short text for `threshold`, and the number that the text represents.

    Rounding could move a threshold past a training value. A threshold that is not a short decimal is therefore
    truncated and marked with "…", after enough digits to distinguish it from `neighbours`.
    """
    if math.isinf(threshold):
        return str(threshold), threshold
    rounded = float(f"{threshold:.{_SHORT_DIGITS}g}")
    tolerance = min(_RELATIVE_TOLERANCE * abs(threshold), 1e-4 if abs(threshold) < _MAX_FIXED_POINT else math.inf)
    if abs(rounded - threshold) <= tolerance and (
        rounded == threshold or all(abs(other - threshold) > 2 * tolerance for other in neighbours)
    ):
        return _format_decimal(_to_decimal(rounded).normalize()), rounded
    exact = _to_decimal(threshold).normalize()
    integer_digit_count = exact.adjusted() + 1 if abs(threshold) < _MAX_FIXED_POINT else 0
    for n_digits in range(max(_LEADING_DIGITS, integer_digit_count + 1), _MAX_DIGITS):
        truncate = decimal.Context(n_digits, decimal.ROUND_DOWN).plus
        truncated = truncate(exact)
        if truncated != exact and all(truncate(_to_decimal(other)) != truncated for other in neighbours):
            digits, exponent_marker, exponent = _format_decimal(truncated).partition("e")
            return f"{digits}…{exponent_marker}{exponent}", threshold
    return _format_decimal(exact), threshold


def format_estimate(value: float, error: float = math.nan) -> str:
    """Format `value` ± `error`, with enough digits to resolve the error. A NaN error is omitted."""
    if not 0 < error < math.inf:
        return _format_rounded(value, _LEADING_DIGITS) + (" ± 0" if error == 0 else "")
    n_digits = _to_decimal(value).adjusted() - _to_decimal(error).adjusted() + 2
    return f"{_format_rounded(value, min(max(n_digits, 4), 15))} ± {_format_rounded(error, 4)}"


def format_percentage(fraction: float) -> str:
    """Format a fraction as a percentage. Only exactly 0 and 1 give "0%" and "100%"."""
    return ">99%" if 0.99 < fraction < 1 else "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def _format_rounded(value: float, n_digits: int) -> str:
    return f"{value:.0f}" if 10**n_digits - 1 <= abs(value) < 1e15 else f"{value + 0.0:.{n_digits}g}"


def _to_decimal(value: float) -> decimal.Decimal:
    # repr of a large float drops integer digits. Adding 0.0 converts -0.0 to 0.0.
    return decimal.Decimal(int(value) if 1e15 < abs(value) < _MAX_FIXED_POINT and value % 1 == 0 else repr(value + 0.0))


def _format_decimal(number: decimal.Decimal) -> str:
    return format(number, "f" if -6 < number.adjusted() < math.log10(_MAX_FIXED_POINT) else "e")
