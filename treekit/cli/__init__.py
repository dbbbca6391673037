"""The `treekit` command. Each command imports its heavy libraries itself, so that `--help` is quick."""

from treekit.cli.app import main

__all__ = ["main"]
