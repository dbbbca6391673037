"""Find the cells of a column whose parsed value is a guess. A `find_` function returns examples, or None."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from treekit.data.files.options import (
    MIN_YEAR_OPTION,
    Options,
    format_categorical_or_ignore_hint,
    format_kind_option,
    format_missing_value_hint,
)
from treekit.data.files.parsers import DEFAULT_MIN_YEAR, Token, has_two_digit_year, is_number

# An example cell, and the clause that explains how it was read.
Guess = tuple[Token, str]

# A column that mixes text with up to this many distinct integers is categorical. For other values, use half.
MAX_CATEGORY_COUNT = 10

CENSORED_NUMBER = re.compile(r"(?:[<>]=?|[≤≥])\s?[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?\s?%?")
_UNIT_SUFFIX = re.compile(r"[+-]?\d[\d.,]*\s?([^\W\d_]{1,6}|°[CF]?)")
# Without a fraction, a prefix is more likely part of a code, as in "A 12".
_UNIT_PREFIX = re.compile(r"([^\W\d_]{1,3}(?:\$\s?|\.?\s))[+-]?\d[\d.,]*[.,]\d\d")
_FRACTION = re.compile(r"\d+\.\d+")
_ZERO_PADDED_NUMBER = re.compile(r"0\d")
_TWO_FIELD_DURATION = re.compile(r"(\d+):\d\d")


def get_unit(token: Token) -> str | None:
    match = _UNIT_SUFFIX.fullmatch(str(token)) or _UNIT_PREFIX.fullmatch(str(token))
    return match[1] if match else None


def find_zero_padded_number(tokens: Collection[Token]) -> Token | None:
    return next((token for token in tokens if _ZERO_PADDED_NUMBER.match(str(token))), None)


def find_equal_fractions(tokens: Collection[Token]) -> tuple[str, str] | None:
    """Find two fractions that differ only in trailing zeros, as the codes 250.1 and 250.10 do."""
    seen: dict[str, str] = {}
    for token in tokens:
        if isinstance(token, str) and _FRACTION.fullmatch(token):
            other = seen.setdefault(token.rstrip("0"), token)
            if other != token:
                return token, other
    return None


def explain_values(name: str, family: str, values: Mapping[Token, Any], options: Options) -> Guess | None:
    """Explain the guess, if any, in reading the cells as the `values` of `family`."""
    if family == "numeric" and (percentage := next((token for token in values if "%" in str(token)), None)):
        token = next((token for token, value in values.items() if value and "%" not in str(token)), None)
        if token is not None:
            return token, (
                f"and also {percentage!r}. They were read as {values[token]} and {values[percentage]}. Write every "
                f"number with a percent sign or none, {format_categorical_or_ignore_hint(name)}"
            )
    is_century_guessed = family == "datetime" and options.min_year is None
    if is_century_guessed and (token := next(filter(has_two_digit_year, values), None)):
        return token, (
            f"whose two-digit year was read as {values[token].year}. Such years start at "
            f"{DEFAULT_MIN_YEAR}, unless {MIN_YEAR_OPTION} sets another"
        )
    if family == "duration" and (token := _find_minutes_and_seconds(values)):
        return token, f"which was read as hours and minutes. For minutes and seconds, write 0:{token}"
    return None


def explain_possible_codes(name: str, tokens: Collection[Token], stored_texts: Sequence[Token]) -> Guess | None:
    """Explain why a column that is read as numbers may hold codes."""
    hint = f"If these are codes, pass {format_kind_option(name, 'categorical')}"
    if stored_texts:
        return stored_texts[0], f"stored as text among numbers, and read as a number. {hint}"
    if token := find_zero_padded_number(tokens):
        return token, f"which was read as a number without its leading zeros. {hint}"
    if pair := find_equal_fractions(tokens):
        return pair[0], f"and also {pair[1]!r}. They were read as the same number. {hint}"
    return None


def explain_mixed_numbers(name: str, tokens: Collection[Token], numbers: Mapping[Token, Any]) -> Guess | None:
    """Explain why a column is read as categories, if many of its tokens are numbers."""
    non_numbers = [str(token) for token in tokens if token not in numbers]
    if not non_numbers:
        return None
    token = non_numbers[0]
    # Integers mixed with text are often categories, as in 4, 6, 8 and rotary. Fractions seldom are.
    min_count = 6 if all(isinstance(value, int) for value in numbers.values()) else 3
    if numbers and (censored := next(filter(CENSORED_NUMBER.fullmatch, non_numbers), None)):
        token = censored
        cause = "a censored number"
    elif numbers and all(map(is_number, non_numbers)):
        cause = "a number with another decimal mark"
    elif len(numbers) >= max(min_count, len(non_numbers)):
        cause = "text among numbers"
    elif (
        len(non_numbers) > MAX_CATEGORY_COUNT
        and all(map(get_unit, non_numbers))
        and len(set(map(get_unit, non_numbers))) <= 3
    ):
        cause = "a number with a unit"
    else:
        return None
    return token, (
        f"{cause}, so the column is categorical. To read numbers, correct it or {format_missing_value_hint(token)}. "
        f"To keep categories, pass {format_kind_option(name, 'categorical')}"
    )


def _find_minutes_and_seconds(tokens: Collection[Token]) -> Token | None:
    """Find a duration of two fields that may be m:ss: it is no time of day, or others have three fields."""
    has_three_fields = any(str(token).count(":") == 2 for token in tokens)
    matches = filter(None, (_TWO_FIELD_DURATION.fullmatch(str(token)) for token in tokens))
    return next((match[0] for match in matches if has_three_fields or int(match[1]) > 24), None)
