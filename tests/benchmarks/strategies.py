"""Time custom criteria, and c45 and cart on CSV files: python -m tests.benchmarks.strategies [FILE ...]"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import treekit as tk
from tests.benchmarks.race import generate_datasets, measure_min_times


def tsallis(p):
    return (1 - (p**1.5).sum(axis=0)) / 0.5


def hellinger(branches):
    rates = branches / branches.sum(axis=0)
    return np.sqrt(((np.sqrt(rates[:, 0]) - np.sqrt(rates[:, 1])) ** 2).sum(axis=0))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="the last column holds the classes")
    parser.add_argument("--rows", type=int, default=100_000, help="of the generated table")
    options = parser.parse_args(arguments)

    _, X, y = next(generate_datasets(options.rows))
    custom_criteria = {
        "Tsallis": tk.Impurity(tsallis, concave=True),
        "Hellinger": tk.SplitScore(hellinger, max_classes=2),
    }
    models = {
        name: tk.TreeClassifier("sklearn", criterion=criterion, max_depth=10)
        for name, criterion in custom_criteria.items()
    }
    models["theirs"] = DecisionTreeClassifier(max_depth=10)
    best = measure_min_times({name: partial(model.fit, X, y) for name, model in models.items()}, 3)
    for name in custom_criteria:
        print(f"{name:10} {best[name] * 1e3:6.1f} ms  {best['theirs'] / best[name]:.1f}x scikit-learn's Gini")

    models = {"c45": tk.TreeClassifier("c45"), "cart": tk.TreeClassifier("cart").set_params(pruning__cp=1e-4)}
    for path in options.files:
        table = tk.read_table(path)
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        calls = {name: partial(model.fit, table.iloc[:, :-1], table.iloc[:, -1]) for name, model in models.items()}
        print(path.name, *(f"{name} {seconds * 1e3:.1f} ms" for name, seconds in measure_min_times(calls, 8).items()))


if __name__ == "__main__":
    main()
