"""Filling a table that is held in partitions, on Dask.

A *partition* is a part of the table as the user stores it. A *piece* is a part that one task fills: some whole series,
or a *stretch* of time of a long one. A *chunk* is any set of rows that passes between tasks. A *tick* is a time as a
number. `job` lays out the steps, and is the place to start reading.
"""

from importlib.util import find_spec

from gapweave.core.errors import MissingExtraError

if find_spec("dask") is None:
    raise MissingExtraError('A table in partitions needs Dask. In a clone of gapweave, run: pip install ".[dask]"')
