"""Match an unknown text category to a known category with another spelling, such as "male " to "Male".

A respelling differs in letter case, surrounding whitespace, Unicode form, a final period or number format.
"""

import collections
import functools
import unicodedata
from typing import Any


def match_respellings(texts: list[str], categories: tuple[Any, ...]) -> dict[str, str]:
    """Return the category for each of `texts` that respells exactly one of `categories`."""
    index = _index_spellings(categories)
    matches = {}
    for text in texts:
        candidates = next((index[key] for key in _compute_keys(text) if key in index), [])
        if len(candidates) == 1:
            matches[text] = candidates[0]
    return matches


def fold_text(text: str) -> str:
    """Remove differences in letter case, Unicode form and a final period."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


@functools.lru_cache(maxsize=64)
def _index_spellings(categories: tuple[Any, ...]) -> dict[tuple[str, Any], list[str]]:
    index = collections.defaultdict(list)
    for category in categories:
        for key in _compute_keys(category) if isinstance(category, str) else ():
            index[key].append(category)
    return dict(index)


def _compute_keys(text: str) -> tuple[tuple[str, Any], ...]:
    """Return the keys under which two spellings are equal, the stricter first."""
    # Deferred, so that fitting on an array does not import the file readers.
    from treekit.data.files.options import normalize_text
    from treekit.data.files.parsers import parse_number

    trimmed = normalize_text(text)
    value = parse_number(trimmed.replace(",", "."), ".")
    folded = fold_text(trimmed)
    return ("trimmed", trimmed), ("folded", folded if value is None else value)
