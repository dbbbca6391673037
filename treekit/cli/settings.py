"""Read the values of `--set PARAMETER=VALUE`. Nothing is evaluated."""

import ast
import contextlib
import re
from collections.abc import Iterable
from typing import Any

import treekit as tk
from treekit.errors import ParameterError

_KEYWORDS = {"none": None, "null": None, "true": True, "false": False}
_SCALED = re.compile(r"(?:tk\.)?scaled\((?:fraction\s*=)?(.*)\)", re.IGNORECASE)


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Return the parameters by name. A nested name may be written with a dot, and a later value wins."""
    parameters = {}
    for setting in settings:
        name, text = split_setting(setting, "--set takes PARAMETER=VALUE, such as max_depth=3")
        parameters[name] = parse_value(text, f"--set {setting!r}")
    return parameters


def split_setting(setting: str, usage: str) -> tuple[str, str]:
    name, _, text = (token.strip() for token in setting.partition("="))
    if not name or not text:
        raise ParameterError(f"{usage}, not {setting!r}.")
    return name.replace(".", "__").replace("-", "_"), text


def parse_value(text: str, context: str) -> Any:
    try:
        return _parse_literal(text)
    except (SyntaxError, TypeError, RecursionError) as error:
        raise ParameterError(
            f"Cannot read the value in {context}. Write a number, a name, None, true, false, "
            "Scaled(0.01), a list such as [a, 'b c'] or a mapping such as {yes: 2}."
        ) from error


def _parse_literal(text: str) -> Any:
    if text[0] in "[({'\"":
        return _convert_ast_node(ast.parse(text, mode="eval").body, text)
    if scaled := _SCALED.fullmatch(text):
        return tk.Scaled(_parse_literal(scaled[1].strip() or "None"))
    for number_type in (int, float):
        with contextlib.suppress(ValueError):
            return number_type(text)
    return _KEYWORDS.get(text.lower(), text)


def _convert_ast_node(node: ast.expr | None, source: str) -> Any:
    """Treat bare words as strings, since the shell has usually removed their quotes."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_convert_ast_node(item, source) for item in items]
        case ast.Dict(keys, values):
            return {
                _convert_ast_node(k, source): _convert_ast_node(v, source) for k, v in zip(keys, values, strict=True)
            }
        case ast.Constant(value):
            return value
        case ast.Name() | ast.UnaryOp() | ast.BinOp() | ast.Attribute():
            text = ast.get_source_segment(source, node)
            if text and text[0] not in "[({'\"":
                return _parse_literal(text)
    raise SyntaxError(source)
