import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold

import treekit as tk

CLASSIFIERS = {
    **{recipe: tk.TreeClassifier(recipe) for recipe in ("default", "sklearn", "full", "id3", "c45", "cart")},
    "fractions": tk.TreeClassifier("sklearn", min_samples_leaf=0.031, min_weight_fraction_leaf=0.02),
    "decrease": tk.TreeClassifier("sklearn", min_gain=0.005),
    "random": tk.TreeClassifier("sklearn", splitter="random", max_features=2),
    "bins": tk.TreeClassifier("sklearn", splitter="quantile_bins", strategy_params={"splitter__n_bins": 5}),
    "custom": tk.TreeClassifier(criterion=tk.Impurity(lambda p: 1 - (p**1.5).sum(axis=0), concave=True)),
}


def make_data(seed):
    """One class and one category are so rare that some training folds lack them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=163), "b": rng.integers(0, 9, 163), "c": rng.choice(list("uvw"), 163)})
    signal = X["a"] + (X["c"] == "u") + rng.normal(size=163)
    X.loc[rng.random(163) < 0.1, "a"] = np.nan
    X.loc[5, "c"] = "rare"
    return X, signal.to_numpy()


def assert_equals_refitting(models, X, y, scoring):
    folds = list(KFold(7, shuffle=True, random_state=0).split(X))
    study = tk.compare(models, {"data": (X, y)}, cv=folds, scoring=scoring, random_state=3, n_jobs=1)
    for row in study.folds.itertuples():
        train, test = folds[row.fold]
        model = clone(models[row.method]).set_params(random_state=3).fit(X.iloc[train], y[train])
        assert row.n_leaves == model.get_n_leaves(), row
        assert row.score == pytest.approx(get_scorer(scoring)(model, X.iloc[test], y[test]), abs=1e-12), row
    return study.folds


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning", "ignore:y_pred contains classes")
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_classification_equals_refitting(scoring):
    X, signal = make_data(0)
    y = np.where(signal > 0.3, "high", "low")
    y[9] = "odd"
    fit_times = assert_equals_refitting(CLASSIFIERS, X, y, scoring).groupby("method")["fit_time"].nunique()
    # The folds of a batch share its time.
    assert (fit_times[["default", "sklearn", "custom", "random"]] <= 3).all()
    assert fit_times["bins"] == 7


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error"])
def test_regression_equals_refitting(scoring):
    models = {recipe: tk.TreeRegressor(recipe) for recipe in ("default", "sklearn", "cart")}
    models["median"] = tk.TreeRegressor(criterion="absolute_error")
    assert_equals_refitting(models, *make_data(1), scoring)
