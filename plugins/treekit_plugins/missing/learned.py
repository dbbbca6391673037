"""Missing values by a learned direction."""

import attrs

import treekit as tk


@attrs.frozen
class LearnedDirection:
    """Send missing values to the branch where they score best, or to the heaviest if the node had none in training."""

    node_by_node = True

    @tk.hookimpl
    def treekit_place_missing(self) -> str:
        return "each_branch"
