import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import sem
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import treekit as tk


def draw(grid, parameter=None):
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=3).fit(*load_iris(return_X_y=True))
    return search, tk.plot_search(search, parameter, ax=Figure().subplots())


def test_points_and_bars_are_the_mean_and_standard_error_of_the_folds():
    search, ax = draw({"max_depth": [1, 2, 4]})
    folds = np.array([search.cv_results_[f"split{k}_test_score"] for k in range(3)])
    points, _, (bars,) = ax.containers[0]
    assert list(points.get_xdata()) == [1, 2, 4]
    assert list(points.get_ydata()) == pytest.approx(folds.mean(axis=0))
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()] == pytest.approx(sem(folds))
    (ring,) = ax.findobj(lambda artist: artist.get_gid() == "winner")
    assert ring.get_xydata().tolist() == [[search.best_params_["max_depth"], search.best_score_]]


def test_none_follows_the_numbers_and_a_third_parameter_is_held():
    grid = {"max_depth": [None, 3, 1], "criterion": ["gini", "entropy"], "min_samples_leaf": [1, 30]}
    search, ax = draw(grid)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "3", "None"]
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["criterion = gini", "criterion = entropy"]
    assert ax.get_title("left") == f"with min_samples_leaf={search.best_params_['min_samples_leaf']}"


def test_values_may_be_unhashable_or_absent():
    _, ax = draw([{"class_weight": [{0: 2}, "balanced"]}, {"max_depth": [1]}])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["{0: 2}", "balanced", "(not set)"]


def test_invalid_arguments_report_the_cause():
    with pytest.raises(tk.ParameterError, match="Choose from 'max_depth'"):
        draw({"max_depth": [1]}, "depth")
    with pytest.raises(tk.ParameterError, match="fit first"):
        tk.plot_search(GridSearchCV(DecisionTreeClassifier(), {}))
