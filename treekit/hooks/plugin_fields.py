"""Reading and changing the fields of a strategy, which are its nested parameters."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from treekit.errors import ParameterError
from treekit.hooks.function_criteria import FunctionPlugin
from treekit.hooks.implementations import get_label, is_plugin


def get_parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of a user's function, whose annotations may hold names that were never imported."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def get_fields(strategy: Any) -> dict[str, Any]:
    """Return the fields of a strategy. A wrapper also has those of the callable object that it wraps."""
    if attrs.has(type(strategy)):
        fields = {field.alias: getattr(strategy, field.name) for field in attrs.fields(type(strategy)) if field.init}
        return fields | get_fields(strategy.function) if isinstance(strategy, FunctionPlugin) else fields
    if not inspect.isfunction(type(strategy).__init__) or not (callable(strategy) or is_plugin(strategy)):
        return {}
    names = list(get_parameters(type(strategy).__init__))[1:]
    return {name: getattr(strategy, name) for name in names if hasattr(strategy, name)}


def replace_fields(role: str, strategy: Any, values: Mapping[str, Any]) -> Any:
    """Return a strategy with other values in some fields."""
    fields = get_fields(strategy)
    for name in values:
        if name not in fields:
            owner = f"there is no {role}" if strategy is None else f"{get_label(strategy)} has no such field"
            choices = f" Its fields are {', '.join(fields)}." if fields else ""
            raise ParameterError(f"{role}__{name} cannot be set: {owner}.{choices}")
    if isinstance(strategy, FunctionPlugin):
        function = values.get("function", strategy.function)
        if inner := {name: value for name, value in values.items() if name in get_fields(function)}:
            values = {name: value for name, value in values.items() if name not in inner}
            values |= {"function": replace_fields(role, function, inner)}
    if attrs.has(type(strategy)) and "__attrs_attrs__" in vars(type(strategy)):
        return attrs.evolve(strategy, **values)
    if not _can_be_rebuilt(strategy, fields):
        raise ParameterError(
            f"{role}__{min(values)} cannot be set: a new {get_label(strategy)} would lose some of this one's values. "
            "Make it an attrs class, or let __init__ keep each argument unchanged under its fields name."
        )
    return type(strategy)(**{**fields, **values})


def _can_be_rebuilt(strategy: Any, fields: Mapping[str, Any]) -> bool:
    try:
        rebuilt = type(strategy)(**fields)
    except TypeError:
        return False
    old, new = ({**getattr(each, "__dict__", {}), **get_fields(each)} for each in (strategy, rebuilt))
    return old.keys() == new.keys() and all(old[key] is new[key] or np.array_equal(old[key], new[key]) for key in old)
