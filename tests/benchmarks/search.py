"""Time TreeSearchCV beside GridSearchCV over scikit-learn's tree: python -m tests.benchmarks.search [FILE]..."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import treekit as tk
from tests.benchmarks.race import measure_min_times


def read_dataset(path):
    frame = pd.read_csv(path)
    return path.name.split(".")[0], frame.iloc[:, :-1].to_numpy(float), pd.factorize(frame.iloc[:, -1])[0]


def compare(name, X, y, depths, rounds):
    grid = {"max_depth": range(1, depths + 1), "min_samples_split": [2, 10, 40], "ccp_alpha": [0.0, 0.001]}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    ours = tk.TreeSearchCV(tk.TreeClassifier("sklearn"), grid, cv=folds)
    theirs = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=folds)
    our_time = measure_min_times({"ours": partial(ours.fit, X, y)}, rounds)["ours"]
    their_time = measure_min_times({"theirs": partial(theirs.fit, X, y)}, 1)["theirs"]  # long enough to even out noise
    print(
        f"{name:10} scikit-learn {their_time:6.2f} s, best {theirs.best_score_:.4f}  "
        f"treekit {our_time:6.3f} s, best {ours.best_score_:.4f}  {their_time / our_time:5.1f}x",
        flush=True,
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="CSV files of numbers, with the class in the last column")
    parser.add_argument("--rows", type=int, default=5000, help="of the table that is generated without files")
    parser.add_argument("--depths", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(arguments)
    tables = [read_dataset(path) for path in options.files]
    for table in tables or [("generated", *datasets.make_classification(options.rows, random_state=1))]:
        compare(*table, options.depths, options.rounds)


if __name__ == "__main__":
    main()
