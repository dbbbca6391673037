"""Models that together use every feature of a model file, and random corruption of their files."""

import datetime
import decimal
import fractions
import json
import uuid

import numpy as np
import pandas as pd

import treekit as tk
from treekit_plugins.criteria.other_impurities import Tsallis
from treekit_plugins.recipes import CART

VALUES = [
    *(None, True, 2**70, -np.inf, "é", b"\xff", (1, [2]), {1: "a"}, decimal.Decimal("1.10"), uuid.UUID(int=5)),
    *(datetime.date(2020, 1, 2), datetime.time(3, 4), datetime.datetime(2020, 1, 2, 3), datetime.timedelta(1, 2, 3)),
    *(np.datetime64("2020-01-02"), np.timedelta64(3, "s"), pd.Timestamp("2020-01-02 03:00+01:00"), pd.Timedelta(5)),
    *(pd.Interval(0.5, 2.0), pd.Period("2020-03"), fractions.Fraction(1, 3), tk.Scaled(0.5)),
    *(np.array([[1, 2]], dtype) for dtype in ("bool", "uint8", "float32", "object", "U3", "S2", "M8[D]", "m8[ns]")),
]


def make_rows():
    """The files in model_files/ hold predictions for exactly these rows."""
    i = np.arange(60)
    return pd.DataFrame(
        {
            "x": np.where(i % 11 == 0, np.nan, i / 7),
            "twin": np.where(i == 59, np.inf, i + i % 4),
            "word": [None if k % 13 == 0 else "abc"[k % 3] for k in i],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(i % 9, "D"),
            "span": pd.to_timedelta(i % 5, "h"),
            "term": pd.Categorical(pd.Timestamp("2021-01-01") + pd.to_timedelta(i % 2, "D")),
        }
    )


def fit_sample_models():
    X = make_rows()
    i = np.arange(60)
    y = np.array(["no", "yes", "maybe"])[i // 20 - (i % 3 == 0)]
    number = i // 20 + (i % 3) / 3
    custom_criterion = tk.Impurity(lambda p: 1 - (p**2).sum(axis=0))
    cart = tk.TreeClassifier(CART, class_prior=[0.2, 0.3, 0.5], cost_matrix=np.array([[0, 1, 2], [1, 0, 1], [3, 1, 0]]))
    fitted = {name: tk.TreeClassifier(name).fit(X, y) for name in ("default", "id3", "c45")} | {
        "cart": cart.set_params(missing__max_surrogates=2).fit(X, pd.Categorical(y, ["yes", "never", "no", "maybe"])),
        "sizes": tk.TreeRegressor("cart", random_state=0).set_params(pruning__select="min").fit(X, number),
        "targets": tk.TreeRegressor("sklearn", max_depth=2).fit(X, np.c_[number, i]),
        "monotonic": tk.TreeRegressor(max_depth=2, monotonic_cst=[1, 0]).fit(X[["x", "twin"]].to_numpy(), number),
        "strategy": tk.TreeClassifier(criterion=tk.ByTask(Tsallis(1.5), "variance"), max_depth=2).fit(X, i // 20),
        "custom_criterion": tk.TreeClassifier(criterion=custom_criterion, max_depth=2).fit(X, i > 30),
        "derived": tk.TreeClassifier(CART.derive("mine", max_depth=1)).fit(X, y),
    }
    fitted["default"].tree_ = fitted["default"].tree_.replace(info={"values": VALUES})
    return fitted


def make_rows_for_model(model):
    return make_rows() if model.tree_.schema.named else make_rows()[["x", "twin"]].to_numpy()


_INVALID_VALUES = [
    -9,
    -2,
    -1,
    0,
    1,
    2,
    3,
    4,
    2**40,
    2**63 - 1,
    2**70,
    0.5,
    1e308,
    "nan",
    "inf",
    "-inf",
    "",
    None,
    True,
    [],
    {},
]
_INVALID_VALUES += ["U99999999", "object", "int8", "datetime64[0s]", "categorical", "datetime", "numeric", [0, 2**40]]


def corrupt_file(text, rng):
    """Replace, delete, duplicate or copy up to three values of a file."""
    data = json.loads(text)

    def pick_location():
        container = data
        while True:
            keys = list(container) if isinstance(container, dict) else range(len(container))
            key = "tree" if container is data and "tree" in data and rng.random() < 0.5 else rng.choice(keys)
            if not (isinstance(container[key], dict | list) and container[key]) or rng.random() < 0.1:
                return container, key
            container = container[key]

    for _ in range(rng.choice([1, 1, 2, 3])):
        (container, key) = pick_location()
        (source, source_key) = pick_location()
        choice = rng.random()
        if choice < 0.1:
            del container[key]
        elif choice < 0.2 and isinstance(container, list):
            container.append(container[key])
        else:
            container[key] = json.loads(json.dumps(source[source_key] if choice < 0.4 else rng.choice(_INVALID_VALUES)))
    return json.dumps(data)


def check_load_and_predict(path, X):
    """Return whether a file loads. If so it must print, save, and predict or raise DataError for a changed schema."""
    try:
        model = tk.load(path)
    except tk.ModelFileError as error:
        assert path.name in str(error)  # noqa: PT017 (rejection is one of two valid outcomes)
        return False
    tree = model.tree_
    with np.errstate(all="ignore"):
        assert len(str(tree).splitlines()) == len(tree)
        assert len(model.feature_importances_) == len(tree.schema)
        X_probe = np.resize([0, 1, np.nan, 2, -1, np.inf, 1e300], (30, len(tree.schema)))
        assert set(tree.walker.apply(X_probe)) <= set(range(len(tree)))
        try:
            assert len(model.predict(X)) == len(X)
        except tk.DataError:
            assert not tree.schema.named or tree.schema != make_expected_schema()
    tk.save(model, path)
    return True


def make_expected_schema():
    return tk.TreeRegressor().make_table(make_rows(), np.arange(60)).schema
