import pytest

import treekit as tk
from treekit.data.files.options import find_column

NAMES = ["sepalwidth", "petalwidth", "class"]


@pytest.mark.parametrize(
    ("name", "hint"),
    [("CLAS", "mean 'class'"), ("PETALWIDHT", "mean 'petalwidth'"), ("zzz", "columns are .*sepalwidth")],
)
def test_closest_name_is_suggested_ignoring_case(name, hint):
    with pytest.raises(tk.DataError, match=hint):
        find_column(name, NAMES, "--target")
