"""The disk cache of compiled kernels.

numba's own cache is keyed on one source file, so it misses edits to helpers and constants in other files, and it raises
on a damaged or unwritable file. This subclass keeps numba's choice of directory and its serialization.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_SIZE = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    """One file per kernel and processor: a checksum of the key and the machine code, followed by the machine code.

    A file that is stale or damaged fails the same comparison, and the kernel is then compiled again.
    """

    def __init__(self, function: Callable[..., Any], fingerprint: str) -> None:
        super().__init__(function)
        self._file_stem = f"{function.__module__}.{function.__qualname__}".replace("<", "").replace(">", "")
        settings = [getattr(config, name) for name in ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")]
        self._key = (fingerprint, settings, numba.__version__, llvmlite.__version__, np.__version__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._get_path(target_context.codegen()).read_bytes()
        except OSError:
            return None
        payload = content[_CHECKSUM_SIZE:]
        if content[:_CHECKSUM_SIZE] != self._compute_checksum(sig, payload):
            return None
        return self._impl.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            payload = dumps(self._impl.reduce(data))
            path = self._get_path(data.codegen)
            with contextlib.suppress(OSError), self._cache_file._open_for_write(path) as file:
                file.write(self._compute_checksum(sig, payload) + payload)

    def _get_path(self, codegen: Any) -> Path:
        target = hashlib.sha256(repr((codegen.magic_tuple(), sys.version)).encode()).hexdigest()[:12]
        return Path(self.cache_path, f"{self._file_stem}.{target}.nbc")

    def _compute_checksum(self, sig: Any, payload: bytes) -> bytes:
        return hashlib.sha256(repr((self._key, sig)).encode() + payload).digest()
