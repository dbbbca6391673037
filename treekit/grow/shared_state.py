"""What the trees of an ensemble compute only once."""

import threading
from collections.abc import Callable, Hashable
from typing import Any


class SharedState:
    """Values that are computed on first use, by one of the threads that need them. Pickling leaves them behind."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedState, ()

    def __contains__(self, value: object) -> bool:
        return any(value is stored for stored in list(self._values.values()))

    def get[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]
