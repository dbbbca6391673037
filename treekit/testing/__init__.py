"""A conformance check for plugin authors. It needs no test framework."""

from treekit.testing.conformance import check_strategy

__all__ = ["check_strategy"]
