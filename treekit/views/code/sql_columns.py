"""SQL that converts a table's column, whatever its type and collation, to the value that conditions compare.

Each expression has the same result in SQLite, DuckDB and PostgreSQL.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal

from treekit.data.files.parsers import NON_TEXT_MISSING_MARKERS, PLACEHOLDERS
from treekit.data.schema import Column
from treekit.data.values import get_family
from treekit.views.code.respellings import build_respelling_tables
from treekit.views.code.sql_literals import build_duration_error, cast_to_double, format_float, quote_text

ComparisonType = Literal["number", "datetime", "text", "raw"]

_MISSING_MARKERS = sorted(NON_TEXT_MISSING_MARKERS | PLACEHOLDERS)
_DIGITS = "0123456789"


def get_comparison_type(column: Column, name: str) -> ComparisonType:
    """Return the type as which conditions compare `column`. Categories of mixed types are compared "raw"."""
    value_types = set(map(get_family, column.levels)) if column.is_categorical else {column.kind}
    if "duration" in value_types:
        raise build_duration_error(f"Column {name!r}")
    if value_types == {"datetime"}:
        return "datetime"
    if value_types <= {"numeric", "boolean"}:
        # Integers that float64 rounds, such as long identifiers, are distinct only as text.
        is_exact = all(abs(category) <= 2**53 for category in column.levels if isinstance(category, int))
        return "number" if is_exact else "text"
    return "text" if value_types == {"text"} else "raw"


def format_text_input(expression: str, comparison_type: ComparisonType) -> str:
    """Return `expression` as text: verbatim for text categories, otherwise trimmed and in lower case."""
    text = f"CAST({expression} AS VARCHAR)"
    if comparison_type != "number":
        # "C" is the binary collation of PostgreSQL and DuckDB. SQLite lacks it, but never resolves the collation of a
        # scalar subquery, and compares the result as binary.
        text = f'(SELECT {text} COLLATE "C")'
    return text if comparison_type == "text" else f"LOWER(TRIM({text}))"


def format_number_input(expression: str, text: str, column: Column, name: str) -> str:
    """Return `expression` as a double. `text` is the result of `format_text_input`."""
    # PostgreSQL cannot cast a Boolean to a double, and a fraction may lose bits as text.
    is_integral = column.is_categorical and all(isinstance(category, int) for category in column.levels)
    exponent_marker = f"RTRIM(LTRIM(LTRIM({text}, '+-'), '{_DIGITS}.'), '{_DIGITS}')"
    return _format_case(
        f"WHEN {text} IN ({_format_list(_MISSING_MARKERS)}) THEN NULL",
        f"WHEN {exponent_marker} IN ('', 'e', 'e+', 'e-') THEN {cast_to_double(text if is_integral else expression)}",
        f"WHEN {text} = 'true' THEN 1 WHEN {text} = 'false' THEN 0",
        f"WHEN LTRIM({text}, '+') IN ('inf', 'infinity') THEN {format_float(math.inf)}",
        f"WHEN {text} IN ('-inf', '-infinity') THEN {format_float(-math.inf)}",
        f"ELSE {_format_error(name, 'a plain number', text)}",
    )


def format_datetime_input(text: str, name: str) -> str:
    """Return ISO 8601 text without a zone, which sorts chronologically. SQLite has no timestamp type."""
    timestamp = f"REPLACE({text}, 't', ' ')"
    for zone in ("z", "+00:00", "+0000", "+00"):
        timestamp = f"REPLACE({timestamp}, '{zone}', '')"
    return _format_case(
        f"WHEN {text} IN ({_format_list(_MISSING_MARKERS)}) THEN NULL",
        f"WHEN {text} LIKE '____-__' THEN {text} || '-01'",
        f"WHEN {text} LIKE '____-__-__%' AND LTRIM(SUBSTR({timestamp}, 11), '{_DIGITS}:. ') = ''",
        f"  THEN {timestamp}",
        f"ELSE CAST({_format_error(name, 'an ISO 8601 time in UTC', text)} AS VARCHAR)",
    )


def format_category_input(text: str, column: Column, split_categories: Collection[Any]) -> str:
    """Return the category that `text` equals, or else the only one that it respells, or else NULL."""
    categories = list(map(str, split_categories))
    all_categories = set(map(str, column.levels))
    # A cast from char(n) strips the padding that a driver returns, and that the fitted categories therefore have.
    unpadded_categories = {
        category.rstrip(" "): category for category in categories if category.rstrip(" ") not in all_categories
    }
    by_trimmed_text, by_folded_text = build_respelling_tables(column, categories)
    return _format_case(
        f"WHEN {text} IN ({_format_list(categories)}) THEN {text}",
        *_iter_lookup(text, unpadded_categories),
        *_iter_lookup(f"TRIM({text})", by_trimmed_text),
        *_iter_lookup(f"RTRIM(LOWER(TRIM({text})), '.')", by_folded_text),
    )


def _iter_lookup(operand: str, results: dict[str, str]) -> Iterator[str]:
    for spelling, category in results.items():
        yield f"WHEN {operand} = {_format_list([spelling])} THEN {_format_list([category])}"


def _format_error(name: str, expected: str, text: str) -> str:
    """Return an integer expression that always raises an error, as SQLite would cast any text to some number.

    The databases share no function for that. SQLite and DuckDB report the message as an invalid JSON path, and
    PostgreSQL as an invalid integer.
    """
    message = f"{_format_list([f'$ Column {name} must hold {expected}, got '])} || {text}"
    return f"CAST(COALESCE(CAST('{{}}' AS JSON) ->> ({message}), {message}) AS INTEGER)"


def _format_case(*clauses: str) -> str:
    return "CASE" + "".join(f"\n        {clause}" for clause in clauses) + "\n      END"


def _format_list(texts: Iterable[str]) -> str:
    return ", ".join(quote_text(text, "'") for text in texts)
