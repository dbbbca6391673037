"""Which features vary in a node, and how many of its samples miss each."""

from treekit.compiled import Floats, Floats2Out, Ints2Out, kernel, uint32, uint64
from treekit.grow.features.batch_features import BatchFeatures, get_key_index
from treekit.grow.features.sort_keys import count_non_missing, get_index


@kernel
def mark_constant_features(features: BatchFeatures) -> None:
    """Make `may_vary` exact for the binned features too."""
    bins = features.binned.bins
    for node in range(len(features.may_vary)):
        rows = features.rows[features.offsets[node] : features.offsets[node + 1]]
        for feature, column in enumerate(features.binned.columns):
            if column >= 0 and features.may_vary[node, feature]:
                i = 1
                while i < len(rows) and bins[rows[i], column] == bins[rows[0], column]:
                    i += 1
                features.may_vary[node, feature] = i < len(rows)


@kernel
def sum_missing(features: BatchFeatures, weights: Floats, row_counts: Ints2Out, total_weights: Floats2Out) -> None:
    """Count and weigh the samples that miss each feature, where it varies. Both results start as zeros."""
    binned = features.binned
    for node in range(len(features.may_vary)):
        rows = features.rows[features.offsets[node] : features.offsets[node + 1]]
        node_weights = weights[features.offsets[node] :]
        for feature, column in enumerate(binned.columns):
            if not features.may_vary[node, feature]:
                continue
            count = 0
            total = 0.0
            if column < 0:
                keys = features.keys[get_key_index(features, node, feature)]
                for key in keys[count_non_missing(keys) :]:
                    count += 1
                    total += node_weights[get_index(key)]
            elif binned.has_missing[feature]:
                for i in range(len(rows)):
                    if binned.bins[uint32(rows[i]), uint64(column)] == binned.bin_counts[feature]:
                        count += 1
                        total += node_weights[i]
            if count < len(rows):
                row_counts[feature, node] = count
                total_weights[feature, node] = total
