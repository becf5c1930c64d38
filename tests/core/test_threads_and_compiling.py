import numpy as np
from threadpoolctl import threadpool_limits

from gapweave.core import threads
from gapweave.core.compiled import compiled


def blas_threads():
    return {library["num_threads"] for library in threads._controller().select(user_api="blas").info()}


def test_overlapping_pools_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = threads.thread_pool(), threads.thread_pool()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_a_loop_compiles_with_nowhere_to_cache_it(monkeypatch):
    def read_only(*arguments, **keywords):
        raise PermissionError

    def total(values):
        return values[0] + values[1]

    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    loop = compiled(total)
    assert loop(np.array([1.0, 2.0])) == 3
    assert loop.stats.cache_path is None
