"""Lookup tables with which exported code matches a respelled category, as `predict` does."""

import contextlib
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from treekit.data.respelling import match_respellings
from treekit.data.schema import Column


def build_respelling_tables(column: Column, categories: Iterable[Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Return two tables from spellings to those of `categories` that they identify among all of `column`.

    The first is keyed by trimmed text. The second is keyed by trimmed text in lower case without a final period, and
    makes an entry in the first unnecessary.
    """
    spellings = {category: list(_iter_folded_spellings(category)) for category in categories if type(category) is str}
    probes = [category.strip() for category in spellings]
    probes += [probe for folded in spellings.values() for spelling in folded for probe in (spelling, spelling.upper())]
    matches = match_respellings(probes, column.levels)
    by_trimmed_text = {}
    by_folded_text: dict[str, str] = {}
    for category, folded in spellings.items():
        unambiguous = [item for item in folded if matches.get(item) == matches.get(item.upper()) == category]
        by_folded_text |= dict.fromkeys(unambiguous, category)
        if len(unambiguous) < len(folded) and matches.get(category.strip()) == category:
            by_trimmed_text[category.strip()] = category
    return by_trimmed_text, by_folded_text


def _iter_folded_spellings(category: str) -> Iterator[str]:
    text = category.strip().removesuffix(".")
    yield unicodedata.normalize("NFKC", text).casefold()
    # SQL's LOWER converts only ASCII letters in SQLite and under the "C" collation of PostgreSQL.
    yield text.lower()
    yield text.encode(errors="backslashreplace").lower().decode()
    with contextlib.suppress(ValueError):
        value = repr(float(text.replace(",", ".")))
        yield value
        yield value.removesuffix(".0")
