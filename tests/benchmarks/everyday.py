"""Time small fits, prediction and start-up: python -m tests.benchmarks.everyday"""

import argparse
import subprocess
import sys
from functools import partial

from sklearn import datasets
from sklearn.tree import DecisionTreeClassifier

import treekit as tk
from tests.benchmarks.race import measure_min_times


def compare(name, ours, theirs, rounds, peer="scikit-learn"):
    best = measure_min_times({"ours": ours, "theirs": theirs}, rounds)
    times = f"{peer} {best['theirs'] * 1e3:.3f} ms  treekit {best['ours'] * 1e3:.3f} ms"
    print(f"{name:28} {times}  {best['theirs'] / best['ours']:.2f}x", flush=True)


def run_python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000, help="to predict")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args(arguments)
    for name in ("iris", "wine", "breast_cancer"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        fits = (partial(model.fit, X, y) for model in (tk.TreeClassifier("sklearn"), DecisionTreeClassifier()))
        compare(f"fit {name}", *fits, 20 * options.rounds)
    X, y = datasets.make_classification(options.rows, 20, n_informative=10, flip_y=0.05, random_state=1)
    for depth in (10, None):
        models = tk.TreeClassifier("sklearn", max_depth=depth), DecisionTreeClassifier(max_depth=depth)
        for model in models:
            model.fit(X[:50_000], y[:50_000])
        for rows, rounds in ((X, options.rounds), (X[:1], 50 * options.rounds)):
            calls = (partial(model.predict, rows) for model in models)
            compare(f"predict {len(rows)}, depth {depth}", *calls, rounds)
    commands = {"import treekit": ("-c", "import treekit")}
    commands |= {f"treekit {line}": ("-m", "treekit", *line.split()) for line in ("--help", "fit iris")}
    for name, command in commands.items():
        compare(name, run_python(*command), run_python("-c", "import numpy"), options.rounds, peer="import numpy")


if __name__ == "__main__":
    main()
