"""The decorators that compile Python functions with numba."""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

import numba
from numba import types
from numba.core import event, sigutils
from numba.core.ccallback import CFunc
from numba.core.typeconv import Conversion
from numba.extending import models, register_jitable, register_model

from treekit.runtime.cache import KernelCache
from treekit.runtime.fingerprint import compute_fingerprint, register_helper
from treekit.runtime.interrupts import interruptible_compile
from treekit.runtime.threads import SETUP_LOCK

_SCALAR_TYPES = {int: types.int64, float: types.float64, bool: types.boolean}
# Without numba's runtime, slices cost no reference counting and kernels compile sooner.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_callbacks: list[CFunc] = []  # keeps their machine code alive


def kernel[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile `function` on its first call, for the types that its annotations name."""
    return _make_lazy(function, checks_types=True)


def unchecked_kernel[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Like `kernel`, but without numba's check of the argument types, which takes 20 µs for a few named tuples.

    Only for arguments that the core has made or validated. The tests check them all, through TREEKIT_CHECK_KERNELS.
    """
    return _make_lazy(function, checks_types="TREEKIT_CHECK_KERNELS" in os.environ)


def _make_lazy(function: Callable[..., Any], checks_types: bool) -> Any:
    compiled: Callable[..., Any] | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            with SETUP_LOCK, interruptible_compile():
                dispatcher: Any = _compile_kernel(function)
            compiled = dispatcher if checks_types else next(iter(dispatcher.overloads.values())).entry_point
        return compiled(*arguments)

    return call


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, which also stays an ordinary Python function."""
    return _register(function, _OPTIONS)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `helper`, but inlined, so that constant arguments specialize its loops."""
    return _register(function, {**_OPTIONS, "forceinline": True})


def compile_callback(function: Callable[..., Any], signature: Any, *, uses_runtime: bool = False) -> int:
    """Compile `function` as a C function, and return an address that kernels can call until the process ends."""
    callback = CFunc(
        function, sigutils.normalize_signature(signature), {}, {"error_model": "numpy", "_nrt": uses_runtime}
    )
    with SETUP_LOCK, interruptible_compile():
        _enable_cache(callback, function)
        callback.compile()
    _callbacks.append(callback)
    assert callback.address is not None
    return callback.address


def _register[Function: Callable[..., Any]](function: Function, options: dict[str, Any]) -> Function:
    register_helper(function, options)
    return register_jitable(**options)(function)


@cache
def _compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(get_numba_type(parameter.annotation) for parameter in parameters)
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    _enable_cache(dispatcher, function)
    with event.install_listener("numba:compile", _NOTICE):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _enable_cache(compiled: Any, function: Callable[..., Any]) -> None:
    if fingerprint := compute_fingerprint(function):
        _NOTICE.has_cache = False
        with suppress(RuntimeError):  # no directory is writable
            compiled._cache = KernelCache(function, f"{fingerprint} {_OPTIONS}")
            _NOTICE.has_cache = True


def get_numba_type(annotation: Any) -> types.Type:
    if isinstance(annotation, type) and issubclass(annotation, tuple):
        return _NamedTupleType([get_numba_type(field) for field in annotation.__annotations__.values()], annotation)
    return _SCALAR_TYPES.get(annotation) or annotation.__metadata__[0]


class _NamedTupleType(types.NamedTuple):
    """Unlike numba's own type, it accepts a writable array for a read-only field."""

    def __repr__(self) -> str:
        return f"{self.instance_class.__name__}({dict(zip(self.fields, self.types, strict=True))})"

    def can_convert_from(self, typingctx: Any, other: Any) -> Conversion | None:
        if getattr(other, "instance_class", None) is self.instance_class:
            conversions = [
                typingctx.can_convert(given, field) for given, field in zip(other.types, self.types, strict=True)
            ]
            return None if None in conversions else Conversion.safe
        return None


register_model(_NamedTupleType)(models.TupleModel)


class _CompileNotice(event.Listener):
    """Explains the delay, once per process, when a kernel is not in the cache."""

    is_printed = False
    has_cache = True

    def on_start(self, _: event.Event) -> None:
        if not self.is_printed:
            self.is_printed = True
            advice = "No cache directory is writable; set NUMBA_CACHE_DIR to keep the result."
            outlook = "Later runs use the cache." if self.has_cache else advice
            print(f"treekit: compiling kernels, which takes some seconds. {outlook}", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


_NOTICE = _CompileNotice()
