"""Write CSV that is safe to open in a spreadsheet."""

import csv
import re
import reprlib
import warnings
from typing import TYPE_CHECKING, Any, TextIO

from treekit.errors import TreekitWarning

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\s\0]*+([=@+-].*)", re.DOTALL)
# Only signs, or a number that is followed by no operator, call or link, as in "-10.000)" and "-5 to 0".
_SAFE_TEXT = re.compile(r"[=@+/ -]+|[+-](?:inf|infinity)[)\]]?|[+-][\d.,]++(?:e[+-]\d)?[\w .,%)\]]*", re.IGNORECASE)
# A spreadsheet may treat these as separators. In unquoted text, a formula could then start after one.
_SEPARATOR_CHARACTER = re.compile("[;\t\r]")


def write_csv(frame: "pd.DataFrame", file: TextIO) -> None:
    """Write `frame` without its index. Prefix text that would run as a formula with an apostrophe, and warn."""
    text_positions = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind in "OU"]
    values = (
        value
        for cells in (frame.columns, *(frame.iloc[:, position].unique() for position in text_positions))
        for value in cells
    )
    texts = [value for value in values if isinstance(value, str)]
    escaped: dict[Any, str] = {text: f"'{text}" for text in texts if _is_formula(text)}
    if escaped:
        warnings.warn(
            f"Put an apostrophe before {reprlib.repr(list(escaped))}, which a spreadsheet would run as formulas.",
            TreekitWarning,
            stacklevel=2,
        )
        frame = frame.rename(columns=escaped)
        for position in text_positions:
            frame.isetitem(
                position, frame.iloc[:, position].astype(object).map(lambda value: escaped.get(value, value)).array
            )
    quoting: Any = csv.QUOTE_NONNUMERIC if any(map(_SEPARATOR_CHARACTER.search, texts)) else csv.QUOTE_MINIMAL
    frame.to_csv(file, index=False, lineterminator="\n", quoting=quoting)


def _is_formula(text: str) -> bool:
    match = _FORMULA.match(text)
    return match is not None and not _SAFE_TEXT.fullmatch(match[1])
