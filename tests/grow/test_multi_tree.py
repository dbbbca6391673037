"""Trees grown together on one sorted table equal trees grown one by one."""

import numpy as np
import pytest

import treekit as tk
from tests.grow.samples import generate_data
from treekit.grow.multi_tree import grow_on_samples
from treekit.grow.shared_state import SharedState
from treekit.runtime.threads import Workers


def grown(model, X, y, weights, first_number=0):
    return list(
        grow_on_samples(
            model.make_table(X, y), model._get_hooks(), np.array(weights), SharedState(), Workers(), 7, first_number
        )
    )


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.splits.feature, theirs.splits.feature)
    np.testing.assert_array_equal(ours.splits.cut, theirs.splits.cut)
    np.testing.assert_allclose(ours.value, theirs.value)


@pytest.mark.parametrize(
    ("task", "recipe"),
    [("classification", "default"), ("regression", "sklearn"), ("classification", "c45"), ("regression", "cart")],
)
def test_a_sample_gives_the_tree_of_its_weights(task, recipe):
    X, y, _ = generate_data(1, task, "unit", n=200)
    weights = [*np.random.default_rng(0).poisson(1, (4, 200)).astype(float), np.ones(200)]
    model = (tk.TreeClassifier if task == "classification" else tk.TreeRegressor)(recipe)
    for weight, tree in zip(weights, grown(model, X, y, weights), strict=True):
        assert_same(tree, model.fit(X, y, weight).tree_)


def test_draws_do_not_depend_on_the_neighbours():
    X, y, _ = generate_data(2, "classification", "unit", n=200)
    model, weights = tk.TreeClassifier("sklearn", max_features=1), [np.ones(200)] * 3
    together = grown(model, X, y, weights)
    assert_same(together[2], grown(model, X, y, weights[:1], first_number=2)[0])
    assert not np.array_equal(together[0].splits.feature, together[1].splits.feature)
