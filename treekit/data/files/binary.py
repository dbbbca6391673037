"""Use the optional libraries that read workbooks and Parquet files."""

import contextlib
from collections.abc import Iterator
from typing import Any

from treekit.errors import DataError, TreekitError
from treekit.extras import import_optional


@contextlib.contextmanager
def use_library(module: str, extra: str, format_name: str) -> Iterator[Any]:
    """Yield the module, and turn its exceptions into `DataError`."""
    library = import_optional(module, extra)
    try:
        yield library
    except TreekitError, MemoryError, Warning:
        raise
    except NotImplementedError as error:
        raise DataError(f"The file uses a feature that {module} does not support: {error}") from error
    except Exception as error:  # A damaged file can raise almost any exception type in these libraries.
        raise DataError(f"The file is damaged, or is not {format_name}: {error}") from error
