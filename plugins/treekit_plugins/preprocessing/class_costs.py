"""Class priors and misclassification costs, as in CART."""

import reprlib
from typing import Any, ClassVar

import attrs
import numpy as np

import treekit as tk
from treekit_plugins.leaves.estimates import Frequencies

_SUM_TOLERANCE = 1e-6


@attrs.frozen(eq=False)
class _Factors:
    """The multipliers of each class's weight in the split search, in probabilities, and in each prediction's cost."""

    splitting: tk.Array
    proba: tk.Array
    cost: tk.Array


@attrs.frozen(eq=False)
class ClassCosts:
    """Split and predict with the class probabilities `prior`, where predicting j for class k costs `costs[k][j]`.

    A node predicts the class of minimum cost, and that cost is its output "risk". Probabilities ignore the costs.
    """

    prior: Any = None
    costs: Any = None
    parameters: ClassVar = {"class_prior": "prior", "cost_matrix": "costs"}
    node_by_node = True

    @property
    def _parameter_names(self) -> str:
        return " and ".join(name for name, field in self.parameters.items() if getattr(self, field) is not None)

    @tk.hookimpl
    def treekit_begin_fit(self, fit: tk.Fit) -> _Factors | None:
        table = fit.table
        if table.classes is None:
            if self._parameter_names:
                raise tk.ParameterError(
                    f"Only a classifier takes {self._parameter_names}; pass sample_weight to fit instead."
                )
            return None
        weight = np.bincount(table.y, table.weight, table.n_classes)
        proportions = weight / weight.sum()
        labels = table.classes.labels
        prior = proportions if self.prior is None else _validate_prior(self.prior, labels)
        costs = 1 - np.eye(len(labels)) if self.costs is None else _validate_costs(self.costs, labels)
        if self._parameter_names:
            self._reject_conflicting_plugins(fit)
        elif weight.min() >= 1 / table.weight_unit or not isinstance(fit.parts["leaves"], Frequencies):
            return None
        prior_ratios = prior / np.where(proportions > 0, proportions, np.inf)
        total_costs = costs.sum(axis=1) if len(labels) > 1 else np.ones(1)
        # As in rpart, a class whose total weight is below one case counts as one case.
        proba = prior / np.maximum(weight, 1 / table.weight_unit)
        return _Factors(
            prior_ratios * total_costs / (prior @ total_costs), proba / proba.max(), prior_ratios[:, None] * costs
        )

    def _reject_conflicting_plugins(self, fit: tk.Fit) -> None:
        if not isinstance(fit.parts["leaves"], Frequencies):
            raise fit.refuse(
                self, "leaves", f'that rule would ignore {self._parameter_names}; use leaves="frequencies"'
            )
        for role, other in fit.parts.items():
            if other is not self and hasattr(other, "treekit_row_statistics"):
                raise fit.refuse(self, role, f"its custom row statistics would ignore {self._parameter_names}")

    @tk.hookimpl
    def treekit_row_statistics(self, nodes: tk.Nodes) -> tk.Statistics | None:
        if self.prior is None and self.costs is None:
            return None
        return tk.Statistics(nodes.weights * nodes.fit.state[self].splitting[nodes.y], nodes.y, nodes.table.n_classes)

    @tk.hookimpl
    def treekit_leaf_values(self, nodes: tk.Nodes) -> dict[str, tk.Array] | None:
        if (factors := nodes.fit.state.get(self)) is None:
            return None
        cost = nodes.value @ factors.cost
        proba = nodes.value * factors.proba
        proba /= proba.sum(axis=1, keepdims=True)
        return {"proba": proba, "vote": -cost / nodes.weight[:, None], "risk": cost.min(axis=1)}


def reject_class_costs(plugin: object, fit: tk.Fit) -> None:
    """Raise an error if the fit has priors or costs, which `plugin` would ignore."""
    for role, other in fit.parts.items():
        if isinstance(other, ClassCosts) and other._parameter_names:
            raise fit.refuse(plugin, role, f"it would ignore {other._parameter_names}; use class_weight instead")


def _validate_array(name: str, value: Any, shape: tuple[int, ...], labels: Any) -> tk.Array:
    expected = f"{name} must contain {' × '.join(map(str, shape))} finite numbers, in the order of the classes"
    error = tk.ParameterError(f"{expected} {reprlib.repr(labels.tolist())}, got {reprlib.repr(value)}.")
    try:
        numbers = np.array(value, np.float64)
    except TypeError, ValueError:
        raise error from None
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise error
    return numbers


def _validate_prior(value: Any, labels: Any) -> tk.Array:
    prior = _validate_array("class_prior", value, labels.shape, labels)
    if prior.min() <= 0 or abs(prior.sum() - 1) > _SUM_TOLERANCE:
        raise tk.ParameterError(f"class_prior must be positive and sum to 1, got {reprlib.repr(prior.tolist())}.")
    return prior


def _validate_costs(value: Any, labels: Any) -> tk.Array:
    costs = _validate_array("cost_matrix", value, labels.shape * 2, labels)
    if costs.min() < 0 or costs.diagonal().any():
        raise tk.ParameterError(
            "cost_matrix must have 0 on its diagonal, for correct predictions, and no negative cost."
        )
    if len(labels) > 1 and not (has_cost := costs.any(axis=1)).all():
        raise tk.ParameterError(
            f"cost_matrix has no cost for misclassifying the class {labels.tolist()[has_cost.argmin()]!r}. "
            "Give each row a positive cost; rows are true classes, and columns are predicted classes."
        )
    return costs
