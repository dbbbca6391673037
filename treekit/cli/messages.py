"""Results go to standard output, and everything else to standard error. Neither is read as markup."""

import sys
from collections.abc import Sequence


def print_result(text: str) -> None:
    # Flushing inside the command lets typer end quietly on a closed pipe.
    print(text, flush=True)


def print_message(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def format_aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
