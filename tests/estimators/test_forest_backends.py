"""Forests under joblib's configuration, and the thread pool that they use by default."""

import collections
import signal
import threading
import time

import joblib
import numpy as np
import pytest
from sklearn import datasets
from sklearn.base import clone

import treekit as tk
from treekit.runtime.threads import Workers, count_threads

X, Y = datasets.load_iris(return_X_y=True)
TIMEOUT_SECONDS = 60


@pytest.mark.parametrize(
    ("configuration", "n_jobs", "expected"),
    [({"n_jobs": 1}, None, 1), ({"n_jobs": 3}, None, 3), ({"n_jobs": 3}, 2, 2), ({"backend": "sequential"}, None, 1)],
    ids=str,
)
def test_thread_count_follows_joblib(configuration, n_jobs, expected):
    thread_ids = set()
    barrier = threading.Barrier(expected, timeout=TIMEOUT_SECONDS)

    def record_thread(nodes):
        if threading.get_ident() not in thread_ids:
            thread_ids.add(threading.get_ident())
            barrier.wait()
        return nodes.depth >= 1

    with joblib.parallel_config(**configuration):
        assert count_threads(n_jobs, is_worthwhile=True) == expected
        tk.ForestClassifier(tk.TreeClassifier(plugins=[tk.StopWhen(record_thread)]), 200, n_jobs=n_jobs).fit(X, Y)
    assert len(thread_ids) == expected


@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing", "loky"])
def test_every_backend_gives_the_same_forest(backend):
    progress = []
    tree = tk.TreeClassifier("sklearn", criterion=lambda p: 1 - (p**3).sum(axis=0))
    forest = tk.ForestClassifier(tree, 60, random_state=0, progress=lambda count, _: progress.append(count))
    with joblib.parallel_config(backend, n_jobs=2):
        actual = clone(forest).fit(X, Y).predict_proba(X)
    assert progress == sorted(set(progress))
    assert progress[-1] == 60
    np.testing.assert_array_equal(actual, forest.fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("backend", [None, "threading"])
def test_ctrl_c_leaves_no_thread(backend, request):
    # A background job inherits SIGINT as ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    first_call = threading.Lock()

    def interrupt_once(nodes):
        if threading.current_thread() is not threading.main_thread() and first_call.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.01)
        return nodes.depth < 0

    forest = tk.ForestClassifier(tk.TreeClassifier(plugins=[tk.StopWhen(interrupt_once)]), 2000, n_jobs=3)
    threads_before = set(threading.enumerate())
    with joblib.parallel_config(**{"backend": backend} if backend else {}), pytest.raises(KeyboardInterrupt):
        forest.fit(X, Y)
    assert set(threading.enumerate()) <= threads_before


def test_each_job_runs_once_without_sharing_an_iterator():
    class Jobs(list):
        def __iter__(self):
            for job in super().__iter__():
                time.sleep(0.0001)  # a second thread that entered this generator would raise ValueError
                yield job

    completed = collections.deque()
    with Workers(4) as workers:
        workers.run(completed.append, Jobs(range(200)))
    assert sorted(completed) == list(range(200))
