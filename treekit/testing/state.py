"""Snapshots of an object's state, for comparison with a copy or with a later snapshot."""

import inspect
import reprlib
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

_MAX_DEPTH = 5


def get_attributes(instance: object) -> dict[str, Any]:
    """Return an object's own attributes, whether in slots or not."""
    slots = [
        name for cls in type(instance).__mro__ for name, item in vars(cls).items() if inspect.ismemberdescriptor(item)
    ]
    slot_values = {
        name: getattr(instance, name) for name in slots if not name.startswith("__") and hasattr(instance, name)
    }
    return slot_values | dict(getattr(instance, "__dict__", {}))


@attrs.frozen
class Value:
    """A snapshot of a value, with its repr."""

    content: Any
    text: str = attrs.field(eq=False)


def capture_state(plugin: object) -> dict[str, Value]:
    """Return a snapshot of a plugin's instance attributes and class-level data."""
    class_data = {
        name: item
        for cls in reversed(type(plugin).__mro__)
        for name, item in vars(cls).items()
        if not name.startswith(("__", "_abc_")) and not hasattr(item, "__get__")
    }
    return {
        name: Value(_freeze_value(item), reprlib.repr(item))
        for name, item in (class_data | get_attributes(plugin)).items()
    }


def describe_change(before: Mapping[str, Value], after: Mapping[str, Value]) -> str | None:
    """Describe the first attribute that differs."""
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            old, new = (state[name].text if name in state else "absent" for state in (before, after))
            return f"{name} went from {old} to {new}"
    return None


def _freeze_value(value: Any, depth: int = 0) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, repr(value.tolist()) if value.dtype == object else value.tobytes()
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        return repr(value)
    if depth == _MAX_DEPTH or inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return getattr(value, "__name__", None)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return [_freeze_value(item, depth + 1) for item in value]
    if callable(value) and hasattr(value, "__wrapped__"):  # ignore the cache of a compiled or memoized function
        return _freeze_value(value.__wrapped__, depth + 1)
    items = value if isinstance(value, Mapping) else get_attributes(value)
    return type(value).__name__, {repr(name): _freeze_value(item, depth + 1) for name, item in items.items()}
