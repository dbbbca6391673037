"""Time forests and boosting beside scikit-learn's: python -m tests.benchmarks.ensembles [--data DIRECTORY]"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import ensemble
from sklearn.model_selection import train_test_split

import treekit as tk
from tests.benchmarks import peers
from tests.benchmarks.race import format_ratios, generate_datasets, measure_min_times, read_datasets


def iter_estimator_pairs(regression, n_trees):
    """Yield (name, ours, theirs), each free to use all cores."""
    task = "Regressor" if regression else "Classifier"
    shared = {"n_estimators": n_trees, "random_state": 0}
    yield (
        "forest",
        getattr(tk, f"Forest{task}")(**shared),
        getattr(ensemble, f"RandomForest{task}")(n_jobs=-1, **shared),
    )
    yield "boosting", getattr(tk, f"Boosted{task}")(**shared), getattr(ensemble, f"GradientBoosting{task}")(**shared)


def iter_datasets(directory, n_rows):
    """Yield (name, our X, their X, y). Where all columns are categorical, the others split the category codes."""
    for name, X, y in read_datasets(directory) if directory else generate_datasets(n_rows):
        yield name, X, X, y
    for path in sorted(directory.glob("*.csv*")) if directory else ():
        frame = tk.read_table(path)
        if frame.select_dtypes("number").empty:
            frame = frame.astype("category")
            codes = frame.apply(lambda column: column.cat.codes).to_numpy(np.int64)
            yield path.name.split(".")[0], frame.iloc[:, :-1], codes[:, :-1].astype(float), codes[:, -1]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a directory of CSV files, timed instead of generated tables")
    parser.add_argument("--rows", type=int, default=20_000, help="of the generated tables")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--peers", action="store_true", help="also YDF, oneDAL and LightGBM")
    options = parser.parse_args(arguments)
    for table, *arrays in iter_datasets(options.data, options.rows):
        our_X, our_held_X, X, held_X, y, held_y = train_test_split(*arrays, random_state=0)
        for name, ours, theirs in iter_estimator_pairs(y.dtype.kind == "f", options.trees):
            ours.fit(our_X[:5000], y[:5000])  # loads the kernels
            others = peers.ensembles(name, X, y, options.trees) if options.peers else {}
            calls = {"ours": partial(ours.fit, our_X, y), "theirs": partial(theirs.fit, X, y), **others}
            best = measure_min_times(calls, options.rounds)
            scores = f"{ours.score(our_held_X, held_y):.3f} against {theirs.score(held_X, held_y):.3f}"
            ratios = f"scikit-learn {best['theirs'] / best['ours']:.1f}x{format_ratios(best, others)}"
            print(f"{table:12} {name:9} {best['ours']:6.2f} s  {ratios}  score {scores}", flush=True)


if __name__ == "__main__":
    main()
