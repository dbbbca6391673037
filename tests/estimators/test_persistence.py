"""Pickles record treekit's version, and a saved model loads."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import treekit as tk

MODELS = [tk.TreeClassifier(), tk.ForestClassifier(), tk.BoostedRegressor(), tk.TreeSearchCV(tk.TreeRegressor())]


@pytest.mark.parametrize("model", MODELS)
def test_unpickling_warns_only_under_another_version(model, monkeypatch, recwarn):
    version = tk.__version__
    content = pickle.dumps(model)
    assert vars(pickle.loads(content)).keys() == vars(model).keys()
    assert not recwarn
    monkeypatch.setattr(tk, "__version__", "99.0")
    with pytest.warns(tk.TreekitWarning, match=f"pickled with treekit {version}, but this is treekit 99.0") as caught:
        pickle.loads(content)
    assert any(type(model).__name__ in str(record.message) for record in caught)


def test_intervals_across_a_change_of_utc_offset_load(tmp_path):
    y = pd.interval_range(pd.Timestamp("2020-01-01", tz="Europe/Paris"), periods=2, freq="6MS")
    tk.save(tk.TreeClassifier("sklearn").fit([[0], [1]], y), tmp_path / "model.json")
    assert tk.load(tmp_path / "model.json").predict([[0], [1]]).tolist() == y.tolist()


@pytest.mark.parametrize("recipe", ["c45", "cart", "default"])
@pytest.mark.parametrize("weight", [1e307, 1e305, 5e-324])
def test_extreme_weights_predict_like_moderate_ones(recipe, weight, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = X[:, 0] > rng.normal(size=200)
    X[::7, 0] = np.nan
    # C4.5 reads weights as counts, so the reference must be on the same side of 1.
    mantissa, exponent = np.frexp(weight)
    expected = tk.TreeClassifier(recipe).fit(X, y, np.ldexp(mantissa, 150 * np.sign(exponent))).predict_proba(X)
    model = tk.TreeClassifier(recipe).fit(X, y, weight)
    tk.save(model, tmp_path / "model.json")
    for candidate in (tk.load(tmp_path / "model.json"), model):
        np.testing.assert_allclose(candidate.predict_proba(X), expected)
    assert np.isfinite(tk.fill_leaves(model, X, y, weight).predict_proba(X)).all()
    assert model.score(X, y, weight) == pytest.approx(model.score(X, y))


def test_importances_do_not_overflow_with_huge_weights():
    model = tk.TreeRegressor("sklearn").fit([[0, 0], [0, 1]], [0, 1e6], 1e305)
    assert model.feature_importances_.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"n_jobs": 1.5}, "n_jobs"),
        ({"min_gain": Decimal("1e5000")}, "exponent"),
        ({"class_weight": {(lambda: 0): 1, (lambda: 1): 2}}, "repeated"),
    ],
)
def test_save_rejects_a_model_that_would_not_load(parameters, cause, tmp_path):
    model = tk.TreeClassifier("sklearn").fit([[0], [1]], [0, 1]).set_params(**parameters)
    with pytest.raises(tk.ModelFileError, match=cause):
        tk.save(model, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
