"""Run joblib's work on a Dask cluster."""

import contextlib
from collections.abc import Iterator

from treekit.errors import ParameterError
from treekit.extras import import_optional

TIMEOUT_SECONDS = 5


@contextlib.contextmanager
def use_scheduler(scheduler: str | None) -> Iterator[None]:
    """Run joblib tasks on the Dask cluster at `scheduler`, or locally if it is None."""
    if scheduler is None:
        yield
        return
    if not scheduler.strip():
        raise ParameterError("--scheduler is empty. Give an address such as tcp://HOST:8786.")
    import joblib

    distributed = import_optional("distributed", extra="dask")
    try:
        client = distributed.Client(scheduler, timeout=TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise ParameterError(
            f"No Dask scheduler responds at {scheduler!r} ({error}). Start one with `dask scheduler` and give the "
            "address that it prints, or leave out --scheduler to run on this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise ParameterError(
                f"The scheduler at {scheduler!r} has no workers. Start one with `dask worker ADDRESS`."
            ) from error
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            yield
