"""Running the fits of a comparison on the cluster behind joblib's Dask backend."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from treekit.backends import Serialized, run_on_dask
from treekit.studies.fitting import FitResult, Job, Method, fit_fold
from treekit.studies.problems import Problem


def run_on_cluster(jobs: Sequence[Job], backend: Any) -> Generator[tuple[Job, FitResult]]:
    # Methods are sent as bytes, because some workers may be unable to import their plugins.
    methods = {method: Serialized(method) for method in dict.fromkeys(job.method for job in jobs)}
    problems = dict.fromkeys(job.problem for job in jobs)
    tasks = [(methods[job.method], job.problem, job.fold) for job in jobs]
    with closing(run_on_dask(_load_and_fit, tasks, [*methods.values(), *problems], backend)) as results:
        for index, result in results:
            # A task fails if it crashes several workers, or if a worker cannot deserialize it.
            yield jobs[index], FitResult.from_error(result) if isinstance(result, BaseException) else result


def _load_and_fit(method: Serialized[Method], problem: Problem, fold: int) -> FitResult:
    return fit_fold(method.load_value(), problem, fold)
