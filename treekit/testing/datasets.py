"""The data that a strategy is checked on."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from treekit.data.table import Task

_N_ROWS = 160


@attrs.frozen(eq=False)
class Dataset:
    """The arguments of one `fit` call, with a description for the report."""

    description: str
    X: Any
    y: Any
    sample_weight: Any = None
    side: Any = None

    @property
    def arguments(self) -> tuple[Any, Any, Any, Any]:
        return self.X, self.y, self.sample_weight, self.side


def generate_datasets(task: Task, side: Mapping[str, Any] | None) -> list[Dataset]:
    """Return a complete data set and one with weights and missing values. Both have ties and positive targets."""
    n_rows = len(next(iter(side.values()))) if side else _N_ROWS
    random = np.random.default_rng(0)
    datasets = []
    for n_classes, has_missing in ((3, False), (2, True)):
        X = pd.DataFrame(
            {
                "smooth": random.normal(size=n_rows),
                "tied": random.integers(8, size=n_rows).astype(float),
                "noise": random.random(n_rows).round(2),
                "colour": random.choice(["blue", "green", "grey", "red"], n_rows),
                "shape": random.choice(["flat", "round"], n_rows),
            }
        )
        signal = X["smooth"] + (X["tied"] > 3) + 1.5 * X["colour"].isin(["blue", "red"]) + (X["shape"] == "flat") / 2
        y = signal.to_numpy() + random.normal(scale=0.6, size=n_rows)
        if task == "classification":
            y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
        else:
            y = y - y.min() + 1
        description = f"{n_classes} classes" if task == "classification" else "regression"
        if has_missing:
            # Multiples of 0.25 sum exactly, so row order cannot change a comparison of weights.
            X = X.mask(random.random(X.shape) < 0.08)
            weights = random.integers(2, 9, n_rows) / 4
            datasets.append(Dataset(f"{description} with weights and missing values", X, y, weights, side))
        else:
            datasets.append(Dataset(description, X, y, None, side))
    return datasets
