"""Find what openpyxl's streaming reader omits from a worksheet: merged ranges, and formulas without results."""

import io
import re
from typing import NamedTuple
from xml.etree.ElementTree import iterparse

_MERGE_OR_FORMULA_TAG = re.compile(rb"<(?:\w+:)?(?:mergeCell|f)[\s/>]")


class SheetMarkup(NamedTuple):
    """Indices start at 0. A merged range is (rows, columns), and a cell is (row, column)."""

    merged_ranges: list[tuple[range, range]]
    unsaved_formulas: list[tuple[int, int]]


def scan_sheet(xml: bytes, recalculates_on_load: bool) -> SheetMarkup:
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    markup = SheetMarkup([], [])
    if not _MERGE_OR_FORMULA_TAG.search(xml):
        return markup
    zero_results = []
    formula_count = 0
    row_number = 0
    for _, element in iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            min_column, min_row, max_column, max_row = range_boundaries(element.attrib["ref"])
            if min_column and min_row and max_column and max_row:
                markup.merged_ranges.append((range(min_row - 1, max_row), range(min_column - 1, max_column)))
        elif tag == "row":
            row_number = int(float(element.get("r", row_number + 1)))
            column_number = 0
            for cell in element:
                column_number = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column_number + 1
                if cell.find("{*}f") is None:
                    continue
                formula_count += 1
                result = cell.findtext("{*}v")
                if result == "0":
                    zero_results.append((row_number - 1, column_number - 1))
                elif not result and cell.get("t") not in ("str", "inlineStr"):  # These types may hold "".
                    markup.unsaved_formulas.append((row_number - 1, column_number - 1))
            element.clear()
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet program to recalculate.
    if recalculates_on_load and len(zero_results) == formula_count:
        markup.unsaved_formulas.extend(zero_results)
    return markup
