import os
import subprocess
import sys

import numpy as np
from threadpoolctl import threadpool_limits

from gapweave.core import threads
from gapweave.core.compiled import compiled


def blas_threads():
    return {library["num_threads"] for library in threads._controller().select(user_api="blas").info()}


def test_a_pool_holds_blas_to_one_thread_within_the_users_own_limit():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with threads.thread_pool():
            assert blas_threads() <= {1}
        assert blas_threads() == before


OVERLAPPING_POOLS = """
import numpy
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from gapweave.core.threads import thread_pool

before = threadpool_info()
one, other, first, second = ThreadPoolExecutor(1), ThreadPoolExecutor(1), thread_pool(), thread_pool()
one.submit(first.__enter__).result()
other.submit(second.__enter__).result()
one.submit(first.__exit__, None, None, None).result()
assert all(each["num_threads"] == 1 for each in other.submit(threadpool_info).result() if each["user_api"] == "blas")
other.submit(second.__exit__, None, None, None).result()
assert threadpool_info() == before
"""


def test_pools_that_overlap_on_two_threads_give_blas_its_threads_back():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", OVERLAPPING_POOLS], env=environment, check=True, timeout=60)


def test_a_loop_compiles_with_nowhere_to_cache_it(monkeypatch):
    def read_only(*arguments, **keywords):
        raise PermissionError

    def total(values):
        return values[0] + values[1]

    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    loop = compiled(total)
    assert loop(np.array([1.0, 2.0])) == 3
    assert loop.stats.cache_path is None
