"""Oblique splits for treekit."""

import treekit as tk
from treekit_oblique.hyperplane import Hyperplane
from treekit_oblique.splitter import Oblique

__all__ = ["Hyperplane", "Oblique"]


@tk.hookimpl
def treekit_register() -> dict[str, dict[str, object]]:
    return {"splitter": {"oblique": Oblique}, "test": {"hyperplane": Hyperplane}}
