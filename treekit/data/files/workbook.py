"""Read a sheet of an xlsx workbook."""

import collections
import contextlib
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import pandas as pd

from treekit.data.files.binary import use_library
from treekit.data.files.content import check_size
from treekit.data.files.layout import HEAD_ROW_COUNT, Grid, compute_name_key, find_header
from treekit.data.files.options import Options, emit_warning
from treekit.data.files.parsers import StoredText, Token, to_token
from treekit.data.files.sheet_markup import SheetMarkup, scan_sheet
from treekit.errors import DataError

# A sheet has a lower cell limit: one distant cell is small in the file, but expands to a full table.
_SHEET_CELL_COST = 10
_RECALCULATION_FLAG = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def read_workbook(data: bytes, options: Options) -> Grid:
    rows, markup = _load_sheet(data, options.sheet)
    for row_index, column_index in markup.unsaved_formulas:
        if row_index < len(rows) and column_index < len(rows[row_index]):
            rows[row_index][column_index] = ""
    non_empty_rows = [index for index, row in enumerate(rows) if _count_non_empty(row)]
    if not non_empty_rows:
        cause = " Its formulas have no saved results." if markup.unsaved_formulas else ""
        raise DataError(f"The sheet is empty.{cause}")
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) if _count_non_empty(row) else [] for row in rows[: non_empty_rows[-1] + 1]]
    first_column = min(next(index for index, cell in enumerate(rows[row]) if cell != "") for row in non_empty_rows)

    # A merged title would look like a header, so ranges are filled horizontally only below the header.
    _fill_ranges(rows, [(row_range, columns[:1]) for row_range, columns in markup.merged_ranges], width, 0)
    head = [_strip_row(list(map(str, row[first_column:]))) for row in rows[: non_empty_rows[:HEAD_ROW_COUNT][-1] + 1]]
    header_index = find_header(head, options)
    _fill_ranges(rows, markup.merged_ranges, width, header_index + options.header)

    width = max(len(_strip_row(row[first_column:])) for row in rows[header_index:])
    body = [
        row[first_column : first_column + width] or [""]
        for row in rows[header_index + options.header :]
        if row or width == 1
    ]
    header = head[header_index] + [""] * (width - len(head[header_index]))
    names = {first_column + index: (options.header and name) or f"x{index}" for index, name in enumerate(header)}
    _report_unsaved_formulas([cell for cell in markup.unsaved_formulas if cell[0] >= header_index], names, options)
    return Grid(header if options.header else None, pd.DataFrame(body, columns=range(width), dtype=object))


def _load_sheet(data: bytes, requested: str | int | None) -> tuple[list[list[Token]], SheetMarkup]:
    with use_library("openpyxl", "excel", "an xlsx workbook") as openpyxl, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles and extensions that it skips.
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
        with contextlib.closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
            sheet = _choose_sheet(book.worksheets, requested)
            # Only openpyxl's in-memory mode exposes merged ranges, and it allocates every cell of them.
            with sheet._get_source() as source:
                markup = scan_sheet(source.read(), _RECALCULATION_FLAG.search(settings) is not None)
            return list(_iter_rows(sheet)), markup


def _fill_ranges(rows: list[list[Token]], ranges: list[tuple[range, range]], width: int, find_first_row: int) -> None:
    """Copy each range's top left cell to its cells from `find_first_row` on, as far as the sheet has data."""
    for row_range, columns in ranges:
        if row_range.start >= len(rows) or columns.start >= len(rows[row_range.start]):
            continue
        value = rows[row_range.start][columns.start]
        stop = min(columns.stop, width)
        for index in range(max(row_range.start, find_first_row), min(row_range.stop, len(rows))):
            # An empty row inside a merged range continues the row above; it is not another sample.
            if rows[index]:
                rows[index][columns.start : stop] = [value] * (stop - columns.start)


def _report_unsaved_formulas(cells: list[tuple[int, int]], names: dict[int, str], options: Options) -> None:
    ignored = set(map(compute_name_key, options.ignore))
    for index, count in collections.Counter(column for _, column in cells).items():
        name = names.get(index, f"x{index}")
        is_unused = (
            options.schema
            and options.header
            and compute_name_key(name) not in map(compute_name_key, options.schema.names)
        )
        if compute_name_key(name) not in ignored and not is_unused:
            emit_warning(
                f"Column {name!r} has formulas without saved results, which were read as missing ({count} in all). "
                f"Save the workbook in a spreadsheet program, or pass ignore=[{name!r}] (--ignore {name})."
            )


def _strip_row[Cell](row: list[Cell]) -> list[Cell]:
    while row and row[-1] == "":
        row.pop()
    return row


def _choose_sheet(sheets: list[Any], requested: str | int | None) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    if requested is not None:
        name_matches = [sheet for sheet in sheets if sheet.title.casefold() == str(requested).casefold()]
        number_matches = [sheet for sheet_number, sheet in enumerate(sheets, 1) if str(sheet_number) == str(requested)]
        if not name_matches + number_matches:
            raise DataError(f"sheet= (--sheet) names {requested!r}, but the sheets are {titles}.")
        return (name_matches + number_matches)[0]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    widths = [
        max(map(_count_non_empty, itertools.islice(_iter_rows(sheet), HEAD_ROW_COUNT)), default=0) for sheet in visible
    ]
    # Prefer a sheet with at least two columns, as a sheet of notes has one.
    selected = visible[max(range(len(visible)), key=lambda index: min(widths[index], 2))]
    if sum(map(bool, widths)) > 1:
        emit_warning(f"Read the sheet {selected.title!r} out of {titles}. Choose another with sheet= (--sheet).")
    return selected


def _count_non_empty(row: list[Token]) -> int:
    return len(row) - row.count("")


def _iter_rows(sheet: Any) -> Iterator[list[Token]]:
    sheet.reset_dimensions()  # Some programs state incorrect dimensions.
    width = 1
    for n_rows, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        row = _strip_row([StoredText(cell) if isinstance(cell, str) else to_token(cell) for cell in cells])
        width = max(width, len(row))
        check_size(n_cells=n_rows * width * _SHEET_CELL_COST)
        yield row
