"""Choose the separator of a text file."""

import itertools
import re
from collections.abc import Iterator

from treekit.data.files.layout import compute_name_key
from treekit.data.files.options import SEPARATOR_OPTION, Options, emit_warning
from treekit.data.files.parsers import is_number, parse_datetime
from treekit.errors import DataError

_SAMPLE_LINES = 30
_NO_SEPARATOR = "\x1f"
_SEPARATORS = [",", ";", "\t", "|"]
_QUOTED_CELL = re.compile(r'"[^"]*"')


def iter_lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def choose_separator(text: str, suffix: str, options: Options) -> str:
    lines = list(itertools.islice(iter_lines(text.lstrip("\n")), _SAMPLE_LINES))
    if not lines:
        return _NO_SEPARATOR
    if suffix in (".tsv", ".tab"):
        if not any("\t" in line for line in lines) and _has_separator(lines[0]):
            emit_warning(f"The {suffix} file has no tabs, and was read as one column. Pass {SEPARATOR_OPTION}.")
        return "\t"
    schema = options.schema
    is_one_column = (
        schema is not None and len(schema) == 1 and compute_name_key(lines[0]) == compute_name_key(schema.names[0])
    )
    # If the header is the model's only numeric column, commas are part of the numbers.
    if is_one_column and schema is not None and schema.is_all_numeric:
        return _NO_SEPARATOR
    from clevercsv import Detector

    is_space_allowed = not is_one_column and _can_separate_by_space(lines, suffix)
    dialect = Detector().detect("".join(lines), delimiters=_SEPARATORS + [" "] * is_space_allowed)
    if dialect is None:
        raise DataError(f"The separator cannot be detected. Pass {SEPARATOR_OPTION}.")
    if dialect.delimiter == " " and suffix == ".csv":
        emit_warning("The .csv file was split at spaces. To read it as one column, pass separator=',' (--separator ,).")
    return dialect.delimiter or _NO_SEPARATOR


def _has_separator(line: str) -> bool:
    return not set(_QUOTED_CELL.sub("", line)).isdisjoint(_SEPARATORS)


def _can_separate_by_space(lines: list[str], suffix: str) -> bool:
    """Whether the space may be the separator. Without this check, the detector would split names and timestamps."""
    header, *rows = [line.strip() for line in lines if line.strip() and not line.startswith("#")] or [""]
    if not rows or _has_separator(header) or not all(" " in _QUOTED_CELL.sub("_", line) for line in rows):
        return False
    if header.startswith('"'):
        return True
    if " " not in header or all(parse_datetime(row, "dmy") or parse_datetime(row, "mdy") for row in rows):
        return False
    return suffix != ".csv" or (any(map(is_number, rows[-1].split())) and not all(map(is_number, rows)))
