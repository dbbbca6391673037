"""A written tree under `clone`, `fit` and cross-validation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_predict

import treekit as tk

RNG = np.random.default_rng(0)
X = pd.DataFrame({"km": RNG.uniform(0, 10, 90), "sky": RNG.choice(["dry", "rain", None], 90), "age": RNG.random(90)})
Y = np.where(X["km"] + 4 * X["age"] + RNG.normal(size=90) > 7, "bus", "walk")
FOLDS = list(KFold(3).split(X))
BY_SKY = tk.ask("sky").when("dry", then="bike").when("rain", then="walk")
RULES = tk.ask("km").up_to(3, "bus").otherwise(BY_SKY)


def save_and_load(model, directory):
    tk.save(model, directory / "model.json")
    return tk.load(directory / "model.json")


@pytest.mark.parametrize("restore", [lambda model, _: pickle.loads(pickle.dumps(model)), save_and_load])
def test_written_predictions_survive_cross_validation(restore, tmp_path):
    written = tk.write_tree(RULES)
    for model in (written, tk.cut_back(written, 2)):
        expected = model.predict(X).tolist()
        model = restore(model, tmp_path)
        assert clone(model).predict(X).tolist() == expected
        assert cross_val_predict(model, X, Y).tolist() == expected
        refitted = restore(clone(model).fit(X, Y), tmp_path)
        assert refitted.tree_.n_rows[0] == 90
        assert clone(refitted).fit(X[:9], Y[:9]).predict(X).tolist() == expected


def test_search_and_compare_score_the_rules(tmp_path):
    model = tk.write_tree(RULES)
    expected = pytest.approx(np.mean(model.predict(X) == Y))
    assert tk.TreeSearchCV(model, {"max_depth": [1, 2]}, FOLDS).fit(X, Y).best_score_ == expected
    other = tk.write_tree(tk.ask("km").up_to(5, "walk").otherwise("bus"))
    for _ in range(2):
        scores = tk.compare({"rules": model, "other": other}, {"trips": (X, Y)}, FOLDS, store=tmp_path).scores
        assert scores.iloc[0].tolist() == [expected, pytest.approx(other.score(X, Y))]
        assert len(list(tmp_path.rglob("*.json"))) == 6


def test_open_leaves_are_learned_from_the_training_fold():
    outline = tk.write_tree(tk.ask("km").up_to(3, 0.5).otherwise(...))
    y = X["age"].to_numpy()
    is_far = X["km"].to_numpy() > 3
    expected = np.concatenate([np.where(is_far[test], y[train][is_far[train]].mean(), 0.5) for train, test in FOLDS])
    for model in (outline, clone(outline).fit(X, y), tk.fill_leaves(outline, X, y, keep_written=True)):
        with pytest.raises(NotFittedError):
            clone(model).predict(X)
        np.testing.assert_allclose(cross_val_predict(model, X, y, cv=FOLDS), expected)


def test_grown_subtrees_are_grown_again_on_the_training_fold(tmp_path):
    def build_model(X, y):
        model = tk.write_tree(tk.ask("km").up_to(5, "walk").otherwise("bus"))
        model = tk.grow_leaf(model, 2, X, y, recipe="sklearn", max_depth=1)
        return tk.grow_leaf(model, 1, X, y, recipe="sklearn")

    numeric = X[["km", "age"]]
    expected = [build_model(numeric.iloc[train], Y[train]).predict(numeric.iloc[test]) for train, test in FOLDS]
    model = save_and_load(build_model(numeric, Y), tmp_path)
    assert cross_val_predict(model, numeric, Y, cv=FOLDS).tolist() == np.concatenate(expected).tolist()


def test_an_edited_learned_tree_is_regrown():
    model = tk.TreeClassifier(max_depth=2).fit(X, Y)
    assert str(tk.cut_back(tk.fill_leaves(model, X, Y), 0).fit(X, Y).tree_) == str(model.tree_)


def test_fit_keeps_matching_respelled_categories():
    model = tk.write_tree(BY_SKY).fit(pd.DataFrame({"sky": ["DRY", "Rain", "Rain"]}), ["bus"] * 3)
    assert model.tree_.n_rows.tolist() == [3, 1, 2]


def test_ensembles_reject_a_written_tree():
    with pytest.raises(tk.ParameterError, match="write_tree"):
        tk.ForestClassifier(tk.write_tree(RULES)).fit(X, Y)
