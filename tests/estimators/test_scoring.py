"""Scores in estimators, searches and comparisons: every label type, absent classes and NaN."""

import datetime
import enum
import uuid
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, r2_score
from sklearn.model_selection import KFold, StratifiedKFold

import treekit as tk
from treekit.errors import UnknownCategoryWarning

CLASSIFIERS = [
    tk.TreeClassifier("sklearn"),
    tk.ForestClassifier(n_estimators=3, random_state=0),
    tk.BoostedClassifier(n_estimators=3),
]
REGRESSORS = [
    tk.TreeRegressor("sklearn"),
    tk.ForestRegressor(n_estimators=3, random_state=0),
    tk.BoostedRegressor(n_estimators=3),
]
Size = enum.Enum("Size", "LARGE SMALL")
X = np.arange(24.0)[:, None]
CODES = np.array([0] * 10 + [1, 0, 0, 1] + [1] * 10)
TIMES = pd.to_datetime(["2020-01-01", "2020-06-01"]) + pd.Timedelta(1, "ns")


def repeat_labels(*labels):
    return [labels[code] for code in CODES]


TARGETS = {
    "decimal": pd.Series(repeat_labels(Decimal("0.1"), Decimal("2.5")), dtype="category"),
    "fractional": pd.Series(repeat_labels(0.1, 2.5), dtype="category"),
    "interval": pd.cut(CODES, 2),
    "enum": repeat_labels(*Size),
    "uuid": repeat_labels(uuid.UUID(int=1), uuid.UUID(int=2)),
    "bytes": np.array(repeat_labels(b"a", b"b")),
    "date": repeat_labels(datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
    "zoned": pd.Series(TIMES.tz_localize("Europe/Paris")[CODES]),
    "duration": CODES.astype("m8[D]"),
    "huge": repeat_labels(2**70, 2**70 + 1),
    "object": CODES.astype(object),
    "nullable": pd.Series(CODES, dtype="boolean"),
    "polars": pl.Series(repeat_labels("a", "b"), dtype=pl.Enum(["b", "a"])),
    "arrow": pa.array(repeat_labels("a", "b")).dictionary_encode(),
}


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize("name", TARGETS)
def test_score_accepts_every_label_type(model, name):
    weight = np.arange(1, 25)
    expected = np.average(clone(model).fit(X, CODES).predict(X[::-1] + 3) == CODES, weights=weight)
    assert clone(model).fit(X, TARGETS[name]).score(X[::-1] + 3, TARGETS[name], weight) == pytest.approx(expected)


def test_score_counts_new_labels_as_errors_and_rejects_another_type():
    model = tk.TreeClassifier("sklearn").fit(X[:2], ["a", "b"])
    assert model.score(X[:2], ["a", "c"]) == 0.5
    with pytest.raises(tk.DataError, match="another type"):
        model.score(X[:2], [0, 1])


@pytest.mark.parametrize("model", REGRESSORS)
@pytest.mark.parametrize("unit", [Decimal("0.1"), 1e200])
def test_r2_does_not_depend_on_the_unit(model, unit):
    expected = r2_score(CODES, clone(model).fit(X, CODES).predict(X + 1))
    y = [code * unit for code in CODES.tolist()]
    assert clone(model).fit(X, y).score(X + 1, y) == pytest.approx(expected)


@pytest.mark.parametrize("name", TARGETS)
def test_search_and_compare_score_labels_like_their_codes(name):
    def compute_scores(y):
        names = ["accuracy", "f1_macro", "neg_log_loss", "roc_auc"]
        model = tk.TreeClassifier("sklearn")
        search = tk.TreeSearchCV(model, {"max_depth": [1, 2]}, 2, names, refit="f1_macro", error_score="raise")
        scores = [search.fit(X, y).cv_results_[f"mean_test_{metric}"] for metric in names]
        scores.append([search.score(X, y), tk.TreeSearchCV(model, {"max_depth": [1]}, 2).fit(X, y).best_score_])
        studies = [tk.compare({"tree": model}, {"data": (X, y)}, cv) for cv in (2, StratifiedKFold(2))]
        return [*scores, [study.scores.iloc[0, 0] for study in studies]]

    np.testing.assert_allclose(compute_scores(TARGETS[name]), compute_scores(CODES))


def test_pos_label_may_be_any_label():
    def compute_score(y, label):
        scoring = make_scorer(f1_score, pos_label=label)
        return tk.TreeSearchCV(tk.TreeClassifier("sklearn"), {"max_depth": [1]}, 3, scoring).fit(X, y).best_score_

    assert compute_score(TARGETS["enum"], Size.LARGE) == compute_score(CODES, 0) != compute_score(CODES, 1)


@pytest.mark.parametrize("labels", ["bbcbcabccbcb", "aabbbbbbbbcc", "aaaaaaaaaaab"])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score"])
def test_probabilities_are_scored_against_all_classes(labels, scoring):
    y = np.array(list(labels))
    folds = list(KFold(3).split(y))
    expected = []
    for train, test in folds:
        is_class = y[:, None] == np.unique(y)
        probabilities = is_class[train].mean(axis=0)
        if scoring == "neg_log_loss":
            expected.append(np.log(np.maximum(is_class[test] @ probabilities, np.finfo(float).eps)).mean())
        else:
            errors = ((is_class[test] - probabilities) ** 2).sum(axis=1)
            expected.append(-errors.mean() / (2 if len(probabilities) == 2 else 1))
    model = tk.TreeClassifier(max_depth=0)
    search = tk.TreeSearchCV(model, {"min_gain": [0, 1]}, folds, scoring, error_score="raise").fit(X[:12], y)
    assert search.best_score_ == pytest.approx(np.mean(expected))
    assert np.isfinite(search.score(X[:2], ["new", "a"]))
    study = tk.compare({"tree": model}, {"data": (X[:12], y)}, folds, scoring)
    np.testing.assert_allclose(study.folds["score"], expected)


def test_other_libraries_are_scored_against_all_classes():
    y = np.where(np.arange(24) == 5, 2, CODES)
    assert tk.compare({"linear": LogisticRegression()}, {"data": (X, y)}, 3, "neg_log_loss").failures.empty


@pytest.mark.filterwarnings("ignore:One or more of the test scores", "ignore::RuntimeWarning")
@pytest.mark.parametrize("rule", ["best", "1se"])
@pytest.mark.parametrize("score", [-np.inf, -1e30, np.nan])
def test_nan_never_wins(score, rule):
    def compute_score(model, X, y):
        return score if model.max_depth else np.nan

    search = tk.TreeSearchCV(tk.TreeClassifier("sklearn"), {"max_depth": [0, 1]}, 2, compute_score, rule=rule)
    if np.isnan(score):
        with pytest.raises(tk.DataError, match="Every candidate has a NaN score"):
            search.fit(X, CODES)
    else:
        assert search.fit(X, CODES).best_params_ == {"max_depth": 1}
        assert search.cv_results_["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize("format_name", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
@pytest.mark.parametrize("container", [sparse.coo_array, sparse.coo_matrix])
def test_search_and_compare_accept_every_sparse_format(container, format_name):
    def compute_scores(X):
        model = tk.TreeClassifier("sklearn")
        search = tk.TreeSearchCV(model, {"max_depth": [1, 2]}, 2).fit(X, CODES)
        study = tk.compare({"tree": model}, {"data": (X, CODES)}, 2)
        return search.best_score_, search.score(X, CODES), study.scores.iloc[0, 0]

    assert compute_scores(container(X).asformat(format_name)) == compute_scores(X)


def test_cross_validation_does_not_warn_of_unknown_categories():
    frame = pd.DataFrame({"name": [f"n{index // 2}" for index in range(24)]})
    model = tk.TreeClassifier("sklearn")
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = tk.TreeSearchCV(model, {"max_depth": [1, 2]}, 2, "f1_macro").fit(frame, CODES)
        tk.compare({"tree": model}, {"data": (frame, CODES)}, KFold(2))
    assert not caught
    with pytest.warns(UnknownCategoryWarning):
        search.predict([["new"]])
