"""Read tables from files. pandas is imported on the first call."""

from treekit.data.files.reading import read_table, resolve_bundled_dataset

__all__ = ["read_table", "resolve_bundled_dataset"]
