import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import treekit as tk
from tests.grow.samples import assert_same_tree, make_full_tree

pytestmark = pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
X, y = load_iris(return_X_y=True)


@parametrize_with_checks([tk.TreeClassifier(), tk.TreeRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    grid = {"treeclassifier__max_depth": [0, 1, 3], "treeclassifier__criterion": ["gini", "entropy"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), tk.TreeClassifier()), grid, cv=3).fit(X, y)
    assert search.best_params_["treeclassifier__max_depth"] == 3
    assert search.best_score_ == cross_val_score(search.best_estimator_, X, y, cv=3).mean() > 0.9


def test_a_lambda_survives_clone_and_pickle():
    model = tk.TreeClassifier(criterion=tk.Impurity(lambda p: 1 - (p**3).sum(axis=0), concave=True)).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert copy.criterion.concave
    assert_same_tree(clone(copy).fit(X, y).tree_, model.tree_)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("missing_rate", [0, 0.1])
@pytest.mark.parametrize("limits", [{}, {"min_samples_split": 0.2}, {"min_weight_fraction_leaf": 0.08}])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss", "squared_error"])
def test_same_leaves_as_scikit_learn(criterion, limits, missing_rate, weighted):
    """The nodes stay large, since scikit-learn breaks ties, which small nodes have, at random."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=600)
    w = rng.uniform(0.5, 2, 600) if weighted else None
    X[rng.random(X.shape) < missing_rate] = np.nan
    params = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 25, **limits}
    if criterion == "squared_error":
        model = make_full_tree("regression")
        reference = DecisionTreeRegressor(random_state=0)
        method = "predict"
    else:
        model = make_full_tree("classification")
        reference = DecisionTreeClassifier(random_state=0)
        method = "predict_proba"
        y = np.digitize(y, [-0.7, 0.7])
    model, reference = (estimator.set_params(**params).fit(X, y, w) for estimator in (model, reference))
    assert_allclose(getattr(model, method)(X), getattr(reference, method)(X))
    assert_allclose(model.feature_importances_, reference.feature_importances_, atol=1e-9)
    assert (model.get_depth(), model.get_n_leaves()) == (reference.get_depth(), reference.get_n_leaves())
