"""Read the values of `--grid PARAMETER=VALUES`."""

import math
import re
from collections.abc import Iterable
from typing import Any

from treekit.cli.settings import parse_value, split_setting
from treekit.errors import ParameterError

MAX_CANDIDATES = 10_000
_RANGE = re.compile(r"([-+]?\d{1,18})\s*\.\.\s*([-+]?\d{1,18})")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|.""", re.DOTALL)


def parse_grid(options: Iterable[str]) -> dict[str, list[Any]]:
    """Return each parameter's distinct values. A parameter that is given twice gets the values of both."""
    grid: dict[str, dict[str, Any]] = {}
    for option in options:
        name, text = split_setting(option, "--grid takes PARAMETER=VALUES, such as max_depth=1..5,None")
        values = grid.setdefault(name, {})
        for item in _split_values(text):
            values.update((repr(value), value) for value in _expand_range(item, option))
            _check_size(math.prod(map(len, grid.values())))
    return {name: list(values.values()) for name, values in grid.items()}


def _split_values(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    items = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def _expand_range(item: str, option: str) -> Iterable[Any]:
    if not item:
        raise ParameterError(f"--grid {option!r} has an empty value. Write one value between commas.")
    if ".." not in item or item[0] in "[({'\"":
        return [parse_value(item, f"--grid {option!r}")]
    bounds = _RANGE.fullmatch(item)
    if not bounds or int(bounds[1]) > int(bounds[2]):
        raise ParameterError(
            f"Cannot read the range in --grid {option!r}. Write two integers, the lower first, as in 1..5, "
            "or list the values, as in 0,0.01,0.1."
        )
    values = range(int(bounds[1]), int(bounds[2]) + 1)
    _check_size(len(values))
    return values


def _check_size(n_candidates: int) -> None:
    if n_candidates > MAX_CANDIDATES:
        raise ParameterError(
            f"The grid has at least {n_candidates:,} combinations, and the limit is {MAX_CANDIDATES:,}. "
            "List fewer values, as in 1,2,4,8."
        )
