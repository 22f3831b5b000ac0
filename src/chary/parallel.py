"""Where independent work runs: on this machine's cores, or through joblib on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from chary.errors import InputError, whole_number

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
clustered: ContextVar[bool] = ContextVar("clustered", default=False)


@contextmanager
def workers(jobs: int | None = None, cluster: str | None = None) -> Iterator[None]:
    """Within this block use `jobs` cores, or the Dask scheduler at the address `cluster`. No result changes.

    The cluster's workers need chary installed. Dask runs code that it is sent, so name only a cluster that you trust.
    """
    with ExitStack() as stack:
        if jobs is not None:
            stack.callback(_jobs.reset, _jobs.set(whole_number("jobs", jobs, 1)))
        if cluster is not None:
            import joblib

            try:
                from distributed import Client

                client = stack.enter_context(Client(cluster, timeout=10))
                client.wait_for_workers(1, timeout=30)
            except ImportError:
                raise InputError("A cluster needs Dask. Install chary with its `cluster` extra.") from None
            except (OSError, ValueError) as error:
                raise InputError(f"There is no Dask scheduler with workers at {cluster}: {error}") from None
            stack.enter_context(joblib.parallel_config("dask"))
            stack.callback(clustered.reset, clustered.set(True))
        yield


def cores() -> int:
    """By default all that this process may use. NUMBA_NUM_THREADS lowers that, as it does for other Numba programs."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _jobs.get() or int(os.environ.get("NUMBA_NUM_THREADS", allowed))


def each(work: Callable[[Any], Any], items: Sequence[Any], *, in_python: bool = False) -> Iterator[Any]:
    """The results in order. Compiled work shares memory on threads, but work `in_python` needs processes."""
    count = min(cores(), len(items))
    if len(items) > 1 and (clustered.get() or (in_python and count > 1)):
        import joblib

        return joblib.Parallel(-1 if clustered.get() else count, return_as="generator")(
            map(joblib.delayed(work), items)
        )
    return on_threads(work, items, count)


def on_threads(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
    """joblib's own threads poll every 10 ms, which is longer than many a solve."""
    if count < 2:
        yield from map(work, items)
    else:
        with ThreadPoolExecutor(count) as pool:
            yield from pool.map(work, items)
