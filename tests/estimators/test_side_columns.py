import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import treekit as tk

y = np.random.default_rng(0).permutation(30).astype(float)
X = pd.DataFrame({"x": y})
CV = KFold(3, shuffle=True, random_state=0)


class TargetCopyCheck:
    @tk.hookimpl
    def treekit_leaf_values(self, nodes):
        assert (nodes.side("copy") == nodes.y).all()
        return {"copy": nodes.sum(nodes.side("copy")) / nodes.n_rows}


def make_model():
    return tk.TreeRegressor(plugins=[TargetCopyCheck()])


@pytest.mark.parametrize(
    "container", [tk.Side, lambda d: tk.Side(pd.DataFrame(d)), pd.DataFrame, pl.DataFrame, pa.table]
)
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("use_pipeline", [False, True])
def test_side_columns_follow_their_rows(container, routing, use_pipeline):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make_model().set_fit_request(side=True) if routing else make_model()
        if use_pipeline:
            model = Pipeline([("scale", StandardScaler()), ("tree", model)])
        params = {"tree__side" if use_pipeline and not routing else "side": container({"copy": y})}
        options = {"cv": CV, "error_score": "raise"}
        scores = cross_val_score(model, X, y, params=params, **options)
        assert scores == pytest.approx(cross_val_score(tk.TreeRegressor(), X, y, cv=CV), abs=0.05)
        assert cross_validate(model, X, y, params=params, **options)["test_score"] == pytest.approx(scores)
        search = GridSearchCV(model, {"tree__max_depth" if use_pipeline else "max_depth": [10]}, **options)
        assert search.fit(X, y, **params).best_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize("column", [y, pd.Series(y)])
def test_a_dict_in_cross_validation_is_rejected_with_the_fix(column):
    with pytest.raises(ValueError, match=r"pass tk\.Side\(side\)"):
        cross_val_score(make_model(), X, y, params={"side": {"copy": column}})


@pytest.mark.parametrize("container", [dict, tk.Side, pd.DataFrame])
def test_an_index_in_another_order_is_rejected(container):
    with pytest.raises(tk.DataError, match="another order"):
        make_model().fit(X, y, side=container({"copy": X.x.sort_values()}))


def test_a_missing_column_is_named_with_its_plugin():
    with pytest.raises(tk.DataError, match=r"TargetCopyCheck.*'copy'.*'copyy'"):
        make_model().fit(X, y, side={"copyy": y})


def test_columns_of_unequal_length_are_rejected():
    with pytest.raises(tk.DataError, match="equally long"):
        tk.Side(a=[1], b=[1, 2])
