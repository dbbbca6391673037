"""Counter-based random numbers for kernels."""

from typing import Any

from treekit.runtime.array_types import uint64
from treekit.runtime.compiler import inline

# Keys that increase by this step hash to a random stream.
GOLDEN_STEP = uint64(0x9E3779B97F4A7C15)


@inline
def splitmix64(key: Any) -> Any:
    """Return the SplitMix64 hash of a uint64 (Steele, Lea and Flood 2014)."""
    key += GOLDEN_STEP
    key = (key ^ key >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    key = (key ^ key >> uint64(27)) * uint64(0x94D049BB133111EB)
    return key ^ key >> uint64(31)
