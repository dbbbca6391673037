"""What a written tree records in its notes and `info`, so that `fit` can keep its rules, also after `tk.load`."""

from treekit.tree.tree import Tree

# `info[GROW_PARAMETERS]` lists the parameters of each `grow_leaf` call. The note `GROW_INDEX` holds an index into
# that list at the root of each grown subtree.
GROW_PARAMETERS = "grow_parameters"
GROW_INDEX = "grow_index"


def is_written(tree: Tree) -> bool:
    """Whether `tree` comes from `write_tree`, and each learned split is in a subtree that `fit` can grow again."""
    notes = tree.splits.notes
    return "written_missing" in notes and ("score" not in notes or GROW_INDEX in notes)
