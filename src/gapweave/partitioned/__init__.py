"""Filling a table that is held in partitions, on Dask."""

from importlib.util import find_spec

from gapweave.core.errors import MissingExtraError

if find_spec("dask") is None:
    raise MissingExtraError('A table in partitions needs Dask. In a clone of gapweave, run: pip install ".[dask]"')
