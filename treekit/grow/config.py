"""The settings that decide how a tree is computed. None of them changes the tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import attrs

Source = Literal["presorted index", "histogram"]
Evaluator = Literal["compiled scan", "filtered candidates", "all candidates"]


@attrs.frozen(kw_only=True)
class GrowerConfig:
    """Tests override these to force one code path, or to reach on small tables what only large ones do."""

    # None lets `split_search.dispatch` choose. An evaluator that does not apply falls back to a more general one.
    source: Source | None = None
    evaluator: Evaluator | None = None
    # A node's histogram is cached for sibling subtraction from this many cells of X, in total and per histogram cell.
    min_cached_cells: int = 8000
    min_cells_per_cached_cell: int = 2
    # Sums per branch in a block of thresholds: enough to amortize a call to Python, and few enough to stay in cache.
    threshold_block_size: int = 65_536
    # The same for a block of categorical splits, and for the sums by category that such blocks are made from.
    category_block_size: int = 1 << 20
    # Below this many cells of X in a batch, waking a thread costs more than it gains.
    min_threaded_cells: int = 120_000
    cells_per_job: int = 600_000
    # A batch with more samples than the table has rows is grown in halves, once it has this many cells of X.
    max_batch_cells: int = 1 << 22


_active_configs = [GrowerConfig()]


def get_config() -> GrowerConfig:
    """Return the configuration that a new fit uses."""
    return _active_configs[-1]


@contextmanager
def override_config(**settings: Any) -> Iterator[None]:
    """Change fields of the configuration for all threads of this process."""
    _active_configs.append(attrs.evolve(get_config(), **settings))
    try:
        yield
    finally:
        _active_configs.pop()
