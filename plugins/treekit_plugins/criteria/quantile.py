"""Trees that predict a quantile."""

from typing import Any, ClassVar

import attrs

import treekit as tk
from treekit_plugins.criteria.absolute_error import PinballLoss, QuantileLeaves

_validate_unit_interval = tk.number(0, 1, exclusive=True)


def _validate_quantile(instance: Any, field: Any, value: Any) -> None:
    _validate_unit_interval(instance, field, value)
    if value == 1:
        raise tk.ParameterError(f"{type(instance).__name__}'s quantile must be below 1, got {value!r}.")


@attrs.frozen
class QuantileLoss(PinballLoss):
    """The mean pinball loss about a node's weighted `quantile` (Koenker and Bassett 1978)."""

    quantile: float = attrs.field(default=0.5, validator=_validate_quantile)
    brings: ClassVar = {"leaves": "quantile"}
    node_by_node = True

    @property
    def quantile_level(self) -> float:
        return float(self.quantile)


@attrs.frozen
class Quantile(QuantileLeaves):
    """Predict a weighted `quantile`. None uses the criterion's quantile, or the median if it has none."""

    quantile: float | None = attrs.field(default=None, validator=attrs.validators.optional(_validate_quantile))
    node_by_node = True

    def get_quantile(self, fit: tk.Fit) -> float:
        if self.quantile is not None:
            return float(self.quantile)
        return fit.criterion.quantile_level if isinstance(fit.criterion, PinballLoss) else 0.5
