"""A digest of everything that numba compiles into a function: its code, and the helpers and constants that it reads."""

import enum
import hashlib
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np
from numba import types
from numba.core.extending import _Intrinsic, is_jitted

# numba implements the members of these packages itself, so a name and the versions in the cache key identify each.
_LIBRARY_PACKAGES = frozenset({"builtins", "cmath", "llvmlite", "math", "numba", "numpy", "_operator", "operator"})
_LITERAL_TYPES = (bool, int, float, complex, str, bytes, slice, range, NoneType, EllipsisType, np.dtype, types.Type)

_helper_options: dict[Callable[..., Any], Mapping[str, Any]] = {}
# numba compiles a helper once per process, with the constants of that moment.
_first_digests: dict[Callable[..., Any], str] = {}


class _UnknownDependency(Exception):
    """The compiled code depends on something that a digest cannot represent."""


def register_helper(function: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Record that numba compiles `function` from its own bytecode, with `options`."""
    _helper_options[function] = options


def compute_fingerprint(function: Callable[..., Any]) -> str | None:
    """Return a digest that changes whenever the compiled form of `function` would.

    Return None if `function` reads an object of an unknown type, such as a function that `numba.extending.overload`
    implements elsewhere, or a helper whose constants have changed since this process first compiled it.
    """
    try:
        return _hash_function(function, {})
    except _UnknownDependency:
        return None


def _hash_function(function: Any, digests: dict[Any, str]) -> str:
    if not isinstance(function, FunctionType):
        raise _UnknownDependency
    if function not in digests:
        digests[function] = function.__qualname__  # stands for the function in a recursive call
        names = sorted(set(_iter_names(function.__code__)))
        values = {name: function.__globals__[name] for name in names if name in function.__globals__}
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        inputs = (function.__code__, function.__defaults__, *cells, *values.items())
        digests[function] = hashlib.sha256(repr(_describe(inputs, names, digests)).encode()).hexdigest()
    return digests[function]


def _hash_helper(function: Callable[..., Any], digests: dict[Any, str]) -> str:
    if function in digests:
        return digests[function]
    digest = _hash_function(function, digests)
    if _first_digests.setdefault(function, digest) != digest:
        raise _UnknownDependency
    return digest


def _iter_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names of `code` and of the functions nested in it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name != "__annotate__":
            yield from _iter_names(constant)


def _describe(value: Any, names: list[str], digests: dict[Any, str]) -> Any:
    """Return nested tuples whose repr identifies `value`. Of a module, only the attributes in `names` count."""
    if isinstance(value, enum.Enum):
        return type(value).__qualname__, value.name, _describe(value.value, names, digests)
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, _LITERAL_TYPES):
        return type(value).__name__, repr(value)
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), *[_describe(item, names, digests) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        signature = (value.co_argcount, value.co_flags, value.co_varnames, value.co_freevars)
        return signature, value.co_code, value.co_names, _describe(value.co_consts, names, digests)
    if isinstance(value, ModuleType):
        return _describe_module(value, names, digests)
    if is_jitted(value):
        return _hash_helper(value.py_func, digests), sorted(value.targetoptions.items())
    if isinstance(value, _Intrinsic):
        return _hash_helper(value._defn, digests)
    if isinstance(value, FunctionType) and value in _helper_options:
        return _hash_helper(value, digests), _helper_options[value]
    if isinstance(value, enum.EnumType):
        return _describe(tuple(value), names, digests)
    if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_field_defaults"):
        return value.__qualname__, vars(value).get("_fields"), repr(value._field_defaults)
    if str(getattr(value, "__module__", "")).partition(".")[0] in _LIBRARY_PACKAGES and hasattr(value, "__qualname__"):
        return value.__module__, value.__qualname__
    raise _UnknownDependency


def _describe_module(module: ModuleType, names: list[str], digests: dict[Any, str]) -> Any:
    if module.__name__.partition(".")[0] in _LIBRARY_PACKAGES:
        return module.__name__
    # A name is followed once per path, since modules may refer to each other.
    return [
        (name, _describe(getattr(module, name), [other for other in names if other != name], digests))
        for name in names
        if hasattr(module, name)
    ]
