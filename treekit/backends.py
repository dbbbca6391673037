"""Run tasks on joblib's backends, and yield each result as soon as it is ready."""

import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

import cloudpickle
import joblib
from joblib.parallel import get_active_backend

from treekit.errors import PluginError
from treekit.extras import import_optional


class Serialized[Value]:
    """A value that is sent as bytes and that the task itself deserializes.

    Dask and multiprocessing can hang if a task's arguments fail to deserialize, but report an error within a task.
    """

    def __init__(self, value: Value) -> None:
        self._payload = cloudpickle.dumps(value)

    def load_value(self) -> Value:
        try:
            return cloudpickle.loads(self._payload)
        except (ImportError, AttributeError) as error:
            raise PluginError(
                f"A worker cannot import a plugin or estimator: {error}. Install its module on every worker."
            ) from error


def is_dask(backend: Any) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"


def serialize_for_dask(value: Any) -> Any:
    """Return `value` as an argument for `call_with_loaded_arguments`, serialized if the active backend is Dask."""
    return Serialized(value) if is_dask(get_active_backend()[0]) else value


def call_with_loaded_arguments[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    return function(*(value.load_value() if isinstance(value, Serialized) else value for value in arguments))


def run_on_joblib[Result](
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> Generator[tuple[int, Result]]:
    """Yield `(index, function(*tasks[index]))` in order of completion, using the active backend."""
    if not tasks:
        return
    can_stream = get_active_backend()[0].supports_return_generator
    # A backend that returns only complete lists gets one task per worker at a time, so that results arrive early.
    batch_task_count = len(tasks) if can_stream else joblib.effective_n_jobs(n_jobs)
    with joblib.Parallel(n_jobs, batch_size=1, return_as="generator_unordered" if can_stream else "list") as parallel:
        for start in range(0, len(tasks), batch_task_count):
            indices = range(len(tasks))[start : start + batch_task_count]
            yield from parallel(joblib.delayed(_call_with_index)(index, function, *tasks[index]) for index in indices)


def _call_with_index[Result](index: int, function: Callable[..., Result], *arguments: Any) -> tuple[int, Result]:
    return index, function(*arguments)


def run_on_dask[Result](
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], shared_arguments: Iterable[Any], backend: Any
) -> Generator[tuple[int, Result | BaseException]]:
    """Yield each task's index with its result or its exception, in order of completion.

    joblib's Dask backend scatters large arguments, which are lost with their worker, and never returns if Dask gives
    up on a task. Here each of `shared_arguments` is a task of its own: a worker fetches it once, and the scheduler can
    recompute it.
    """
    distributed = import_optional("distributed", extra="dask")
    client = backend.client
    backend.effective_n_jobs(-1)  # waits for a first worker, or raises if there is none
    shared_futures: dict[int, Any] = {}
    pending: dict[Any, int] = {}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            for argument in shared_arguments:
                key = f"treekit-{type(argument).__name__.lower()}-{uuid.uuid4().hex}"
                shared_futures[id(argument)] = client.submit(Serialized.load_value, Serialized(argument), key=key)
        arguments = [[shared_futures.get(id(argument), argument) for argument in task] for task in tasks]
        futures = client.map(function, *zip(*arguments, strict=True), pure=False, **backend.submit_kwargs)
        pending.update((future, index) for index, future in enumerate(futures))
        with backend.retrieval_context():
            results = distributed.as_completed(futures, loop=client.loop, with_results=True, raise_errors=False)
            for future, result in results:
                if isinstance(result, BaseException):  # cancelled, as when the scheduler is lost
                    raise result
                yield pending.pop(future), result[1] if future.status == "error" else result
    finally:
        for future in (*pending, *shared_futures.values()):
            future.release()
