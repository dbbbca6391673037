"""A key that is equal only for parameter values that make the same plugins, now and when they were first seen."""

from types import FunctionType
from typing import Any

import attrs
import numpy as np

_MAX_DEPTH = 12
_HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE, the flag of a class that is defined in Python


class Uncacheable(Exception):
    """The value holds an object whose changes the key would not show."""


def compute_cache_key(value: Any, references: list[object], depth: int = 0) -> object:
    """Return the key of `value`, and append to `references` the objects that must live as long as the key is used.

    Equality is not enough: max_features=1 and max_features=1.0 differ, and a notebook can edit a class between fits.
    """
    if value is None or isinstance(value, str | int | float | np.generic):
        return type(value), value
    if isinstance(value, FunctionType):
        return value  # it is called anew each time
    if depth == _MAX_DEPTH:
        raise Uncacheable
    if isinstance(value, tuple):
        return tuple([compute_cache_key(item, references, depth + 1) for item in value])
    if isinstance(value, type):
        members = [member for base in value.__mro__[:-1] for member in vars(base).values()]
        references += members
        return value, *map(id, members)
    kind = type(value)
    fields = attrs.astuple(value, recurse=False) if attrs.has(kind) else ()
    attributes = getattr(value, "__dict__", None)
    if not attrs.has(kind) and (attributes is None or not kind.__flags__ & _HEAP_TYPE):
        raise Uncacheable
    references.append(value)
    # Equal immutable plugins, such as those that `clone` makes, share a key.
    is_frozen = attrs.has(kind) and kind.__setattr__ is _Frozen.__setattr__
    state = (kind, fields, *(attributes or {}).items())
    return None if is_frozen else id(value), compute_cache_key(state, references, depth + 1)


@attrs.frozen
class _Frozen:
    pass
