"""The workers that the command line runs on."""

import logging
import math
import signal
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.task_spec import TaskRef
from dask.utils import parse_bytes, parse_timedelta

from gapweave.core.errors import GapweaveError, MissingExtraError, OptionError
from gapweave.core.progress import track
from gapweave.distributed.graph import TaskGraph

try:
    from distributed import Client, KilledWorker, LocalCluster, as_completed
except ImportError as error:
    raise MissingExtraError('Workers need distributed. In a clone of gapweave, run: pip install ".[dask]"') from error

_LEAST_MEMORY = 500e6
_ALLOCATION = {
    # Arrow's own allocator keeps what is freed, and a worker cannot spill that.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # By default Dask makes glibc return freed memory at once, which makes every temporary array slow to allocate.
    "MALLOC_TRIM_THRESHOLD_": 128 << 20,
    "MALLOC_MMAP_THRESHOLD_": 32 << 20,
}


@contextmanager
def connected(workers: int | None, worker_memory: str | None, scheduler: str | None) -> Iterator[Client]:
    """Connect to the scheduler, or else start single-threaded worker processes that listen on loopback only."""
    if scheduler and (workers or worker_memory):
        raise OptionError("The scheduler has its own workers. Leave out --workers and --worker-memory, or --scheduler.")
    with ExitStack() as stack:
        # A user of the command line cannot act on Dask's warning about large graphs.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        place = scheduler or stack.enter_context(_local(workers or CPU_COUNT, _bytes(worker_memory)))
        try:
            client = stack.enter_context(Client(place))
        except (OSError, ValueError) as error:
            raise GapweaveError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        if scheduler:
            _wait_for_a_worker(client, scheduler)
        try:
            yield client
        except KilledWorker as error:
            raise GapweaveError(
                "Workers died again and again on one task, most likely for lack of memory. Give each more "
                "(--worker-memory, or fewer --workers), or lower DASK_GAPWEAVE__CELLS_PER_TASK."
            ) from error


def _wait_for_a_worker(client: Client, scheduler: str) -> None:
    """Wait for the first worker as long as Dask waits for a connection, and show that as progress."""
    if client.nthreads():
        return
    seconds = math.ceil(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
    # An adaptive cluster starts workers only when it has a task.
    demand = client.submit(int, pure=False)
    for _ in track("The scheduler has no workers. Seconds waited", range(seconds)):
        time.sleep(1)
        if demand.done() or client.nthreads():
            return
    raise GapweaveError(
        f"The Dask scheduler at {scheduler} has no workers, and none joined in {seconds} s. Start one with "
        f"`dask worker {scheduler}`, or wait longer with DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=600s."
    )


def _bytes(size: str | None) -> int | str:
    if size is None:
        return "auto"
    try:
        count = parse_bytes(size)
    except ValueError:
        count = 0
    if count < _LEAST_MEMORY:
        raise OptionError(f"--worker-memory takes a size from 500MB up, such as 2GB, not {size!r}.")
    return count


@contextmanager
def _local(workers: int, memory: int | str) -> Iterator[LocalCluster]:
    _start_resource_tracker()
    environment = {f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in _ALLOCATION.items()}
    with (
        dask.config.set(environment),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _start_resource_tracker() -> None:
    """Start the helper process of ``multiprocessing`` with SIGHUP blocked. Its death would print tracebacks."""
    if hasattr(signal, "SIGHUP"):
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        try:
            resource_tracker.ensure_running()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def run(client: Client, stage: str, graph: TaskGraph, refs: Sequence[TaskRef]) -> list[Any]:
    """Compute the tasks while showing progress, and return their results. The first failure cancels the rest."""
    futures = client.get(graph.needed_for(refs), [ref.key for ref in refs], sync=False)
    try:
        finished = as_completed(futures, with_results=True)
        results = {future.key: result for _, (future, result) in zip(track(stage, futures), finished, strict=True)}
        return [results[ref.key] for ref in refs]
    finally:
        client.cancel(futures)
