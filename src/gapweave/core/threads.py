"""Independent pieces of array work, spread over the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from gapweave.core.progress import track

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Each piece holds a few hundred megabytes at most, and this keeps their sum within a laptop's memory.
MOST_THREADS = 4

_controller = cache(ThreadpoolController)


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """As many threads as BLAS is allowed. BLAS is held to one meanwhile, so results do not depend on the cores."""
    blas = _controller().select(user_api="blas")
    allowed = max((library["num_threads"] for library in blas.info()), default=os.cpu_count() or 1)
    pool = ThreadPoolExecutor(min(allowed, MOST_THREADS))
    try:
        with blas.limit(limits=1):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads(stage: str, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """``work`` on each item, in order."""
    with thread_pool() as pool:
        return [future.result() for future in track(stage, [pool.submit(work, item) for item in items])]
