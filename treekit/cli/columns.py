"""Reporting the inferred kind of each column."""

import re

import pandas as pd

from treekit.data.schema import Column, Schema
from treekit.tree.rules.formatting import format_count, format_inline

_NAMES_PER_KIND = 12
# In a smaller table, any column may have only unique values.
_MIN_IDENTIFIER_ROWS = 10
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|index|no|nr)\.?$|^id[\W_])|[a-z](?:Id|ID)$")


def format_column_kinds(schema: Schema) -> str:
    """Return a line for each kind, with its first columns. Categorical ones are shown with their category count."""
    by_kind: dict[str, list[Column]] = {}
    for column in schema:
        by_kind.setdefault(column.kind, []).append(column)
    lines = []
    for kind, columns in by_kind.items():
        if len(columns) > _NAMES_PER_KIND:
            # Numeric columns misread as text have many categories, so list those first.
            columns.sort(key=lambda column: -len(column.levels))
        names = ", ".join(map(_describe_column, columns[:_NAMES_PER_KIND]))
        suffix = f" and {len(columns) - _NAMES_PER_KIND:,} more" if len(columns) > _NAMES_PER_KIND else ""
        lines.append(f"  {kind}: {names}{suffix}")
    return "\n".join(lines)


def looks_like_identifier(cells: pd.Series) -> bool:
    """Whether nearly all values are unique, and are text, consecutive integers or integers with an id-like name."""
    non_missing = cells.dropna()
    if (
        len(non_missing) < _MIN_IDENTIFIER_ROWS
        or cells.dtype.kind in "Mmb"
        or non_missing.nunique() < 0.95 * len(non_missing)
    ):
        return False
    if cells.dtype.kind not in "iuf":
        return True
    if not (non_missing.round() == non_missing).all():
        return False
    return bool(_ID_NAME.search(str(cells.name)) or (non_missing.diff() == 1).mean() >= 0.8)


def _describe_column(column: Column) -> str:
    return format_inline(column.name) + (
        f" ({format_count(len(column.levels), 'level')})" if column.is_categorical else ""
    )
