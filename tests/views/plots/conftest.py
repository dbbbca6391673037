import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def edge_case_data():
    """30 classes, missing values, and long names that matplotlib would parse as invalid mathtext or hide."""
    rng = np.random.default_rng(0)
    codes = np.arange(600) % 30
    price = np.where(rng.random(600) < 0.1, np.nan, codes + rng.normal(0, 2, 600))
    shop = [f"_$\\shop{{$ {k}" for k in (codes + rng.integers(0, 2, 600)) % 7]
    X = pd.DataFrame({"_$\\price{$ " + "of a long name " * 6 + "end": price, "_$^$": shop})
    return X, pd.Series([f"_$\\class{{$ with a long name {k:02}" for k in codes], name="$_$")
