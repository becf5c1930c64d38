"""Independent pieces of array work, spread over the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from gapweave.core.progress import track

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Each piece holds a few hundred megabytes at most, and this keeps their sum within a laptop's memory.
MOST_THREADS = 4

_controller = cache(ThreadpoolController)


class _BlasLimit:
    """Holds BLAS to one thread while any caller needs that.

    The limit belongs to the whole process. If callers on several threads each restored the number that they had
    found, the last to finish could restore the limit of another, and it would stay for good. So the callers are
    counted. Since threadpoolctl lets only the thread that set a limit lift it, a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock, self._limit, self._callers = Lock(), ExitStack(), 0

    def __enter__(self) -> int:
        """Return the number of threads that BLAS was allowed until now."""
        with self._lock:
            blas = _controller().select(user_api="blas")
            allowed = max((library["num_threads"] for library in blas.info()), default=os.cpu_count() or 1)
            if not self._callers:
                setter = self._limit.enter_context(ThreadPoolExecutor(1))
                limit = setter.submit(blas.limit, limits=1).result()
                self._limit.callback(setter.submit, limit.__exit__, None, None, None)
            self._callers += 1
        return allowed

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


_one_blas_thread = _BlasLimit()


# Inside work that runs on the caller's own thread, how many threads were allowed before BLAS was held to one.
_allowed_outside: ContextVar[int] = ContextVar("allowed_outside", default=0)


@contextmanager
def _spare_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it was allowed."""
    # The second limit is for a BLAS that is limited per thread, or that only the calling thread may limit just now.
    with _one_blas_thread as allowed, _controller().select(user_api="blas").limit(limits=1):
        yield _allowed_outside.get() or allowed


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with as many threads as BLAS is allowed.

    BLAS is held to one thread meanwhile, so that results do not depend on the number of cores.
    """
    with _spare_threads() as allowed:
        pool = ThreadPoolExecutor(min(allowed, MOST_THREADS))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def in_threads(stage: str, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Do the work on each item, and return the outcomes in order. A lone item leaves the threads to work within it."""
    if len(items) > 1:
        with thread_pool() as pool:
            return [future.result() for future in track(stage, [pool.submit(work, item) for item in items])]
    with _spare_threads() as allowed:
        token = _allowed_outside.set(allowed)
        try:
            return [work(item) for item in track(stage, items)]
        finally:
            _allowed_outside.reset(token)
