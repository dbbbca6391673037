import datetime
import itertools
import operator
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import treekit as tk
from treekit import ask

ROWS = [
    dict(zip(("km", "sky", "late"), values, strict=True))
    for values in itertools.product([None, -1, 0, 0.5, 1, 2, 3], [None, *"abcz"], [None, True, False])
]


@st.composite
def generate_rules_and_reference(draw, depth=3):
    """Return rules, and the same as plain Python."""
    if depth < 3 and (not depth or draw(st.booleans())):
        prediction = draw(st.sampled_from("pqr"))
        return prediction, lambda row: prediction
    column = draw(st.sampled_from(["km", "sky", "late"]))
    branches = []
    question = ask(column)
    points = {"km": [0, 1, 2], "sky": "abc", "late": [True]}[column]
    for point in sorted(draw(st.sets(st.sampled_from(points), min_size=1))):
        then, function = draw(generate_rules_and_reference(depth - 1))
        if column != "km":
            question = question.when(point, then=then)
            compare = operator.eq
        elif draw(st.booleans()):
            question = question.up_to(point, then)
            compare = operator.le
        else:
            question = question.below(point, then)
            compare = operator.lt
        branches.append((lambda x, compare=compare, point=point: x is not None and compare(x, point), function))
    if column == "km" and draw(st.booleans()):
        then, function = draw(generate_rules_and_reference(depth - 1))
        question = question.missing(then)
        branches.append((lambda x: x is None, function))
    then, default_function = draw(generate_rules_and_reference(depth - 1))
    return question.otherwise(then), lambda row: next(
        (f for condition, f in branches if condition(row[column])), default_function
    )(row)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(generate_rules_and_reference())
def test_a_written_tree_follows_its_rules_also_when_filled(case):
    rules, function = case
    model = tk.write_tree(rules)
    X = pd.DataFrame(ROWS)
    expected = list(map(function, ROWS))
    assert model.predict(X).tolist() == [model.predict_one(row) for row in ROWS] == expected
    assert tk.fill_leaves(model, X, expected).predict(X).tolist() == expected


def test_a_tree_without_rows_predicts_prints_and_saves(tmp_path):
    model = tk.write_tree(ask("late").yes(10.0).no(ask("km").below(0, 1.0).up_to(2, 2.0).otherwise(3.0)))
    tk.save(model, tmp_path / "model.json")
    for restored in (model, tk.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert restored.predict([[1, 0], [0, 0], [None, 0]]).tolist() == [10, 2, 6]
        assert restored.feature_importances_.tolist() == [0, 0]
        assert "km < 0: 1\n" in str(restored.tree_)
        assert "0 rows" not in str(restored.tree_)
    assert tk.cut_back(model, 2).predict_one([False, 9]) == 2


def test_dates_and_the_order_of_columns():
    day = datetime.date(2020, 1, 1)
    model = tk.write_tree(ask("day").below(day, "old").otherwise("new"), columns=["id", "day"])
    assert model.predict([[1, datetime.date(2019, 12, 31)], [2, day]]).tolist() == ["old", "new"]
    assert "day < 2020-01-01" in str(model.tree_)


def test_a_deep_chain():
    rules = -1.0
    for step in reversed(range(2000)):
        rules = ask("x").up_to(step, float(step)).otherwise(rules)
    assert tk.write_tree(rules).predict([[1500.5], [5000]]).tolist() == [1501, -1]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (lambda: ask("x").up_to(1, "a").when("b", then="b"), "both as numbers and as categories"),
        (lambda: ask("x").up_to(1, "a").otherwise(ask("x").yes("a").no("b")), "both as numbers and as categories"),
        (lambda: ask("x").when(1, then="a").when(1.0, then="b"), "twice"),
        (lambda: ask("x").up_to(2, "a").up_to(1, "b"), "ascending order"),
        (lambda: ask("x").up_to("2", "a"), "finite number"),
        (lambda: ask("x").up_to(2, "a"), "otherwise"),
        (lambda: ask("x").otherwise("a").yes("b"), "has a branch after"),
        (lambda: ask("x").yes("a"), "only one branch"),
        (lambda: ask("x").yes("a", or_missing=True).missing("b"), "two branches"),
        (lambda: ask("x").when("a", then="a").missing("b").otherwise("c"), "unknown category as missing"),
        (lambda: ask("x").yes(1).no(0), "task="),
        (lambda: ask("x").yes("a").no(1), "mixes"),
        (lambda: ask("x").yes("a").no(None), "open leaf"),
    ],
)
def test_invalid_rules_are_rejected(rules, message):
    with pytest.raises(tk.ParameterError, match=message):
        tk.write_tree(rules())


def test_filling_takes_weighted_means_and_keeps_unreached_predictions():
    outline = tk.write_tree(ask("sky").when("a", then=1.0).when("b", then=7.0).otherwise(...))
    with pytest.raises(NotFittedError, match="open leaves"):
        outline.predict([["a"]])
    X = pd.DataFrame({"junk": [1, "x", 2, 3, 4], "sky": [*"aacde"]})
    y = [2, 6, 10, 20, 99]
    for keep, first in ((False, 5), (True, 1)):
        filled = tk.fill_leaves(outline, X, y, [1, 3, 1, 1, 0], keep_written=keep)
        assert filled.predict([["a"], ["b"], ["z"]]).tolist() == [first, 7, 15]


def test_filling_open_leaves_of_a_yes_no_question_from_zeros_and_ones():
    outline = tk.write_tree(ask("late").yes(...).no(...), task="classification")
    assert tk.fill_leaves(outline, [[1], [0]], [5, 6]).predict([[True], [False]]).tolist() == [5, 6]


def make_sample(task, n=200):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"noise": 0.0, "sky": random.choice(list("abc"), n), "age": random.random(n)})
    X["km"] = np.where(random.random(n) < 0.1, np.nan, random.random(n))
    y = 2.0 * (X.km > 0.5) + (X.age > 0.3) + (X.sky == "b") + (random.random(n) < 0.1)
    return X, y if task is tk.TreeRegressor else y.map("class {:.0f}".format)


@pytest.mark.parametrize("task", [tk.TreeClassifier, tk.TreeRegressor])
def test_a_grown_leaf_is_the_tree_of_its_rows(task):
    X, y = make_sample(task)
    prediction = 0.5 if task is tk.TreeRegressor else "written"
    model = tk.write_tree(ask("km").up_to(0.5, prediction).otherwise(prediction))
    grown = tk.grow_leaf(model, 1, X, y, max_depth=2)
    inside = X.km <= 0.5
    assert grown.predict(X[inside]).tolist() == task(max_depth=2).fit(X[inside], y[inside]).predict(X[inside]).tolist()
    assert set(grown.predict(X[~inside])) == set(model.predict(X)) == {prediction}
    assert set(grown.feature_names_in_) == {"km", "sky", "age"}
    assert grown.tree_.n_rows[:3].tolist() == [len(X), inside.sum(), (~inside).sum()]


@pytest.mark.parametrize(
    ("task", "recipe"),
    [(tk.TreeRegressor, "cart"), *((tk.TreeClassifier, recipe) for recipe in ("default", "id3", "c45", "cart"))],
)
def test_changes_to_grown_trees(task, recipe):
    X, y = make_sample(task)
    model = task(recipe, max_depth=2).fit(X, y)
    text = str(model.tree_)
    assert str(tk.fill_leaves(model, X, y).tree_) == text
    stump = tk.cut_back(model, 0)
    assert stump.get_n_leaves() == 1
    assert str(tk.grow_leaf(stump, 0, X, y).tree_) == text
    leaf = np.bincount(model.apply(X)).argmax()
    grown = tk.grow_leaf(model, leaf, X, y)
    outside = model.decision_path(X).toarray()[:, leaf] == 0
    assert grown.predict(X[outside]).tolist() == model.predict(X[outside]).tolist()
    assert str(model.tree_) == text


def test_a_new_category_stays_missing_at_an_ordinal_threshold():
    sizes = pd.DataFrame({"size": pd.Categorical([*"ssssml"], list("sml"), ordered=True)})
    model = tk.TreeRegressor().fit(sizes, [0, 0, 0, 0, 1, 1])
    cut = tk.Splits.at_thresholds(0, 0.5).replace(missing=np.array([0]))
    model.tree_ = model.tree_.replace(splits=model.tree_.splits.put(np.array([0]), cut))
    X = pd.DataFrame({"size": ["s", "l", "new"]})
    assert tk.fill_leaves(model, X, [0, 1, 4]).predict(X).tolist() == [2, 1, 2]


def test_invalid_nodes_and_data_are_rejected():
    model = tk.write_tree(ask("x").up_to(1, "a").otherwise("b"))
    for change, message in [
        (lambda: tk.cut_back(model, -1), "from 0 to 2"),
        (lambda: tk.cut_back(model, tk.cut_back(model, 0).tree_.root), "another model"),
        (lambda: tk.grow_leaf(model, 0, [[0]], ["a"]), "not a leaf"),
        (lambda: tk.grow_leaf(model, 2, [[0]], ["a"]), "None of these rows"),
        (lambda: tk.fill_leaves(model, [[0]], [1]), "kind of label"),
    ]:
        with pytest.raises(tk.TreekitError, match=message):
            change()


def test_views_of_a_written_tree():
    by_km = ask("km").up_to(0, "p", or_missing=True).below(2, "q").otherwise("r")
    model = tk.write_tree(ask("sky").when("a", "b", then=by_km).otherwise(ask("late").yes("p").no("q")))
    exported = {}
    exec(tk.to_python(model), exported)
    assert [exported["predict"](row) for row in ROWS] == [model.predict_one(row) for row in ROWS]
    for text in (str(model.tree_), tk.to_rules(model), tk.to_html(model)):
        assert "sky is anything else" in text
        assert "0 or missing" in text
        assert "0 rows" not in text
    with pytest.raises(tk.ParameterError, match="by hand"):
        tk.why(model, pd.DataFrame(ROWS), ["p"] * len(ROWS))
