"""Time treekit beside scikit-learn's tree on the same work: python -m tests.benchmarks.race [--data DIRECTORY]"""

import argparse
import math
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treekit as tk
from tests.benchmarks import peers


def generate_datasets(n_rows):
    """Yield (name, X, y) for tables of several kinds. A float target means regression."""
    for n_classes in (2, 10):
        X, y = datasets.make_classification(
            n_rows, 20, n_informative=10, n_classes=n_classes, flip_y=0.05, random_state=1
        )
        yield f"{n_classes} classes", X, y
    yield "few values", np.round(X), y
    yield "mostly zero", np.where(X > 1.5, X, 0), y % 2
    yield "regression", *datasets.make_friedman1(n_rows, 10, noise=1.0, random_state=1)


def read_datasets(directory):
    """Yield the numeric columns of each CSV file; the last column is the target, and text there means classes."""
    for path in sorted(directory.glob("*.csv*")):
        frame = pd.read_csv(path)
        target = frame.iloc[:, -1]
        X = frame.iloc[:, :-1].select_dtypes("number").to_numpy(float)
        if X.size:
            numeric = pd.api.types.is_numeric_dtype(target)
            yield path.name.split(".")[0], X, target.to_numpy(float) if numeric else pd.factorize(target)[0]


def measure_min_times(calls, rounds):
    """Return each call's minimum time. Calls are interleaved, so that noise affects all equally."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def format_ratios(best, others):
    return "".join(f"  {name} {best[name] / best['ours']:.1f}x" for name in others)


def measure_speedup(name, X, y, depth, n_jobs, rounds, with_peers):
    regression = y.dtype.kind == "f"
    ours = (tk.TreeRegressor if regression else tk.TreeClassifier)("sklearn", max_depth=depth, n_jobs=n_jobs)
    theirs = (DecisionTreeRegressor if regression else DecisionTreeClassifier)(max_depth=depth, random_state=0)
    others = peers.trees(X, y, depth) if with_peers else {}
    best = measure_min_times({"ours": partial(ours.fit, X, y), "theirs": partial(theirs.fit, X, y), **others}, rounds)
    if abs(ours.get_n_leaves() / theirs.get_n_leaves() - 1) > 0.1 or abs(ours.score(X, y) - theirs.score(X, y)) > 0.01:
        raise SystemExit(f"{name}: the two trees differ by more than ties can explain")
    ratio = best["theirs"] / best["ours"]
    times = f"scikit-learn {best['theirs'] * 1e3:8.1f} ms  treekit {best['ours'] * 1e3:7.1f} ms"
    print(f"{name:14} depth {depth or 'full':<4}  {times}  {ratio:5.1f}x{format_ratios(best, others)}", flush=True)
    return ratio


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a directory of CSV files to time as well")
    parser.add_argument("--rows", type=int, default=100_000, help="of the generated tables")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--peers", action="store_true", help="also YDF, oneDAL and XGBoost")
    options = parser.parse_args(arguments)
    datasets = [*(read_datasets(options.data) if options.data else ()), *generate_datasets(options.rows)]
    ratios = [
        measure_speedup(*table, depth, options.n_jobs, options.rounds, options.peers)
        for table in datasets
        for depth in (10, None)
    ]
    print(f"geometric mean {math.exp(np.log(ratios).mean()):.1f}x, least {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
