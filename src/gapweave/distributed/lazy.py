"""Filling a Dask DataFrame."""

from typing import Any
from uuid import uuid4

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.task_spec import Task, TaskRef

from gapweave.core.errors import DataError, OptionError
from gapweave.distributed.chunk import Chunk
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.job import DistributedJob
from gapweave.methods.base import Method
from gapweave.methods.registry import FILLERS
from gapweave.tables.masks import is_stated_by_conditions
from gapweave.tables.options import Options


def fill_dask(data: Any, method: str | Method = "weave", *, horizon: int | None = None, **keywords: Any) -> Any:
    """Fit the method now, and return a table whose partitions are filled when they are computed."""
    if not isinstance(data, dd.DataFrame | dd.Series):
        raise DataError(
            f"Of Dask's collections only a DataFrame or a Series can be filled, not a {type(data).__name__}."
        )
    options = Options(**keywords)
    _refuse_eager_options(options, horizon)
    # Optimising may merge or split partitions, and the divisions must be those of the partitions that are read.
    data = data.optimize()
    graph = TaskGraph(dict(data.__dask_graph__()))
    job = DistributedJob.prepared(
        graph, [TaskRef(key) for key in data.__dask_keys__()], options, FILLERS.resolve(method)
    )
    filled, empty = job.filled().partitions, _empty_result(data._meta, job)
    renumber = options.insert_rows and empty.index.dtype.kind in "iu" and job.fitted.schema.width not in _keys(job)
    name, shared = f"fill-{uuid4().hex}", graph.share(empty)
    keys = [(name, number) for number in range(data.npartitions)]
    for number, key in enumerate(keys):
        graph.tasks[key] = Task(key, _partition, filled.get(number), shared, renumber)
    # An inserted row may lie past the division at which the next partition begins.
    divisions = (None,) * len(data.divisions) if options.insert_rows else data.divisions
    return dd.from_graph(graph.needed_for(map(TaskRef, keys)), empty, divisions, keys, "fill")


def _refuse_eager_options(options: Options, horizon: int | None) -> None:
    if horizon is not None:
        raise OptionError("A Dask DataFrame cannot be forecast. Compute its last rows, and give those to gw.forecast.")
    if options.mask is not None and not is_stated_by_conditions(options.mask):
        raise OptionError(
            "mask= needs the whole table in memory, unless it holds conditions such as {'flow': 'quality:bad'}. Use "
            "those, or blank the cells first with data.mask(condition)."
        )
    if isinstance(options.time, np.ndarray | pd.Index | pd.Series | dd.Series):
        raise OptionError("For a Dask DataFrame, time= takes the name of a column. Add the times with data.assign().")


def _keys(job: DistributedJob) -> set[int]:
    """Return the positions of the columns and index levels that hold the time or the group."""
    schema = job.fitted.schema
    return {*schema.by, *(time_field.position for time_field in schema.time_fields or ())}


def _empty_result(declared: Any, job: DistributedJob) -> Any:
    """Return an empty table with the result's types. An integer column is nullable if a cell may stay empty."""
    options, sample = job.fitted.options, job.sample.chunk.frame
    templates = {template.position: template for template in job.fitted.schema.templates if template.asked}
    skips = options.max_gap is not None or not options.edges
    drops_readings = options.screen == "replace" or any(
        each is not None for each in (options.na, options.mask, options.valid)
    )
    empty = pd.DataFrame(declared).iloc[:0]
    for at, (dtype, seen) in enumerate(zip(empty.dtypes, pd.DataFrame(sample).dtypes, strict=True)):
        if not isinstance(dtype, np.dtype) or dtype.kind not in "iub":
            continue
        if at in templates:
            has_codes = bool(templates[at].fitted_range.codes) or drops_readings
            has_holes = (skips and options.insert_rows) or (has_codes and (skips or job.stats.entries["untimed"].any()))
        else:
            has_holes = options.insert_rows and at not in _keys(job)
        # Dask declares the types of a CSV file from its first rows.
        column = empty.iloc[:, at].astype(seen)
        empty.isetitem(at, column.convert_dtypes() if has_holes and seen == dtype else column)
    return empty if isinstance(declared, pd.DataFrame) else empty.iloc[:, 0].rename(declared.name)


def _partition(chunk: Chunk | None, empty: Any, renumber: bool) -> Any:
    if chunk is None:
        return empty
    frame = chunk.frame.reset_index(drop=True) if renumber else chunk.frame
    if isinstance(empty, pd.Series):
        return frame.astype(empty.dtype)
    return frame.astype({name: dtype for name, dtype in empty.dtypes.items() if dtype.kind in "iubf"})
