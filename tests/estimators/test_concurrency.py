"""Ctrl-C, threads and processes."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import event

import treekit as tk
from treekit.compiled import kernel
from treekit.runtime.threads import SETUP_LOCK

X = np.random.default_rng(0).random((20_000, 4))
y = X.sum(axis=1).astype(int)


def fit_and_format(_=None):
    return str(tk.TreeClassifier(max_depth=4, n_jobs=2).fit(X, y).tree_)


@pytest.fixture
def default_sigint_handler():
    """A shell starts a background job with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


class CtrlC:
    @tk.hookimpl
    def treekit_observe(self, division):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_keeps_the_previous_tree_and_leaks_no_thread():
    model = tk.TreeClassifier(max_depth=3, n_jobs=2).fit(X, y)
    tree = model.tree_
    threads = threading.enumerate()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(plugins=[CtrlC()]).fit(X, y)
    assert model.tree_ is tree
    assert threading.enumerate() == threads


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_in_a_finaliser_still_ends_a_compile(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    class InterruptOnDelete:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    class OnCompile(event.Listener):
        def on_start(self, _):
            InterruptOnDelete()

        def on_end(self, _):
            pass

    @kernel
    def double(x: int) -> int:
        return 2 * x

    with event.install_listener("numba:compile", OnCompile()), pytest.raises(KeyboardInterrupt):
        double(2)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert double(2) == 4


def test_fits_in_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fit_and_format, range(4))) == {fit_and_format()}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"] if hasattr(os, "fork") else ["spawn"])
def test_a_worker_started_while_another_thread_sets_up_can_fit(method):
    expected = fit_and_format()
    lock_acquired = threading.Event()

    def set_up():
        with SETUP_LOCK:
            lock_acquired.set()
            fit_and_format()

    with ThreadPoolExecutor(1) as threads:
        threads.submit(set_up)
        lock_acquired.wait()
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply_async(fit_and_format).get(120) == expected
