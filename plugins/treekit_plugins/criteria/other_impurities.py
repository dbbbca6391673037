"""Classification impurities other than Gini and Shannon entropy."""

import attrs
import numpy as np

import treekit as tk

_MIN_POSITIVE = 1e-300


@attrs.frozen
class Misclassification(tk.AdditiveCriterion):
    """The misclassification rate, 1 − max p (Breiman, Friedman, Olshen and Stone 1984, section 4.1)."""

    tasks = ("classification",)
    concave = thread_safe = True
    node_by_node = True

    def total_loss(self, sums: tk.Array) -> tk.Array:
        return sums.sum(axis=0) - sums.max(axis=0)


@attrs.frozen
class Tsallis(tk.CountCriterion):
    """The entropy (1 − Σp^q) / (q − 1) of Tsallis (1988). q = 1 is Shannon's in nats, and q = 2 is Gini."""

    q: float = attrs.field(default=1.5, validator=tk.number(0, 100, exclusive=True))
    concave = thread_safe = True
    node_by_node = True

    @property
    def compiled(self) -> bool:
        """For q > 2, the rounding error of a running sum of powers would exceed the sum of a small branch."""
        return self.q <= 2

    def term(self, class_weight: tk.Array) -> tk.Array:
        log = np.log(np.maximum(class_weight, _MIN_POSITIVE))
        return class_weight * (log if self.q == 1 else np.expm1((self.q - 1) * log) / (self.q - 1))

    def scale(self, weight: tk.Array) -> tk.Array:
        return -(weight ** (1 - self.q))

    def offset(self, weight: tk.Array) -> tk.Array:
        return -self.scale(weight) * self.term(weight)

    def total_loss(self, sums: tk.Array) -> tk.Array:
        # Equal to the tabulated loss, but computed from class fractions, whose powers cannot overflow.
        sums = np.maximum(sums, 0)
        weight = sums.sum(axis=0)
        return 0 - weight * self.term(sums / np.maximum(weight, _MIN_POSITIVE)).sum(axis=0)


@attrs.frozen
class Renyi(tk.AdditiveCriterion):
    """The entropy log₂(Σp^alpha) / (1 − alpha) of Rényi (1961), in bits. alpha = 1 is Shannon's."""

    alpha: float = attrs.field(default=0.5, validator=tk.number(0, 100, exclusive=True))
    tasks = ("classification",)
    thread_safe = True
    node_by_node = True

    @property
    def concave(self) -> bool:
        return self.alpha <= 1

    def total_loss(self, sums: tk.Array) -> tk.Array:
        if abs(self.alpha - 1) < 0.1:
            # Near 1, Σp^alpha − 1 loses precision, so use the expm1 form in Tsallis.
            weight = np.maximum(sums.sum(axis=0), _MIN_POSITIVE)
            power = 1 - self.alpha
            total = Tsallis(self.alpha).total_loss(sums)
            return (weight * np.log1p(power * total / weight) / power if power else total) / np.log(2)
        sums = np.maximum(sums, 0)
        weight = sums.sum(axis=0)
        largest = np.maximum(sums.max(axis=0), _MIN_POSITIVE)
        log_sum = np.log2(np.maximum(((sums / largest) ** self.alpha).sum(axis=0), 1))
        return weight * (log_sum - self.alpha * np.log2(np.maximum(weight / largest, 1))) / (1 - self.alpha) + 0.0
