"""Sort keys: uint64 values `rank << 32 | index`, where `index` locates a sample or a histogram cell.

Equal feature values have equal ranks, and missing values have the greatest rank.
"""

from treekit.compiled import Keys, inline, uint64

MISSING_RANK = uint64(0xFFFFFFFF)
INDEX_MASK = uint64(0xFFFFFFFF)
RANK_SHIFT = uint64(32)
ONE = uint64(1)


@inline
def get_rank(key: int) -> int:
    return key >> RANK_SHIFT


@inline
def get_index(key: int) -> int:
    return key & INDEX_MASK


@inline
def count_non_missing(keys: Keys) -> int:
    """Return the number of sorted `keys` before the first missing value."""
    if get_rank(keys[uint64(len(keys) - 1)]) != MISSING_RANK:
        return len(keys)
    lower = 0
    upper = len(keys) - 1
    while lower < upper:
        middle = (lower + upper) >> 1
        if get_rank(keys[middle]) == MISSING_RANK:
            upper = middle
        else:
            lower = middle + 1
    return lower


@inline
def has_distinct_ranks(keys: Keys) -> bool:
    """Whether sorted `keys` have two or more values, missing being one."""
    return get_rank(keys[0]) != get_rank(keys[uint64(len(keys) - 1)])
