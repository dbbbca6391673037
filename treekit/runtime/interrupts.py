"""Ctrl-C during a compile, which could be lost in a callback of LLVM or corrupt numba's registries."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

from numba.core import event

from treekit.runtime.threads import is_cancelled

_FRAGILE_FUNCTIONS = frozenset({"__del__", "refresh", "install_registry"})
_FRAGILE_MODULES = ("importlib", "llvmlite.binding", "weakref", "_weakrefset", "numba.core.compiler_lock")


class _Interruption(event.Listener):
    """Passes a signal on at once where that is safe, and otherwise at the start of the compiler's next pass."""

    def __init__(self) -> None:
        self.thread = threading.current_thread()
        self.pending = False

    def on_signal(self, _: int, frame: FrameType | None) -> None:
        self.pending = True
        if not any(_is_fragile(caller) for caller, _ in walk_stack(frame)):
            raise KeyboardInterrupt

    def on_start(self, _: event.Event) -> None:
        if threading.current_thread() is self.thread and (self.pending or is_cancelled()):
            raise KeyboardInterrupt

    def on_end(self, _: event.Event) -> None:
        pass


def _is_fragile(frame: FrameType) -> bool:
    name = frame.f_code.co_name
    module = frame.f_globals.get("__name__", "")
    # The compiler lock's wrapper is on the stack throughout a compile.
    return name in _FRAGILE_FUNCTIONS or (module.startswith(_FRAGILE_MODULES) and name != "_acquire_compile_lock")


@contextmanager
def interruptible_compile() -> Iterator[None]:
    """Let Ctrl-C end a compile cleanly, on the main thread or on one that works for it."""
    interruption = _Interruption()
    is_main = threading.current_thread() is threading.main_thread()
    replaces_handler = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if replaces_handler:
            signal.signal(signal.SIGINT, interruption.on_signal)
        with event.install_listener("numba:run_pass", interruption):
            yield
    finally:
        if replaces_handler:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if interruption.pending:
            raise KeyboardInterrupt from None
