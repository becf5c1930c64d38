import dask
import pytest


@pytest.fixture(autouse=True)
def small_tasks():
    """Pieces of 1,500 rows, so that a small table is cut as a huge one would be."""
    with dask.config.set({"gapweave.cells-per-task": 12_000, "scheduler": "sync", "dataframe.convert-string": False}):
        yield
