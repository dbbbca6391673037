import json
import os

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import treekit as tk
from treekit.studies import running
from treekit.studies.problems import read_cv

X, y = IRIS = tk.load_dataset("iris")
TREE = {"tree": tk.TreeClassifier()}
CV = KFold(3, shuffle=True, random_state=1)


def compute_scores(dataset=IRIS, methods=TREE, cv=CV, **options):
    return tk.compare(methods, {"data": dataset}, cv=cv, **options).folds["score"].tolist()


def test_scores_are_those_of_scikit_learn_in_the_order_given():
    methods = {"z": tk.TreeClassifier("c45"), "a": make_pipeline(StandardScaler(), SVC())}
    data = {"integer": IRIS, "half": (X[::2], y[::2])}
    calls = []
    study = tk.compare(methods, data, CV, "f1_macro", progress=lambda *counts: calls.append(counts))
    means = [
        [cross_val_score(m, *d, cv=CV, scoring="f1_macro").mean() for m in methods.values()] for d in data.values()
    ]
    np.testing.assert_allclose(study.scores, means)
    assert (list(study.scores.index), list(study.scores.columns)) == (["integer", "half"], ["z", "a"])
    assert calls == [(done, 12) for done in range(1, 13)]
    train = next(CV.split(X))[0]
    assert study.folds["n_leaves"][0] == methods["z"].fit(X.iloc[train], y.iloc[train]).get_n_leaves()
    assert json.loads(json.dumps(study.provenance, allow_nan=False)) == study.provenance
    assert study.provenance["methods"]["z"]["recipe"] == "c45"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from("aaaabbc"), min_size=2, max_size=60))
def test_default_folds_spread_every_class_evenly(labels):
    labels, n_folds = np.array(labels), min(10, len(labels))
    folds = list(read_cv(None, True, 0).split(labels, labels))
    assert len(folds) == 3 * n_folds
    assert all(sorted([*train, *test]) == list(range(len(labels))) for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds[:n_folds]])) == list(range(len(labels)))
    assert all(np.ptp([(labels[test] == label).sum() for _, test in folds]) <= 1 for label in "abc")


def test_tiny_regression_table_has_an_r2():
    study = tk.compare({"tree": tk.TreeRegressor()}, {"tiny": ([[i] for i in range(7)], list(range(7)))})
    assert (study.scoring, len(study.folds), len(study.failures)) == ("r2", 9, 0)


def test_unseeded_estimators_and_splitters_are_reproducible_and_unchanged():
    methods = {"extra": make_pipeline(ExtraTreeClassifier(max_depth=2)), "forest": RandomForestClassifier(2)}
    cv = KFold(3, shuffle=True)
    assert (
        compute_scores(IRIS, methods, cv)
        == compute_scores(IRIS, methods, cv)
        != compute_scores(IRIS, methods, cv, random_state=1)
    )
    assert cv.random_state is methods["forest"].random_state is None


@pytest.mark.parametrize(
    "form", [np.asarray, lambda X: X.to_numpy().tolist(), pl.from_pandas, pa.table, sparse.coo_matrix]
)
def test_any_form_of_table_can_be_divided_and_stored(form, tmp_path):
    assert (
        compute_scores((form(X), list(y)), store=tmp_path)
        == compute_scores((form(X), list(y)), store=tmp_path)
        == compute_scores()
    )
    assert len(list(tmp_path.rglob("*.json"))) == 3


def test_precomputed_kernel_is_sliced_on_both_axes():
    kernel = X.to_numpy() @ X.to_numpy().T
    svc = SVC(kernel="precomputed")
    assert compute_scores((kernel, y), {"svc": svc}) == cross_val_score(svc, kernel, y, cv=CV).tolist()


@pytest.mark.parametrize("form", [dict, tk.Side, pd.DataFrame])
def test_fit_parameters_follow_their_rows(form):
    class Checks(DummyClassifier):
        def fit(self, X, y, sample_weight, side):
            assert list(X.index) == list(side["row"]) == list(sample_weight)
            return super().fit(X, y, sample_weight)

    rows = np.arange(150)
    expected = [
        DummyClassifier().fit(X.iloc[train], y.iloc[train], train).score(X.iloc[test], y.iloc[test], test)
        for train, test in CV.split(X)
    ]
    dataset = X, y, {"sample_weight": rows, "side": form({"row": rows})}
    assert compute_scores(dataset, {"bare": Checks(), "piped": make_pipeline(Checks())}) == expected * 2


def test_groups_go_to_the_splitter():
    groups = np.arange(150) % 7
    expected = cross_val_score(TREE["tree"], X, y, groups=groups, cv=GroupKFold(3))
    assert compute_scores((X, y, {"groups": groups}), cv=GroupKFold(3)) == expected.tolist()


def test_failed_folds_are_reported_once_and_never_averaged_away():
    class NeedsFirstRow(DummyClassifier):
        def fit(self, X, y):
            X.loc[0]
            return super().fit(X, y)

    with pytest.warns(tk.TreekitWarning, match="1 of 6 fits failed.*'picky' on 'iris': KeyError") as caught:
        study = tk.compare({"picky": NeedsFirstRow(), **TREE}, {"iris": IRIS}, cv=3)
    assert len(caught) == len(study.failures) == 1
    assert study.scores.loc["iris"].isna().tolist() == [True, False]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_backends_agree(backend):
    methods = {"custom": tk.TreeClassifier(criterion=tk.Impurity(lambda p: 1 - p.max(axis=0)))}
    with joblib.parallel_config(backend=backend, n_jobs=2):
        parallel = compute_scores(IRIS, methods)
    assert parallel == compute_scores(IRIS, methods)


def test_only_a_long_study_starts_processes(monkeypatch):
    def process(model, X, y):
        return os.getpid()

    methods = {"dummy": DummyClassifier()}
    assert set(compute_scores(IRIS, methods, 5, scoring=process)) == {os.getpid()}
    monkeypatch.setattr(running, "MIN_PARALLEL_SECONDS", 0)
    monkeypatch.setattr(running, "count_threads", lambda *_: 2)
    here = [pid == os.getpid() for pid in compute_scores(IRIS, methods, 5, scoring=process)]
    assert here == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimators": [SVC()]}, "mapping by name"),
        ({"estimators": {"a": "cart"}}, "must be a scikit-learn estimator"),
        ({"estimators": {**TREE, "b": tk.TreeRegressor()}}, "name a scoring"),
        ({"datasets": {"a": X}}, r"must be \(X, y\)"),
        ({"datasets": {"a": (X, y[1:])}}, "X has 150 rows, but y has 149"),
        ({"datasets": {"a": (X, y, {"side": {"t": [1]}})}}, "but side has 1"),
        ({"datasets": {"a": (X, y, {"groups": y})}}, "GroupKFold"),
        ({"cv": 1}, "cv must be"),
        ({"cv": KFold(200)}, "cannot divide the data set 'iris'"),
        ({"scoring": "acuracy"}, "get_scorer_names"),
        ({"scoring": accuracy_score}, "make_scorer"),
        ({"random_state": None}, "must be an integer"),
        ({"store": __file__}, "must be a directory"),
    ],
)
def test_invalid_arguments_report_the_cause(change, message):
    with pytest.raises(tk.TreekitError, match=message):
        tk.compare(**{"estimators": TREE, "datasets": {"iris": IRIS}} | change)


def test_variants_differ_in_one_part():
    base = tk.TreeClassifier("c45", max_depth=3)
    made = tk.variants(base, criterion=["gini"], pruning=[None], threshold_cost={"off": None})
    assert list(made) == ["c45 criterion=gini", "c45 pruning=None", "c45 threshold_cost=off"]
    changed = [[k for k, part in base.get_parts().items() if v.get_parts().get(k) != part] for v in made.values()]
    assert changed == [["criterion"], ["pruning"], ["threshold_cost"]]


def test_variants_that_look_alike_are_all_kept():
    assert len(tk.variants("cart", criterion=[tk.Impurity(lambda p: p[0]), tk.Impurity(lambda p: p[1])])) == 2


@pytest.mark.parametrize("parts", [{}, {"criterion": "gini"}, {"criterion": ["ginni"]}, {"critrion": ["gini"]}])
def test_invalid_variants_are_rejected(parts):
    with pytest.raises(tk.ParameterError):
        tk.variants("cart", **parts)
