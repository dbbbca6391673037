import tracemalloc

import numpy as np
import pandas as pd
import pytest

import treekit as tk


def measure_peak_memory(category_count, **parameters):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": [f"c{index}" for index in range(category_count)] * 2})
    y = np.tile(rng.normal(size=category_count), 2)
    model = tk.TreeRegressor(max_depth=1, **parameters).fit(X, y)
    tracemalloc.start()
    try:
        why = tk.why(model, X, y)
        assert "tests code" in repr(why)
        assert len(why.candidates("code")) >= category_count - 1
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
@pytest.mark.parametrize(
    "parameters", [{"recipe": "cart"}, {"recipe": "sklearn", "categorical_splitter": "one_vs_rest"}], ids=str
)
def test_memory_grows_linearly_with_the_category_count(parameters):
    measure_peak_memory(100, **parameters)  # Loads the kernels.
    assert measure_peak_memory(1600, **parameters) < 16 * measure_peak_memory(200, **parameters)
