"""Read Weka's ARFF format."""

import math
import re
import reprlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.data.files.java_dates import ISO_PATTERN, DateParser
from treekit.data.files.options import emit_warning
from treekit.data.limits import check_dense_cells
from treekit.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

# A comment, a quoted text, a brace, a bare word, or a quote that is never closed. Commas count as whitespace.
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|[^\0- ,%{}'"][^\0- ,%{}]*|['"].*""")
_QUOTED = re.compile(r"""(['"])((?:(?!\1)[^\\]|\\.)*+)\1""")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROL_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@attrs.frozen
class _Attribute:
    """A declared column. Cells are encoded as floats: numbers, category codes, or microseconds since 1970."""

    name: str
    type: str
    codes: dict[str, int] = attrs.field(factory=dict)
    date_parser: DateParser | None = None

    def encode(self, token: str) -> float:
        if token == "?":
            return math.nan
        text = _unquote(token)
        try:
            if self.type == "numeric":
                return float(text)
            if self.date_parser is not None:
                return self.date_parser.parse_microseconds(text)
            return self.codes[text] if self.type == "nominal" else self.codes.setdefault(text, len(self.codes))
        except ValueError, KeyError, OverflowError:
            expected = {
                "numeric": "a number",
                "date": f"a date in the form {self.date_parser and self.date_parser.pattern}",
                "nominal": f"one of {reprlib.repr(list(self.codes))}",
            }[self.type]
            raise DataError(f"{self.name!r} takes {expected}, or ? if missing, not {reprlib.repr(text)}.") from None

    def decode(self, values: NDArray[np.float64]) -> Any:
        import pandas as pd

        if self.type == "numeric":
            return values
        if self.type == "date":
            return values.astype("datetime64[us]")
        categorical = pd.Categorical.from_codes(
            np.nan_to_num(values, nan=-1).astype(np.int64), pd.Index(list(self.codes))
        )
        return categorical if self.type == "nominal" else np.asarray(categorical, dtype=object)


def read_arff(text: str, min_year: int | None = None) -> tuple["pd.DataFrame", NDArray[np.float64] | None]:
    """Return the table, and its rows' weights if any row has one.

    Nominal attributes become categoricals with their declared categories. A cell that a sparse row omits is
    0, the first category, the empty string, or the start of 1970.
    """
    import pandas as pd

    lines = [
        (line_number, line) for line_number, line in enumerate(re.split("\r\n?|\n", text), 1) if _has_content(line)
    ]
    attributes = _read_header(lines, min_year)
    rows = lines[len(attributes) + 2 :]
    # Rows may be sparse, and the dense table is allocated before they are parsed.
    check_dense_cells("The table", len(rows) * len(attributes))
    cells = np.zeros((len(rows), len(attributes)))
    weights = np.full(len(rows), math.nan)
    for row, (line_number, line) in enumerate(rows):
        try:
            tokens, weights[row] = _split_weight(_tokenize(line))
            for position, token in _iter_cells(tokens, len(attributes)):
                cells[row, position] = attributes[position].encode(token)
        except DataError as error:
            raise DataError(f"Line {line_number}: {error}") from None
    for attribute in attributes:
        for guess in attribute.date_parser.guesses.values() if attribute.date_parser else ():
            emit_warning(f"In column {attribute.name!r}, {guess}.")
    frame = pd.DataFrame(
        {attribute.name: attribute.decode(column) for attribute, column in zip(attributes, cells.T, strict=True)}
    )
    return frame, None if np.isnan(weights).all() else np.nan_to_num(weights, nan=1.0)


def _read_header(lines: list[tuple[int, str]], min_year: int | None) -> list[_Attribute]:
    attributes: dict[str, _Attribute] = {}
    for position, (line_number, line) in enumerate(lines):
        keyword, *arguments = _tokenize(line)
        expected = ("@relation",) if position == 0 else ("@attribute", "@data") if attributes else ("@attribute",)
        try:
            if keyword.lower() not in expected:
                raise DataError(f"expected {' or '.join(expected)}, not {reprlib.repr(keyword)}.")
            if keyword.lower() == "@data":
                if arguments:
                    raise DataError("the rows must start on the line after @data.")
                return list(attributes.values())
            if position > 0:
                attribute = _read_attribute(arguments, min_year)
                if attributes.setdefault(attribute.name, attribute) is not attribute:
                    raise DataError(f"{attribute.name!r} is declared twice. Give each attribute a unique name.")
        except DataError as error:
            raise DataError(f"Line {line_number}: {error}") from None
    raise DataError("There is no @data line. An ARFF file has @relation, @attribute lines, @data and then the rows.")


def _read_attribute(tokens: list[str], min_year: int | None) -> _Attribute:
    if len(tokens) < 2:
        raise DataError("@attribute takes a name and a type.")
    name = _unquote(tokens[0])
    type_name = tokens[1].lower()
    arguments = tokens[2:]
    match type_name:
        case "numeric" | "real" | "integer":  # Older files add a range, which Weka ignores too.
            return _Attribute(name, "numeric")
        case "string":
            return _Attribute(name, "string", {"": 0})
        case "date":
            return _Attribute(
                name, "date", date_parser=DateParser(" ".join(map(_unquote, arguments)) or ISO_PATTERN, min_year)
            )
        case "{":
            if arguments[-1:] != ["}"]:
                raise DataError(f"the categories of {name!r} must end with }} on the same line.")
            codes = {_unquote(token): code for code, token in enumerate(arguments[:-1])}
            if len(codes) < len(arguments) - 1:
                raise DataError(f"{name!r} declares a category twice. Quote categories that hold spaces.")
            return _Attribute(name, "nominal", codes)
        case "relational":
            raise DataError(f"{name!r} is a relational attribute, with a table in each cell. Flatten or remove it.")
    raise DataError(
        f"{name!r} has the unknown type {reprlib.repr(tokens[1])}. The types are numeric, string, date and "
        "{categories}. Quote a name that holds spaces."
    )


def _split_weight(tokens: list[str]) -> tuple[list[str], float]:
    """Return a row without its weight, and the weight or NaN."""
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return tokens, math.nan
    weight = _Attribute("weight", "numeric").encode(tokens[-2])
    if not 0 <= weight < math.inf:
        raise DataError(f"a row's weight must be a finite number, zero or more, not {tokens[-2]}.")
    return tokens[:-3], weight


def _iter_cells(tokens: list[str], n_attributes: int) -> Iterable[tuple[int, str]]:
    """Pair the values of a dense or sparse row with their attributes' positions."""
    if tokens[0] != "{":
        if len(tokens) != n_attributes:
            raise DataError(
                f"expected {n_attributes} values, not {len(tokens)}. Write ? for a missing one, and quote text that "
                "holds spaces, commas or %."
            )
        return enumerate(tokens)
    indices = tokens[1:-1:2]
    values = tokens[2:-1:2]
    positions = {int(index) for index in indices if index.isdecimal() and len(index) < 19}
    if (
        tokens[-1] != "}"
        or not len(indices) == len(values) == len(positions)
        or max(positions, default=0) >= n_attributes
    ):
        raise DataError(f"a sparse row is {{index value, ...}}, with distinct indices from 0 to {n_attributes - 1}.")
    return zip(map(int, indices), values, strict=True)


def _has_content(line: str) -> bool:
    first = _TOKEN.search(line)
    return first is not None and first[0][0] != "%"


def _tokenize(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens[-1][0] == "%" else tokens


def _unquote(token: str) -> str:
    if token[0] not in "'\"{}":
        return token
    if not (quoted := _QUOTED.fullmatch(token)):
        raise DataError(f"{reprlib.repr(token)} is a stray brace or an unclosed quote. Quote the whole value.")
    return _ESCAPE.sub(
        lambda match: (
            chr(int(match[1], 8)) if match[1][0] in "01234567" else _CONTROL_CHARACTERS.get(match[1], match[1])
        ),
        quoted[2],
    )
