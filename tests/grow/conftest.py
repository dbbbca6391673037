import pytest

from treekit.grow.config import override_config


@pytest.fixture(scope="module", params=["presorted index", "histogram"])
def each_source(request):
    """Run a module once per source. Histograms are cached for sibling subtraction however small the node."""
    with override_config(source=request.param, min_cached_cells=0, min_cells_per_cached_cell=0):
        yield request.param
