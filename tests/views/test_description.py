import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid

import treekit as tk
from tests.views.mixed import fit_model, make_dataset, parametrize_cases


@parametrize_cases
def test_before_and_after_fitting(case):
    model = fit_model(case)
    before = tk.describe(clone(model))
    after = tk.describe(model)
    assert (before.is_trained, before.n_leaves, after.is_trained, after.n_samples) == (False, None, True, 150)
    assert (before.task, before.hyperparameters) == (after.task, after.hyperparameters)
    assert (after.n_leaves, after.depth) == (model.get_n_leaves(), model.get_depth())
    assert after.input_types == {"a": "numeric", "b": "numeric", "c": "categorical", "d": "categorical"}
    assert after.importances == dict(zip("abcd", model.feature_importances_, strict=True))
    assert all(text in repr(after) for _, text in after.facts())


@parametrize_cases
def test_every_point_of_the_search_domain_is_valid(case):
    model = fit_model(case)
    grid = ParameterGrid(model.get_search_domain())
    assert 20 <= len(grid) <= 300
    assert len({repr(clone(model).set_params(**point).get_parts()) for point in grid}) == len(grid)


def test_grid_search_accepts_the_search_domain():
    X, y = make_dataset(0, 60, 0.1)
    model = tk.TreeClassifier("c45")
    search = GridSearchCV(model, model.get_search_domain(), cv=2, error_score="raise").fit(X, y > 5)
    assert search.best_params_.keys() == {"min_samples_leaf", "pruning__confidence", "pruning__subtree_raising"}


def test_auto_is_resolved_and_feature_names_apply():
    model = tk.TreeRegressor(min_samples_split=2, random_state=3).fit([[0, 1], [0, 2]], [1, 2])
    assert tk.describe(model).hyperparameters.items() >= {"max_depth": 10, "random_state": 3}.items()
    assert tk.describe(model.tree_, ["u", "v"]).features_used == ("v",)
    with pytest.raises(tk.ParameterError):
        tk.describe(tk.TreeClassifier("nonesuch"))
