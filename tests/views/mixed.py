"""Models of every recipe, fitted on mixed-type columns with missing values, and rows to predict."""

import functools

import numpy as np
import pandas as pd
import pytest

import treekit as tk

CASES = {
    **{recipe: (tk.TreeClassifier, recipe, {}) for recipe in ("default", "sklearn", "id3", "c45")},
    "cart": (tk.TreeClassifier, "cart", {"min_samples_split": 6}),
    **{f"{recipe} regression": (tk.TreeRegressor, recipe, {}) for recipe in ("default", "sklearn", "cart")},
    "shared subsets": (tk.TreeRegressor, "default", {"missing": "fractional", "max_depth": 5}),
    "own branch": (tk.TreeRegressor, "default", {"missing": "own_branch"}),
}
parametrize_cases = pytest.mark.parametrize("case", CASES)


def make_dataset(seed, row_count, missing_rate, categories="pqrstu", step=1.0):
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 10 / step, row_count) * step
    b = np.clip(a + rng.integers(-3, 4, row_count), 0, 9)
    X = pd.DataFrame(
        {"a": a, "b": b, "c": rng.choice(list(categories), row_count), "d": rng.choice(list("kl"), row_count)}
    )
    y = np.abs(a - 4) + b / 3 + 3 * X.c.isin(["p", "s"]) + (X.d == "k") + rng.normal(size=row_count) / 2
    return X.mask(rng.random(X.shape) < missing_rate), y.to_numpy()


@functools.cache
def fit_model(case):
    estimator_class, recipe, params = CASES[case]
    X, y = make_dataset(0, 150, missing_rate=[0.1, 0, 0.1, 0])
    return estimator_class(recipe, **params).fit(
        X, y if estimator_class is tk.TreeRegressor else np.digitize(y, [4, 7])
    )


def make_test_rows(row_count):
    """Return rows at and between the thresholds, with many missing values and an unseen category."""
    return make_dataset(1, row_count, missing_rate=0.25, categories="pqrstuz", step=0.5)[0]


def get_outputs(model, X):
    """Return the model's probabilities or predictions for `X`, and those of each node."""
    if isinstance(model, tk.TreeClassifier):
        return model.predict_proba(X), model.tree_.outputs["proba"]
    return model.predict(X), model.tree_.outputs["prediction"]
