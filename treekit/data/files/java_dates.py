"""Parse dates as Weka does, by the patterns of Java's SimpleDateFormat."""

import datetime
import re

from treekit.data.files.options import MIN_YEAR_OPTION
from treekit.data.files.parsers import MONTHS, expand_year
from treekit.data.schema import EPOCH, MICROSECOND
from treekit.errors import DataError

ISO_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"

# Hours east of UTC. If zones share an abbreviation, this is the one that Java chooses.
_ZONE_OFFSETS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MET": 1, "MEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "IST": 2, "PKT": 5, "ICT": 7},
    **{"WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10},
    **{"AEDT": 11, "NZST": 12, "NZDT": 13, "NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4},
    **{"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
    **{"BRT": -3, "ART": -3, "COORDINATED UNIVERSAL TIME": 0, "GREENWICH MEAN TIME": 0, "BRITISH SUMMER TIME": 1},
    **{"CENTRAL EUROPEAN STANDARD TIME": 1, "CENTRAL EUROPEAN SUMMER TIME": 2, "INDIA STANDARD TIME": 5.5},
    **{"EASTERN STANDARD TIME": -5, "EASTERN DAYLIGHT TIME": -4, "CENTRAL STANDARD TIME": -6},
    **{"CENTRAL DAYLIGHT TIME": -5, "MOUNTAIN STANDARD TIME": -7, "MOUNTAIN DAYLIGHT TIME": -6},
    **{"PACIFIC STANDARD TIME": -8, "PACIFIC DAYLIGHT TIME": -7},
}
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-])(\d\d?)(?::?([0-5]\d))?", re.I)
_ZONE = rf"(?:GMT|UTC)?[+-]\d\d?(?::?[0-5]\d)?|(?:{'|'.join(_ZONE_OFFSETS)})(?![a-z])"
_NUMERIC_LETTERS = "yMdDHkKhmsS"
_TEXT_FIELDS = {"M": "[a-z]+", "E": "[a-z]+", "a": "[ap]m", "G": "AD", "z": _ZONE}
_LETTER_ALIASES = {"L": "M", "Z": "z", "X": "z"}
_HOUR_RANGES = {"H": range(24), "k": range(1, 25), "K": range(12), "h": range(1, 13)}
_TOKEN = re.compile(r"([A-Za-z])\1*|''|'(?:[^']|'')*'|.", re.DOTALL)


class DateParser:
    """The parser of one pattern. `guesses` has a message for each kind of guess that it has made."""

    def __init__(self, pattern: str, min_year: int | None) -> None:
        self.pattern = pattern
        self.guesses: dict[str, str] = {}
        self._min_year = min_year
        self._widths: dict[str, int] = {}
        tokens = [match[0] for match in _TOKEN.finditer(pattern)]
        self._regex = re.compile("".join(map(self._translate_token, tokens, [*tokens[1:], ""], strict=True)), re.ASCII)

    def _translate_token(self, token: str, next_token: str) -> str:
        if not (token.isascii() and token.isalpha()):
            literal = token[1:-1].replace("''", "'") if token.startswith("'") else token
            return re.escape(literal or "'")
        letter = _LETTER_ALIASES.get(token[0], token[0])
        if letter in self._widths or not (letter in _NUMERIC_LETTERS or letter in _TEXT_FIELDS):
            raise DataError(f"cannot use {token!r} in the date format {self.pattern!r}. {ISO_PATTERN} would work.")
        self._widths[letter] = len(token)
        if _is_numeric(token):
            # The number of letters limits the digits only where the next field's digits follow directly.
            field = rf"\d{{1,{len(token)}}}+" if _is_numeric(next_token) else r"\d++"
        else:
            field = _TEXT_FIELDS[letter]
        return rf"[ \t]*+(?P<{letter}>(?i:{field}))"

    def parse_microseconds(self, text: str) -> int:
        """Return the microseconds since 1970 in UTC, or raise ValueError or KeyError."""
        match = self._regex.match(text)
        if match is None:
            raise ValueError(text)
        fields = match.groupdict()
        if (suffix := text[match.end() :].strip()) not in ("", "Z"):
            self.guesses.setdefault("suffix", f"{suffix!r} in {text!r} is not in the date format, and was ignored")
        if fields.get("z", "").upper() == "IST":
            self.guesses.setdefault("zone", f"IST in {text!r} was read as Israel's zone. For another, write its offset")
        instant = self._build_date(fields, text) + _build_time(fields) - _parse_offset(fields.get("z", "Z"))
        return (instant - EPOCH) // MICROSECOND

    def _build_date(self, fields: dict[str, str], text: str) -> datetime.datetime:
        digits = fields.get("y", "1970")
        month_text = fields.get("M", "1")
        month = int(month_text) if month_text.isdigit() else MONTHS[month_text.lower()]
        day = int(fields.get("d", 1))
        year = int(digits)
        if len(digits) == 2 and self._widths["y"] <= 2:
            # Java's century starts 80 years before today.
            today = datetime.date.today()
            year = expand_year(year, self._min_year or today.year - 80 + ((month, day) <= (today.month, today.day)))
            if self._min_year is None:
                message = (
                    f"the two-digit year of {text!r} was read as {year}. {MIN_YEAR_OPTION} sets the first such year"
                )
                self.guesses.setdefault("year", message)
        elif len(digits) <= 2:
            self.guesses.setdefault("year", f"the year of {text!r} was read as {year}. For two digits, declare yy")
        if "D" not in fields:
            return datetime.datetime(year, month, day)
        date = datetime.datetime(year, 1, 1) + datetime.timedelta(int(fields["D"]) - 1)
        if date.year != year:
            raise ValueError(text)
        return date


def _is_numeric(token: str) -> bool:
    letter = _LETTER_ALIASES.get(token[:1], token[:1])
    return letter != "" and letter in _NUMERIC_LETTERS and (letter != "M" or len(token) < 3)


def _build_time(fields: dict[str, str]) -> datetime.timedelta:
    letter = next((letter for letter in _HOUR_RANGES if letter in fields), "K")
    hour = int(fields.get(letter, 0))
    minute = int(fields.get("m", 0))
    second = int(fields.get("s", 0))
    if hour not in _HOUR_RANGES[letter] or minute > 59 or second > 59:
        raise ValueError(fields)
    hour = hour % 24 if letter in "Hk" else hour % 12 + 12 * (fields.get("a", "").lower() == "pm")
    # S counts milliseconds. Java rejects more than three digits, which can only mean a fraction.
    digits = fields.get("S", "0")
    microseconds = int(digits) * 1000 if len(digits) <= 3 else int(digits[:6].ljust(6, "0"))
    return datetime.timedelta(hours=hour, minutes=minute, seconds=second, microseconds=microseconds)


def _parse_offset(zone: str) -> datetime.timedelta:
    match = _OFFSET.fullmatch(zone)
    if match is None:
        return datetime.timedelta(hours=_ZONE_OFFSETS[zone.upper()])
    offset = datetime.timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return -offset if match[1] == "-" else offset
