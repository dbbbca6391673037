"""Infer a column's kind from its distinct cells, and parse the cells.

A token is the unparsed content of a cell. A convention is a decimal mark or a date order.
"""

import functools
import re
import reprlib
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from treekit.data.cells import EXACT_INTEGER_LIMIT
from treekit.data.files import ambiguities
from treekit.data.files.ambiguities import MAX_CATEGORY_COUNT, Guess
from treekit.data.files.options import (
    Options,
    emit_warning,
    format_categorical_or_ignore_hint,
    format_kind_option,
    format_missing_value_hint,
    normalize_text,
)
from treekit.data.files.parsers import (
    ALWAYS_MISSING,
    CURRENCY,
    DEFAULT_MIN_YEAR,
    NON_TEXT_MISSING_MARKERS,
    PLACEHOLDERS,
    SPREADSHEET_ERROR,
    ZERO_PADDED_INTEGER,
    StoredText,
    Token,
    is_number,
    is_year_range,
    parse_boolean,
    parse_datetime,
    parse_duration,
    parse_number,
)
from treekit.data.files.training_file import get_training_file
from treekit.data.respelling import fold_text, match_respellings
from treekit.data.schema import Column
from treekit.data.values import FAMILY_NAMES, get_accepted_families
from treekit.errors import DataError

# The parsers of each family, by convention. If a family has two, a cell may be ambiguous.
_PARSERS: dict[str, dict[str, Callable[..., Any]]] = {
    "numeric": {mark: functools.partial(parse_number, decimal=mark) for mark in ".,"},
    "boolean": {"": parse_boolean},
    "datetime": {order: functools.partial(parse_datetime, order=order) for order in ("dmy", "mdy")},
    "duration": {"": parse_duration},
}
_AMBIGUITY_HINTS = {
    "numeric": "Specify the decimal mark with decimal='.' or ',' (--decimal)",
    "datetime": "Specify the date order with date_order='dmy' or 'mdy' (--date-order)",
}
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d")

ParsedValues = dict[Token, Any]


class TextColumn:
    """A column's distinct tokens, and their parsed values in each family. `cells.index` counts data rows from 0."""

    def __init__(self, name: str, cells: pd.Series, options: Options, is_used: bool, is_workbook: bool) -> None:
        """Warnings are emitted only if `is_used` is true."""
        self.name = name
        self._index = cells.index
        self._options = options
        self._is_used = is_used
        self._codes, distinct = pd.factorize(cells)
        self._tokens: list[Token] = [
            normalize_text(token) if isinstance(token, str) else token for token in distinct.tolist()
        ]
        self._placeholders = [token for token in self._tokens if token in PLACEHOLDERS]
        markers = NON_TEXT_MISSING_MARKERS | PLACEHOLDERS
        self._non_missing = list(dict.fromkeys(token for token in self._tokens if str(token).lower() not in markers))
        self._parse_cache: dict[str, dict[str, ParsedValues]] = {}
        texts = {cell for cell in cells if isinstance(cell, StoredText)} if is_workbook else set()
        stored_as_text = set(map(normalize_text, texts))
        self._stored_texts = [token for token in self._non_missing if token in stored_as_text]
        self._is_stored_as_text = bool(self._stored_texts) and all(
            isinstance(cell, StoredText) or cell == "" for cell in cells.dropna()
        )

    def parse_by_convention(self, family: str) -> dict[str, ParsedValues]:
        """Return the parsed values under each convention that parses the largest number of tokens."""
        if family not in self._parse_cache:
            requested = {"numeric": self._options.decimal, "datetime": self._options.date_order}.get(family)
            min_year = self._options.min_year or DEFAULT_MIN_YEAR
            keywords = {"min_year": min_year} if family == "datetime" else {}
            # Every number, date and duration has a digit or is infinite, so most text needs no parsing.
            tokens = [token for token in self._non_missing if family == "boolean" or _may_be_value(token)]
            candidates = {
                convention: {token: value for token in tokens if (value := parse(token, **keywords)) is not None}
                for convention, parse in _PARSERS[family].items()
                if requested in (None, convention)
            }
            max_count = max(map(len, candidates.values()))
            self._parse_cache[family] = {
                convention: parsed for convention, parsed in candidates.items() if len(parsed) == max_count
            }
        return self._parse_cache[family]

    def _parse_tokens(self, family: str) -> ParsedValues:
        return next(iter(self.parse_by_convention(family).values()))

    @functools.cached_property
    def family(self) -> str | None:
        """The family in which every non-missing token parses, or None."""
        if self._placeholders and not self._non_missing:
            return None
        return next((family for family in _PARSERS if len(self._parse_tokens(family)) == len(self._non_missing)), None)

    def get_implied_convention(self) -> set[str]:
        """Return the convention of this column as a set, which is empty unless exactly one parses every token."""
        candidates = set(self.parse_by_convention(self.family)) if self.family else set()
        return candidates if len(candidates) == 1 else set()

    def to_inferred_kind(self, conventions: "Conventions") -> pd.Series:
        if self._is_integer_code():
            return self._to_code_text()
        if self._is_stored_as_text and self.family is not None:
            if self.family in ("numeric", "datetime"):
                self._warn(
                    self._non_missing[0],
                    f"which is stored as text, so the column is categorical. To read {FAMILY_NAMES[self.family]}, "
                    f"pass {format_kind_option(self.name, self.family)}",
                )
            return self._to_code_text()
        if len(self._non_missing) > 1 and all(map(is_year_range, self._non_missing)):
            return self.to_text()
        if self.family is None:
            self._reject_stray_text()
            self._report_guess(
                ambiguities.explain_mixed_numbers(self.name, self._non_missing, self._parse_tokens("numeric"))
            )
            self._report_similar_categories()
        # If "None" is the only token, it is more likely a category than a missing value.
        if self.family is None or set(self._tokens) - ALWAYS_MISSING == {"None"}:
            return self.to_text()
        if self.family == "numeric":
            self._report_guess(ambiguities.explain_possible_codes(self.name, self._non_missing, self._stored_texts))
        return self._build_series(self._read_values(self.family, conventions))

    def _is_integer_code(self) -> bool:
        """Whether the column's numbers are all unsigned integers, some of them with leading zeros."""
        if not any(ZERO_PADDED_INTEGER.fullmatch(str(token)) for token in self._non_missing):
            return False
        return all(str(token).isdigit() for token in self._parse_tokens("numeric"))

    def _to_code_text(self) -> pd.Series:
        """Keep the tokens as text. If they all parse in one family, markers such as NA are still missing."""
        if self.family is None:
            return self.to_text()
        self._report_placeholders()
        return self._build_series({token: str(token) for token in self._non_missing})

    def to_text(self) -> pd.Series:
        return self._build_series({token: str(token) for token in self._tokens if token not in ALWAYS_MISSING})

    def to_kind(self, kind: str, conventions: "Conventions") -> pd.Series:
        if kind != "categorical":
            self._reject_unparsed(kind, f"or leave it empty. The column must hold {FAMILY_NAMES[kind]}")
            series = self._build_series(self._read_values(kind, conventions))
            return series.astype("datetime64[us]") if kind == "datetime" else series
        # Codes such as 007 and 1.10 keep their spelling; other numbers are matched by value.
        numbers = self._parse_tokens("numeric")
        is_code = len(set(numbers.values())) < len(numbers) or ambiguities.find_zero_padded_number(numbers)
        if self.family is None or self._placeholders:
            return self.to_text()
        if is_code or self._is_stored_as_text:
            return self._to_code_text()
        return self._build_series(self._read_values(self.family, conventions)).astype("category")

    def to_fitted_kind(self, column: Column, conventions: "Conventions") -> pd.Series:
        if not column.is_categorical:
            if column.kind == "numeric" and self.family == "boolean":
                return self._build_series(self._read_values("boolean", conventions))
            return self.to_kind(column.kind, conventions)
        families = get_accepted_families(column)
        categories = {normalize_text(category): category for category in column.levels if isinstance(category, str)}
        # If the fitted column has no text categories, unparsed tokens stay text, and `predict` reports them.
        values = (
            self._match_categories(categories)
            if "text" in families
            else {token: str(token) for token in self._non_missing}
        )
        for family in _PARSERS:
            if family in families:
                values |= self._resolve_convention(family, conventions, column)
        if "text" not in families:
            self._report_placeholders()
        return self._build_series(values | {token: categories[token] for token in self._tokens if token in categories})

    def _match_categories(self, categories: dict[str, str]) -> ParsedValues:
        """Map each unknown token to the category that it respells, if any, as when a spreadsheet turns 01 into 1."""
        unknown = [token for token in self._tokens if token not in categories and token not in ALWAYS_MISSING]
        markers = set(unknown).difference(self._non_missing)
        if markers and all(map(is_number, categories)):
            unknown = [token for token in unknown if token not in markers]  # `fit` read these markers as missing.
        respellings = match_respellings(list(map(str, unknown)), tuple(categories.values()))
        matched = {token: respellings[str(token)] for token in unknown if str(token) in respellings}
        if token := next(iter(matched), None):
            self._warn(token, f"which was read as the category {reprlib.repr(matched[token])}")
        return {token: matched.get(token, str(token)) for token in unknown}

    def _read_values(self, family: str, conventions: "Conventions") -> ParsedValues:
        """Return the parsed values in `family`, and warn about each guess that parsing requires."""
        values = self._resolve_convention(family, conventions)
        self._report_placeholders()
        self._report_guess(ambiguities.explain_values(self.name, family, values, self._options))
        return values

    def _resolve_convention(
        self, family: str, conventions: "Conventions", column: Column | None = None
    ) -> ParsedValues:
        """Parse with the convention given by the model's categories, else by the other columns, else by default."""
        if family == "numeric":
            self._reject_mixed_currencies()
        candidates = self.parse_by_convention(family)
        first, *others = candidates.values()
        if not others or first == others[0]:
            return first
        ambiguous = [token for token in self._non_missing if first.get(token) != others[0].get(token)]
        matching = {key for key, parsed in candidates.items() if column and set(parsed.values()) <= column.codes.keys()}
        implied = conventions.implied & candidates.keys()
        for choice in (matching, implied, self._get_default_convention(family, ambiguous, conventions)):
            if len(choice) == 1:
                (convention,) = choice
                if family == "numeric" and choice is not matching:
                    self._check_decimal_mark(ambiguous[0], convention, is_implied=choice is implied)
                    conventions.assumed.add(convention)
                return candidates[convention]
        token = ambiguous[0]
        interpretations = " or ".join(
            str(parsed.get(token)).removesuffix(" 00:00:00") for parsed in candidates.values()
        )
        raise DataError(
            f"{self._format_location(token)}, which could be {interpretations}. {_AMBIGUITY_HINTS[family]}."
        )

    def _check_decimal_mark(self, token: Token, mark: str, is_implied: bool) -> None:
        """Compare the decimal mark chosen for the ambiguous `token` with that of the model's training file."""
        training_mark = get_training_file(self._options.schema).decimal
        if self._options.schema is None or training_mark == mark or (is_implied and training_mark is None):
            return
        candidates = self.parse_by_convention("numeric")
        hint = _AMBIGUITY_HINTS["numeric"]
        if training_mark is None:
            self._warn(token, f"which was read as {candidates[mark][token]}, not as thousands. {hint}")
            return
        training_value = candidates[training_mark].get(token)
        value = candidates[mark].get(token)
        conflict = f"which is {training_value} with the training file's decimal mark {training_mark!r}"
        if not is_implied:
            raise DataError(f"{self._format_location(token)}, {conflict}, but {value} with {mark!r}. {hint}.")
        self._warn(token, f"{conflict}, but was read with {mark!r}, as the other columns are. {hint}")

    def _get_default_convention(self, family: str, ambiguous: list[Token], conventions: "Conventions") -> set[str]:
        if family == "datetime":
            return {"dmy"} if all(_DOTTED_DATE.match(str(token)) for token in ambiguous) else set()
        # In a comma-separated file a point is the decimal mark, unless the column mixes forms like 750 and 1.500.
        texts = list(map(str, self._non_missing))
        is_grouped = any(map(str.isdigit, texts)) and any(str(token).endswith("0") for token in ambiguous)
        has_comma = any("," in text for text in texts)
        return {"."} if conventions.separator == "," and not is_grouped and not has_comma else set()

    def _reject_stray_text(self) -> None:
        """Reject a column of values with a few unparsable tokens, which would otherwise get a category per value."""
        alternatives = format_categorical_or_ignore_hint(self.name)
        for family in ("numeric", "datetime", "duration"):
            parsed = self._parse_tokens(family)
            unparsed = [str(token) for token in self._non_missing if token not in parsed]
            are_integers = all(isinstance(value, int) for value in parsed.values())
            max_categories = MAX_CATEGORY_COUNT if are_integers else MAX_CATEGORY_COUNT // 2
            are_errors = all(map(SPREADSHEET_ERROR.fullmatch, unparsed))
            parsers = _PARSERS[family].values()
            are_all_parsable = all(any(parse(token) is not None for parse in parsers) for token in unparsed)
            has_mixed_conventions = are_all_parsable and len(self._non_missing) > max_categories
            are_censored = all(map(ambiguities.CENSORED_NUMBER.fullmatch, unparsed))
            are_few = len(unparsed) <= max(3, len(parsed) // 10)
            is_mostly_parsed = len(parsed) > max_categories and (are_censored or are_few)
            if is_mostly_parsed or (parsed and are_errors) or has_mixed_conventions:
                self._reject_unparsed(family, alternatives)
        if len(self._non_missing) > 2 * MAX_CATEGORY_COUNT:
            units = set(map(ambiguities.get_unit, self._non_missing))
            if len(units) == 1 and None not in units:
                raise DataError(
                    f"{self._format_location(self._non_missing[0])}, a number with a unit. "
                    f"Move the unit to the header, {alternatives}."
                )

    def _report_guess(self, guess: Guess | None) -> None:
        if guess is not None:
            self._warn(*guess)

    def _report_placeholders(self) -> None:
        if self._placeholders:
            token = str(self._placeholders[0])
            self._warn(token, f"which was read as missing. To confirm that, {format_missing_value_hint(token)}")

    def _warn(self, token: Token, explanation: str) -> None:
        if self._is_used:
            emit_warning(f"{self._format_location(token)}, {explanation}.")

    def _report_similar_categories(self) -> None:
        """Warn about categories that are respellings. They stay distinct, as case may matter (genotypes Aa and aa)."""
        first_by_key: dict[str, Token] = {}
        for token in self._non_missing:
            if (other := first_by_key.setdefault(fold_text(str(token)), token)) != token:
                self._warn(token, f"and also {reprlib.repr(other)}. They count as two categories")
                return

    def _reject_unparsed(self, family: str, alternatives: str) -> None:
        parsed = self._parse_tokens(family)
        for token in self._non_missing:
            if token not in parsed:
                is_censored = family == "numeric" and ambiguities.CENSORED_NUMBER.fullmatch(str(token))
                cause = "is a censored number" if is_censored else f"is invalid in a column of {FAMILY_NAMES[family]}"
                hint = (
                    format_missing_value_hint(str(token)) if len(str(token)) <= 30 else "declare it in missing_values="
                )
                raise DataError(f"{self._format_location(token)}, which {cause}. Correct it, {hint}, {alternatives}.")

    def _reject_mixed_currencies(self) -> None:
        currencies = sorted(set(CURRENCY.findall(" ".join(map(str, self._parse_tokens("numeric"))))))
        if len(currencies) > 1:
            alternatives = format_categorical_or_ignore_hint(self.name)
            raise DataError(f"Column {self.name!r} mixes {' and '.join(currencies)}. Use one currency, {alternatives}.")

    def _format_location(self, token: Token) -> str:
        row = self._index[np.argmax(self._codes == self._tokens.index(token))]
        return f"Column {self.name!r} holds {reprlib.repr(token)} in data row {row + 1}"

    def _build_series(self, parsed: ParsedValues) -> pd.Series:
        values = [parsed.get(token) for token in self._tokens] + [None] * bool(np.any(self._codes < 0))
        has_large_integer = any(isinstance(value, int) and abs(value) >= EXACT_INTEGER_LIMIT for value in values)
        dtype = object if has_large_integer else None if parsed else float
        return pd.Series(values, dtype=dtype).take(self._codes).set_axis(self._index)


class Conventions:
    """The decimal mark and the date order that the columns of a file imply."""

    def __init__(self, columns: Collection[TextColumn], separator: str | None, has_decimal_points: bool) -> None:
        self._columns = columns
        self.separator = separator
        self._has_decimal_points = has_decimal_points
        # The decimal marks that were chosen for ambiguous columns.
        self.assumed: set[str] = set()

    def get_decimal_mark(self) -> str | None:
        """Return the decimal mark that the columns were read with, if they agree on one."""
        marks = (self.implied | self.assumed) & {".", ","}
        return marks.pop() if len(marks) == 1 else None

    @functools.cached_property
    def implied(self) -> set[str]:
        return set("." * self._has_decimal_points).union(*(column.get_implied_convention() for column in self._columns))


_DIGIT_OR_INFINITY = re.compile(r"\d|inf", re.I)


def _may_be_value(token: Token) -> bool:
    return not isinstance(token, str) or (len(token) < 400 and _DIGIT_OR_INFINITY.search(token) is not None)
