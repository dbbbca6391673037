"""Threads that live for one fit or one prediction, so that none is left to hang after a fork."""

import multiprocessing
import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Self

from treekit.errors import ParameterError

# Held while a kernel compiles or a package loads. A fork waits for it, or the child would inherit that work half done.
SETUP_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=SETUP_LOCK.acquire, after_in_parent=SETUP_LOCK.release, after_in_child=SETUP_LOCK.release
    )

_THIS_THREAD = threading.local()


def is_cancelled() -> bool:
    """Whether this thread works for a fit or a prediction that has already ended."""
    return hasattr(_THIS_THREAD, "workers") and _THIS_THREAD.workers.is_closing


def count_threads(n_jobs: Any, is_worthwhile: bool) -> int:
    """Read `n_jobs` as scikit-learn does, but None is 1 in a worker, else joblib's setting or all cores."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ParameterError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}.")
    if not is_worthwhile:
        return 1
    if n_jobs is None:
        n_jobs = _get_default_n_jobs()
    return int(n_jobs) if int(n_jobs) > 0 else max(1, _count_usable_cores() + 1 + int(n_jobs))


@cache
def _count_usable_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def _get_default_n_jobs() -> int:
    from joblib.parallel import SequentialBackend, get_active_backend

    backend, configured_n_jobs = get_active_backend()
    if backend.nesting_level or isinstance(backend, SequentialBackend) or hasattr(_THIS_THREAD, "workers"):
        return 1
    return configured_n_jobs or (-1 if multiprocessing.parent_process() is None else 1)


class Workers:
    """Runs jobs on the calling thread and on `n_threads - 1` others, which start when first needed."""

    def __init__(self, n_threads: int = 1) -> None:
        self.n_threads = n_threads
        self.is_closing = False
        self._threads: list[threading.Thread] = []
        # A tree submits jobs at every depth, and a future for each would take longer than a small batch.
        self._requests: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.is_closing = True
        for _ in range(len(self._threads)):
            self._requests.put(None)
        while self._threads:
            if (thread := self._threads.pop()).is_alive():  # Ctrl-C may have preceded its start
                thread.join()
        self.is_closing = False

    def _serve(self) -> None:
        _THIS_THREAD.workers = self
        while (request := self._requests.get()) is not None:
            request()
            del request  # and with it the arrays of its jobs

    def run[Job](self, work: Callable[[Job], object], jobs: Sequence[Job], is_thread_safe: bool = True) -> None:
        """Call `work` on every job. An error or Ctrl-C ends the run after the jobs under way."""
        if is_cancelled():  # ends a job that has a pool of its own, such as a tree of a forest
            raise KeyboardInterrupt
        other_count = min(self.n_threads, len(jobs)) - 1
        if other_count < 1 or not is_thread_safe:
            for job in jobs:
                work(job)
            return
        queue = deque(jobs)  # unlike next() on an iterator, popleft() is atomic without the GIL
        errors: list[BaseException] = []
        locks = [threading.Lock() for _ in range(other_count)]

        def participate(lock: Any) -> None:
            if lock.acquire(blocking=False):
                try:
                    _drain(work, queue, self)
                except BaseException as error:
                    errors.append(error)
                finally:
                    lock.release()

        for lock in locks:
            self._requests.put(partial(participate, lock))
        while len(self._threads) < other_count:
            thread = threading.Thread(target=self._serve, name="treekit", daemon=True)
            self._threads.append(thread)  # first, so that Ctrl-C during start() cannot leak the thread
            thread.start()
        _drain(work, queue, self)
        for lock in locks:
            lock.acquire()  # waits for a thread that has begun, and excludes one that has not
        if errors:
            raise errors[0]


def _drain[Job](work: Callable[[Job], object], queue: deque[Job], workers: Workers) -> None:
    try:
        while not workers.is_closing:
            try:
                job = queue.popleft()
            except IndexError:
                return
            work(job)
    except BaseException:
        queue.clear()  # leaves no jobs for the other threads
        raise
