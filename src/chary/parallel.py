"""Where independent work runs: on this machine's cores, or through joblib on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from chary.errors import InputError, whole_number

# Seconds to wait for a cluster. These are our own choices: workers take longer to start than a scheduler to answer.
SCHEDULER_TIMEOUT = 10
WORKER_TIMEOUT = 30
ALL_WORKERS = -1  # As joblib writes it

Task = TypeVar("Task")
Output = TypeVar("Output")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
clustered: ContextVar[bool] = ContextVar("clustered", default=False)


@contextmanager
def workers(jobs: int | None = None, cluster: str | None = None) -> Iterator[None]:
    """Say where independent work runs, within a `with` block. No result changes.

    This is chary's own switch, over threads, joblib and Dask.

    Args:
        jobs: How many cores to use. The default is all that this process may use.
        cluster: The address of a Dask scheduler, whose workers have chary installed. Dask runs code that it is sent,
            so name only a cluster that you trust.

    Returns:
        A context manager, which restores the earlier settings on exit.
    """
    with ExitStack() as stack:
        if jobs is not None:
            token = _jobs.set(whole_number("jobs", jobs, 1))
            stack.callback(_jobs.reset, token)
        if cluster is not None:
            _join_cluster(cluster, stack)
        yield


def _join_cluster(address: str, stack: ExitStack) -> None:
    """Send joblib's work to a Dask scheduler until `stack` closes."""
    import joblib

    try:
        from distributed import Client

        client = stack.enter_context(Client(address, timeout=SCHEDULER_TIMEOUT))
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT)
    except ImportError:
        raise InputError("A cluster needs Dask. Install chary with its `cluster` extra.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"There is no Dask scheduler with workers at {address}: {error}") from None
    stack.enter_context(joblib.parallel_config("dask"))
    token = clustered.set(True)
    stack.callback(clustered.reset, token)


def cores() -> int:
    """By default all that this process may use. NUMBA_NUM_THREADS lowers that, as it does for other Numba programs."""
    try:
        allowed = len(os.sched_getaffinity(0))
    except AttributeError:  # macOS and Windows have no such call.
        allowed = os.cpu_count() or 1
    return _jobs.get() or int(os.environ.get("NUMBA_NUM_THREADS", allowed))


def each(work: Callable[[Task], Output], items: Sequence[Task], *, in_python: bool = False) -> Iterator[Output]:
    """The results in order. Compiled work shares memory on threads, but work `in_python` needs processes."""
    count = min(cores(), len(items))
    if clustered.get() and len(items) > 1:
        return _through_joblib(work, items, ALL_WORKERS)
    if in_python and count > 1:
        return _through_joblib(work, items, count)
    return on_threads(work, items, count)


def _through_joblib(work: Callable[[Task], Output], items: Sequence[Task], count: int) -> Iterator[Output]:
    import joblib

    return joblib.Parallel(count, return_as="generator")(map(joblib.delayed(work), items))


def on_threads(work: Callable[[Task], Output], items: Sequence[Task], count: int) -> Iterator[Output]:
    """The results in order, from `count` threads. joblib's own poll every 10 ms, which is longer than many a solve."""
    if count < 2:
        yield from map(work, items)
    else:
        with ThreadPoolExecutor(count) as pool:
            yield from pool.map(work, items)
