import numpy as np
import pandas as pd
import pytest

import treekit as tk
from treekit.data.features import encode_features

Quantity = pytest.importorskip("pint").Quantity
MINUTES = [1.0, 2.0, 4.0, 5.0]
LABELS = list("aabb")


def make_pint_pandas_frame(numbers, unit):
    pytest.importorskip("pint_pandas")
    return pd.DataFrame({"x0": pd.Series(numbers, dtype=f"pint[{unit}]")})


INPUT_FACTORIES = [
    lambda numbers, unit: Quantity(np.array(numbers)[:, None], unit),
    lambda numbers, unit: {"x0": Quantity(numbers, unit)},
    lambda numbers, unit: [[Quantity(number, unit)] for number in numbers],
    lambda numbers, unit: [Quantity([number], unit) for number in numbers],
    lambda numbers, unit: pd.DataFrame({"x0": pd.Series([Quantity(number, unit) for number in numbers], dtype=object)}),
    make_pint_pandas_frame,
]


def fit_classifier(X, **parameters):
    return tk.TreeClassifier("sklearn", **parameters).fit(X, LABELS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make_input", INPUT_FACTORIES)
def test_fitted_unit_is_saved_and_inputs_are_converted(make_input, tmp_path):
    tk.save(fit_classifier(make_input(MINUTES, "min")), tmp_path / "model.json")
    model = tk.load(tmp_path / "model.json")
    assert "x0 <= 3 minute" in str(model.tree_)
    assert model.predict(make_input([180, 181, np.nan], "s")).tolist() == model.predict([[3], [3.1], [None]]).tolist()
    assert [model.predict_one([Quantity(seconds, "s")]) for seconds in (180, 181)] == ["a", "b"]
    with pytest.raises(tk.DataError, match="'x0' is in minute, and meter cannot be converted"):
        model.predict(make_input([1.0], "m"))
    with pytest.raises(tk.DataError, match="'x0' had no unit"):
        fit_classifier([[number] for number in MINUTES]).predict(make_input([1.0], "s"))


def test_mixed_units_offsets_and_categories():
    assert "3 minute" in str(
        fit_classifier([[Quantity(1, "min")], [Quantity(120, "s")], [Quantity(240, "s")], [Quantity(5, "min")]]).tree_
    )
    assert fit_classifier({"t": Quantity(MINUTES, "degC")}).predict({"t": Quantity([37, 38], "degF")}).tolist() == [
        "a",
        "b",
    ]
    categorical_model = fit_classifier({"t": Quantity(MINUTES, "min")}, categorical_features=["t"])
    assert categorical_model.predict({"t": Quantity([120, 240], "s")}).tolist() == ["a", "b"]


def test_conversion_has_no_rounding_error():
    seconds = np.arange(0, 3000, 3)
    encoded = encode_features(
        fit_classifier({"t": Quantity(MINUTES, "min")}).tree_.schema, {"t": Quantity(seconds, "s")}
    )
    assert encoded[:, 0].tolist() == (seconds / 60).tolist()


@pytest.mark.parametrize(
    "y", [Quantity(MINUTES, "kg"), [Quantity(number, "kg") for number in MINUTES], Quantity(np.ones((4, 2)), "kg")]
)
def test_target_with_a_unit_is_rejected(y):
    with pytest.raises(tk.DataError, match="y is in kilogram"):
        tk.TreeRegressor().fit([[1], [2], [3], [4]], y)


def test_plain_numbers_among_quantities_are_rejected():
    with pytest.raises(tk.DataError, match="row 2 holds 3"):
        fit_classifier([[Quantity(1, "s")], [None], [3], [4]])


@pytest.mark.parametrize("unit", ["degC", "degF", "kelvin"])
def test_offset_units_convert_to_the_nearest_decimal(unit):
    tenths = np.arange(-400, 400)
    values = {"degC": tenths / 10, "degF": (18 * tenths + 3200) / 100, "kelvin": (10 * tenths + 27315) / 100}
    schema = fit_classifier({"t": Quantity(MINUTES, unit)}).tree_.schema
    for source_unit, magnitudes in values.items():
        assert encode_features(schema, {"t": Quantity(magnitudes, source_unit)})[:, 0].tolist() == values[unit].tolist()
