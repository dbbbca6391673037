"""The two sources of a node's samples in the order of a feature: a presorted index and a histogram."""
