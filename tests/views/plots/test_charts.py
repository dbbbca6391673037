import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.tree import DecisionTreeRegressor

import treekit as tk
from treekit.views.colours import get_class_colours


@pytest.mark.parametrize("recipe", ["default", "cart"])
def test_steps_are_the_predictions(recipe):
    X, y = tk.load_dataset("faithful")
    X = X.astype(float).mask(X.index.to_series() % 20 == 0, axis=0)
    model = tk.TreeRegressor(recipe).fit(X, y)
    ax = tk.plot_steps(model, X, y)
    heights, edges, _ = ax.patches[0].get_data()
    cells = np.where(X.waiting.isna(), -1, edges.searchsorted(X.waiting) - 1)
    assert heights[cells] == pytest.approx(model.predict(X))
    assert ax.get_xticklabels()[-1].get_text() == "missing"


def test_regions_match_predictions_with_other_features_fixed():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = tk.TreeRegressor(max_depth=4).fit(X, y)
    ax = tk.plot_regions(model, X, y, features=["s5", 2])
    mesh = ax.collections[0]
    x_edges = mesh.get_coordinates()[0, :, 0]
    y_edges = mesh.get_coordinates()[:, 0, 1]
    fixed_X = X.assign(**X.quantile(0.5, interpolation="lower").drop(["s5", "bmi"]))
    drawn = np.asarray(mesh.get_array())[y_edges.searchsorted(X.bmi) - 1, x_edges.searchsorted(X.s5) - 1]
    assert drawn == pytest.approx(model.predict(fixed_X))
    assert ax.get_title().startswith("with ")


@pytest.mark.parametrize("plot", [tk.plot_steps, tk.plot_regions])
def test_legend_lists_every_class(edge_case_data, plot):
    ax = plot(tk.TreeClassifier("c45").fit(*edge_case_data), *edge_case_data)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == sorted(set(edge_case_data[1]))
    assert ax.figure.bbox.count_contains(ax.get_legend().get_window_extent().corners()) == 4


def test_importances_add_up(edge_case_data):
    model = tk.TreeClassifier().fit(*edge_case_data)
    ax = tk.plot_importances(model, max_features=1)
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches] == sorted(model.feature_importances_, reverse=True)
    assert ax.get_yticklabels()[1].get_text() == "1 other feature"


def test_pruning_path_matches_scikit_learn():
    X, y = load_diabetes(return_X_y=True)
    expected = DecisionTreeRegressor(max_depth=3).cost_complexity_pruning_path(X, y).impurities
    ax = tk.plot_pruning_path(tk.TreeRegressor("sklearn", max_depth=3).fit(X, y).tree_)
    assert sorted(ax.lines[0].get_ydata()) == pytest.approx(expected)


def test_pruning_path_shows_the_size_table():
    X, y = load_diabetes(return_X_y=True)
    model = tk.TreeRegressor("cart").fit(X, y)
    assert list(tk.plot_pruning_path(model).lines[0].get_ydata()) == list(model.size_table_.rel_error)
    table = model.set_params(pruning__select="1se").fit(X, y).size_table_
    bars = np.array(tk.plot_pruning_path(model).collections[0].get_segments())
    assert bars[:, 1, 1] == pytest.approx(table.cv_error + table.cv_standard_error)


@pytest.mark.parametrize("model", [tk.TreeClassifier(max_depth=0), tk.TreeRegressor(max_depth=0)])
def test_a_single_leaf_draws(model):
    X, y = pd.DataFrame({"day": pd.date_range("2020", periods=3), "same": 0.0}), [1, 1, 1]
    model.fit(X, y)
    drawn = [plot(model) for plot in (tk.plot_tree, tk.plot_importances, tk.plot_pruning_path)]
    for ax in (*drawn, tk.plot_steps(model, X, y), tk.plot_regions(model, X, y)):
        ax.figure.canvas.draw()
        assert ax.has_data()


def test_errors_name_the_invalid_argument():
    X, y = tk.load_dataset("iris")
    model = tk.TreeClassifier().fit(X[:100], y[:100])
    with pytest.raises(tk.DataError, match="Iris-virginica"):
        tk.plot_steps(model, X, y)
    with pytest.raises(tk.ParameterError, match="petallength"):
        tk.plot_steps(model, X[:100], y[:100], feature="petal")
    with pytest.raises(tk.ParameterError, match="2 different"):
        tk.plot_regions(model, X[:100], y[:100], features=[0, 0])


def test_colours_differ_and_do_not_depend_on_their_number():
    assert len(set(get_class_colours(64))) == 64
    assert get_class_colours(100)[:3] == get_class_colours(3) == ["#0072b2", "#e69f00", "#009e73"]
