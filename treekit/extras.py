"""Import optional dependencies."""

import importlib
from typing import Any

from treekit.errors import TreekitError


class MissingExtraError(TreekitError, ImportError):
    """A required optional dependency is not installed."""


def import_optional(module: str, extra: str) -> Any:
    """Import `module`, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"This needs {module}, which is an extra: pip install 'treekit-ml[{extra}]'") from error
