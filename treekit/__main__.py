"""`python -m treekit` is the `treekit` command."""

from treekit.cli import main

if __name__ == "__main__":
    main()
