"""Other compiled learners, for `--peers`: pip install ydf xgboost-cpu scikit-learn-intelex lightgbm"""

import numpy as np


def _is_regression(y):
    return y.dtype.kind == "f"


def _ydf(learner, X, y, **options):
    import ydf

    ydf.verbose(0)
    task = ydf.Task.REGRESSION if _is_regression(y) else ydf.Task.CLASSIFICATION
    columns = {f"x{j}": X[:, j] for j in range(X.shape[1])}
    return getattr(ydf, learner)(label="y", task=task, min_examples=1, **options).train(columns | {"y": y})


def _onedal(X, y, **options):
    import daal4py

    options |= {"method": "defaultDense", "fptype": "float", "minObservationsInLeafNode": 1}
    if _is_regression(y):
        learner = daal4py.decision_forest_regression_training(**options)
    else:
        learner = daal4py.decision_forest_classification_training(int(y.max()) + 1, **options)
    return learner.compute(X.astype(np.float32), y.astype(np.float32)[:, None])


def _xgboost(X, y, depth):
    import xgboost

    options = {"tree_method": "exact", "max_depth": depth or 100, "eta": 1, "lambda": 0, "min_child_weight": 0}
    return xgboost.train(options, xgboost.DMatrix(X, y), 1)


def _lightgbm(X, y, n_trees):
    import lightgbm

    kind = lightgbm.LGBMRegressor if _is_regression(y) else lightgbm.LGBMClassifier
    return kind(n_estimators=n_trees, max_depth=3, verbose=-1).fit(X, y)


def trees(X, y, depth):
    """Return the exact learners of one tree. XGBoost's squared error is Gini only for two classes."""
    calls = {
        "YDF": lambda: _ydf("CartLearner", X, y, max_depth=depth + 1 if depth else -1, validation_ratio=0.0),
        "oneDAL": lambda: _onedal(X, y, nTrees=1, bootstrap=False, featuresPerNode=X.shape[1], maxTreeDepth=depth or 0),
    }
    return calls | ({"XGBoost": lambda: _xgboost(X, y, depth)} if _is_regression(y) or y.max() == 1 else {})


def ensembles(kind, X, y, n_trees):
    """Return the learners of a forest or of boosting. LightGBM bins the features, so it is not exact."""
    if kind == "boosting":
        options = {"num_trees": n_trees, "max_depth": 4, "early_stopping": "NONE", "validation_ratio": 0.0}
        return {
            "YDF": lambda: _ydf("GradientBoostedTreesLearner", X, y, **options),
            "LightGBM": lambda: _lightgbm(X, y, n_trees),
        }
    drawn = X.shape[1] if _is_regression(y) else int(X.shape[1] ** 0.5)
    options = {"num_trees": n_trees, "max_depth": -1, "num_candidate_attributes": drawn}
    return {
        "YDF": lambda: _ydf("RandomForestLearner", X, y, compute_oob_performances=False, **options),
        "oneDAL": lambda: _onedal(X, y, nTrees=n_trees, featuresPerNode=drawn),
    }
