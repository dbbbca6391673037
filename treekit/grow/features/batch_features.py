"""The records by which a kernel finds the feature values and the statistics of each node of a batch."""

from typing import NamedTuple

from treekit.compiled import Floats, Floats2, Ints, Ints32, IntsOut, Keys2Out, Mask2Out, Matrix, inline, uint64
from treekit.grow.features.binning import BinnedFeatures


class BatchFeatures(NamedTuple):
    """Each feature is either binned or presorted, for the whole fit."""

    X: Matrix
    rows: Ints32  # each sample's row in X
    offsets: Ints  # node i has the samples from offsets[i] to offsets[i + 1]
    may_vary: Mask2Out  # (n_nodes, n_features): False if constant or in a closed node; exact for presorted features
    binned: BinnedFeatures
    keys: Keys2Out  # a row per presorted feature; the index in a key counts from the node's first sample
    key_rows: Ints  # each feature's row in `keys`, or -1
    key_starts: IntsOut  # where each node's keys begin


class SampleStatistics(NamedTuple):
    """What each sample adds to the sums of its slot, such as its class: a weight, followed by further amounts."""

    weights: Floats
    amounts: Floats2  # (n_amounts, n_samples)
    slots: Ints32  # empty if there is only one slot
    slot_count: int
    node_sums: Floats2  # (n_nodes, slot_count * (1 + n_amounts))
    has_unit_weights: bool
    has_exact_sums: bool  # whether a branch's sums may be derived by subtraction from `node_sums`
    counts_rows: bool  # whether a histogram must count rows in a channel of its own


@inline
def get_key_index(features: BatchFeatures, node: int, feature: int) -> tuple[int, slice]:
    """Return the index in `features.keys` of a presorted feature's keys in one node."""
    start = features.key_starts[node]
    return uint64(features.key_rows[feature]), slice(start, start + features.offsets[node + 1] - features.offsets[node])
