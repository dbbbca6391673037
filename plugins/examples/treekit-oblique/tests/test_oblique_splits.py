import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from treekit_oblique import Oblique

import treekit as tk
from treekit.testing import check_strategy


def make_oblique_data(n=400, missing_rate=0.0, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    y = X[:, 0] - 2 * X[:, 1] + noise * random.normal(size=n) > 0.5
    X[random.random(X.shape) < missing_rate] = np.nan
    return X, y


def fit_stump(X, y, **fit):
    return tk.TreeClassifier(splitter=Oblique(max_terms=2, ridge=1e-9), max_depth=1).fit(X, y, **fit)


def get_root_hyperplane(model):
    return model.tree_.splits.custom[0]


def test_the_direction_is_fishers_discriminant():
    X, y = make_oblique_data()
    model = fit_stump(X, y)
    fisher = LinearDiscriminantAnalysis().fit(X[:, :2], y).coef_[0]
    assert get_root_hyperplane(model).columns == (1, 0)
    assert get_root_hyperplane(model).weights == pytest.approx((1, fisher[0] / fisher[1]), abs=1e-3)
    assert model.score(*make_oblique_data(seed=1)) > 0.96
    assert model.feature_importances_.tolist() == [0.5, 0.5, 0]


def test_regression_finds_the_direction_of_a_linear_target():
    X, _ = make_oblique_data()
    model = tk.TreeRegressor(splitter="oblique", max_depth=1).set_params(splitter__max_terms=2)
    assert get_root_hyperplane(model.fit(X, 4 * X[:, 2] - X[:, 0])).weights == (1, -0.25)


def test_printed_condition_matches_routing():
    X, y = make_oblique_data()
    model = fit_stump(X, y)
    left_condition = get_root_hyperplane(model).describe(["x0", "x1", "x2"])[0]
    assert left_condition in str(model.tree_)
    assert (eval(left_condition, {"x0": X[:, 0], "x1": X[:, 1]}) == (model.apply(X) == 1)).all()


@pytest.mark.parametrize("label", [False, True])
def test_missing_values_take_the_best_branch(label):
    X, y = make_oblique_data()
    X[:20, 0] = np.nan
    y[:20] = label
    model = fit_stump(X, y)
    assert 0 in get_root_hyperplane(model).columns
    assert model.predict([[np.nan, 9, 0], [np.nan, -9, 0]]).tolist() == [label, label]


def test_weights_count_as_repeated_rows():
    X, y = make_oblique_data(noise=1)
    weight = np.arange(len(y)) % 3 + 1
    assert get_root_hyperplane(fit_stump(X, y, sample_weight=weight)) == get_root_hyperplane(
        fit_stump(X.repeat(weight, 0), y.repeat(weight))
    )


@pytest.mark.parametrize("recipe", ["default", "id3", "c45", "cart"])
def test_a_saved_model_reads_and_predicts_the_same(tmp_path, recipe):
    X, y = make_oblique_data(missing_rate=0.05)
    model = tk.TreeClassifier(recipe, splitter="oblique").fit(X, y)
    tk.save(model, tmp_path / "model.json")
    loaded = tk.load(tmp_path / "model.json")
    assert get_root_hyperplane(loaded) == get_root_hyperplane(model) is not None
    assert str(loaded.tree_) == str(model.tree_)
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()


def test_loading_names_the_package_when_it_is_absent(tmp_path):
    tk.save(fit_stump(*make_oblique_data()), path := tmp_path / "model.json")
    path.write_text(path.read_text().replace("treekit-oblique:", "treekit-absent:"))
    with pytest.raises(tk.ModelFileError, match="needs the package treekit-absent, which is not installed"):
        tk.load(path)


@pytest.mark.parametrize(
    "pruning", [{"ccp_alpha": 0.01}, *({"pruning": name} for name in ("reduced_error", "pessimistic", "cp"))]
)
def test_pruners_reduce_the_leaf_count(pruning):
    X, y = make_oblique_data(missing_rate=0.02, noise=1)
    model = tk.TreeClassifier("sklearn", splitter="oblique", random_state=0)
    full = model.fit(X, y).get_n_leaves()
    assert model.set_params(**pruning).fit(X, y).get_n_leaves() < full
    assert get_root_hyperplane(model) is not None
    assert model.score(*make_oblique_data(seed=1)) > 0.8


def test_passes_check_strategy():
    check_strategy(Oblique())
