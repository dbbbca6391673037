"""Text inside a SymPy expression. This module needs SymPy, so it loads on first use."""

from typing import Any

from sympy import AtomicExpr, Basic, S
from sympy.core.symbol import Str


class Text(Str, AtomicExpr):
    """A category or class label. SymPy does not evaluate Eq of two plain Str, and prints them without quotes."""

    # A Piecewise does arithmetic on the sides of its conditions, so this is an expression too.
    is_commutative = True

    def _eval_Eq(self, other: Basic) -> Any:
        return S(self.name == other.name) if isinstance(other, Str) else None

    def _pythoncode(self, printer: Any) -> str:
        return repr(self.name)

    def _numpycode(self, printer: Any) -> str:
        # NumPy compares and selects text together with NaN only as objects.
        return f"{printer._module_format('numpy.array')}({self.name!r}, dtype='O')"

    _mpmathcode = _lambdacode = _pythoncode
