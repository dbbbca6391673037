"""Parse one cell as a number, a boolean, a datetime or a duration. A parser returns None for any other text."""

import collections
import datetime
import re
from typing import Any

# The unparsed content of a cell. A workbook's non-integer numbers stay floats, as they need no decimal mark.
Token = str | float


class StoredText(str):
    """A workbook cell whose stored type is text."""

    __slots__ = ()


def to_token(value: Any) -> Token:
    """Format a stored value as in a CSV file, so that the same parsers apply to every file format."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


DEFAULT_MIN_YEAR = 1969
ALWAYS_MISSING = frozenset({"", "?"})
# These are missing in a column of numbers, booleans or times. In a text column they are categories.
NON_TEXT_MISSING_MARKERS = ALWAYS_MISSING | {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
# These are treated the same way, but with a warning, because a dash may also mean zero.
PLACEHOLDERS = frozenset({"-", "--", "---", ".", "..", "–", "—", "−"})
ZERO_PADDED_INTEGER = re.compile(r"0\d+", re.ASCII)
SPREADSHEET_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|#{2,})")


def _compile_number_pattern(point: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{group} '’\u202f\u2009])(?:\d\d(?:,\d\d)*,)?\d{{3}}(?:(?P=mark)\d{{3}})*"  # noqa: RUF001
    return re.compile(rf"[+-]?(?:(?:\d+|{grouped})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_NUMBERS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.I | re.ASCII)
_CURRENCY = r"(?:[$€£¥₹]|(?<![A-Z])(?:USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD)(?![A-Z]))"
CURRENCY = re.compile(_CURRENCY)
_FORMATTED_NUMBER = re.compile(
    rf"(\()?([+-]?)(?:{_CURRENCY}(?:\s|(?<![A-Z])))?([+-]?[\d.,](?:[\d.,'\s]*\d)?)(-?)\s?(?:(%)|{_CURRENCY})?(?(1)\))"
)


def parse_number(token: Token, decimal: str) -> int | float | None:
    if not isinstance(token, str):
        return token
    if match := _NUMBERS[decimal].fullmatch(token):
        digits = (token.replace(match["mark"], "") if match["mark"] else token).replace(",", ".")
        return int(digits) if len(digits) < 300 and digits.lstrip("+-").isdigit() else float(digits)
    if _INFINITY.fullmatch(token):
        return float(token)
    if not token.isascii() and (ascii_text := token.translate(_ASCII_TRANSLATION)) != token:
        return parse_number(ascii_text, decimal)
    return _parse_formatted_number(token, decimal)


def is_number(token: Token) -> bool:
    """Whether `token` is a number with either decimal mark."""
    return any(parse_number(token, mark) is not None for mark in ".,")


_ASCII_TRANSLATION = str.maketrans("−–" + "".join(map(chr, range(0xFF0B, 0xFF1A))), "--+,-./0123456789")


def _parse_formatted_number(token: str, decimal: str) -> int | float | None:
    """Parse a spreadsheet's formats for currencies, percentages and negative numbers."""
    match = _FORMATTED_NUMBER.fullmatch(token)
    if match is None:
        return None
    bracket, sign, digits, minus, percent = match.groups()
    if not _NUMBERS[decimal].fullmatch(unformatted := ("-" if bracket else "") + minus + sign + digits):
        return None
    return parse_number(unformatted + "e-2" if percent else unformatted, decimal)


def parse_boolean(token: Token) -> bool | None:
    return {"true": True, "false": False}.get(str(token).lower())


_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?", re.ASCII)
_TIME = (
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s?(?P<meridiem>[ap]m)?\s?(?:Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(date + _TIME, re.I)
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        # The look-ahead excludes version numbers such as 1.2.10.
        rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)(?P=mark) ?{_YEAR}",
        rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/\s]?(?P<month>[a-z]{{3,9}})[.,]?[-/\s]?{_YEAR}",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[-/\s](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/\s]{_YEAR}",
    )
]
_FULL_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})"
_YEAR_MONTHS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_FULL_YEAR}(?:[-/M](?=\d\d)|[-/])(?P<month>\d\d?)",
        rf"(?!\d-)(?P<month>\d\d?)[-/]{_FULL_YEAR}",
        rf"{_MONTH_NAME}[.,]?[-/\s]?{_FULL_YEAR}",
        rf"{_FULL_YEAR}[-/\s]?{_MONTH_NAME}",
        rf"{_MONTH_NAME}-(?P<year>\d\d)",
    )
]


def _match_date(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in (*_DATES, *_YEAR_MONTHS))), None)


def has_two_digit_year(token: Token) -> bool:
    match = None if _ISO.fullmatch(str(token)) else _match_date(str(token))
    return match is not None and len(match["year"]) == 2


def expand_year(two_digit_year: int, min_year: int) -> int:
    """Return the first year from `min_year` on that ends in these two digits."""
    return min_year + (two_digit_year - min_year) % 100


def is_year_range(token: Token) -> bool:
    """Whether `token` may be a season or a fiscal year, such as 2011-12."""
    match = re.fullmatch(r"(\d{4})[-/](\d\d)", str(token))
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def parse_datetime(token: Token, order: str, min_year: int = DEFAULT_MIN_YEAR) -> datetime.datetime | None:
    """Return a naive datetime in UTC. Text without a time zone is read as UTC. `order` is "dmy" or "mdy"."""
    text = str(token)
    try:
        if _ISO.fullmatch(text):
            parsed = datetime.datetime.fromisoformat(text)
            return parsed if parsed.tzinfo is None else parsed.astimezone(datetime.UTC).replace(tzinfo=None)
        match = _match_date(text)
        return match and _build_datetime(collections.defaultdict(str, match.groupdict("")), order, min_year)
    except ValueError, OverflowError:
        return None


def _build_datetime(fields: dict[str, str], order: str, min_year: int) -> datetime.datetime:
    if "first" in fields:
        fields["day"], fields["month"] = (fields["first"], fields["next"])[:: 1 if order == "dmy" else -1]
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year = expand_year(year, min_year)
    month = MONTHS.get(fields["month"].lower()) or int(fields["month"])
    hour, minute, second = (int(fields[name] or 0) for name in ("hour", "minute", "second"))
    if fields["meridiem"]:
        hour = hour % 12 + 12 * (fields["meridiem"].lower() == "pm")
    day = int(fields["day"] or 1)
    parsed = datetime.datetime(year, month, day, hour, minute, second, _parse_microseconds(fields["fraction"]))
    if offset := fields["offset"].replace(":", ""):
        parsed -= datetime.timedelta(hours=int(offset[:3]), minutes=int(offset[0] + (offset[3:] or "0")))
    return parsed


def _parse_microseconds(fraction: str) -> int:
    return int(fraction[:6].ljust(6, "0"))


_DURATION = re.compile(
    r"(?:(-?\d{1,6}) days?,? \+?)?(\d{1,6}):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?(?:\s?([ap]m))?", re.I
)


def parse_duration(token: Token) -> datetime.timedelta | None:
    """Parse a duration, or a time of day as the duration since midnight."""
    match = _DURATION.fullmatch(str(token))
    if match is None:
        return None
    days, hours, minutes, seconds = (int(field or 0) for field in match.groups()[:4])
    if meridiem := match[6]:
        hours = hours % 12 + 12 * (meridiem.lower() == "pm")
    return datetime.timedelta(days, seconds, _parse_microseconds(match[5] or ""), minutes=minutes, hours=hours)
