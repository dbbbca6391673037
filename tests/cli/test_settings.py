import pytest

import treekit as tk
from treekit.cli.settings import parse_settings


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        (" 1e-3", 0.001),
        ("1.0", 1.0),
        ("none", None),
        ("False", False),
        ("my-package:gini", "my-package:gini"),
        ("'3'", "3"),
        ("Scaled(0.01)", tk.Scaled(0.01)),
        ("[1, -1, 0]", [1, -1, 0]),
        ("[zip, Petal.Width, 'a b']", ["zip", "Petal.Width", "a b"]),
        ("[[0, 1], [5, 0]]", [[0, 1], [5, 0]]),
        ("{Iris-setosa: 2, 0: 0.5, true: 1}", {"Iris-setosa": 2, 0: 0.5, True: 1}),
    ],
)
def test_values(text, value):
    assert repr(parse_settings([f"name={text}"])) == repr({"name": value})


def test_names():
    assert parse_settings(["pruning.cp=1", "max-depth=2", "max_depth=3"]) == {"pruning__cp": 1, "max_depth": 3}


@pytest.mark.parametrize("setting", ["a", "a=", "=1", "a=[1,", "a=[print(1)]", "a={[1]: 2}", "a={**b}", "a=Scaled(x)"])
def test_invalid_settings_raise(setting):
    with pytest.raises(tk.ParameterError, match=r"--set|Scaled"):
        parse_settings([setting])
