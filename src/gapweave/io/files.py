"""The public functions on files, which do in Python what the command line does."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.io import formats
from gapweave.io.job import Destinations, FileJob
from gapweave.io.options import AddedColumns, ReadOptions
from gapweave.io.side_files import SideFiles
from gapweave.io.summary import Summary
from gapweave.pipeline.keywords import checking_keywords
from gapweave.tables.masks import is_stated_by_conditions
from gapweave.tables.options import as_list
from gapweave.tables.time.conversion import with_date_times

FileName = str | PathLike[str]


@checking_keywords
def read(
    path: FileName,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    data_from: int | None = None,
    sheet: str | None = None,
    time: Any = None,
    time_format: str | None = None,
    timezone: Any = None,
    across: bool | None = None,
    by: Any = None,
) -> pd.DataFrame:
    """Read the table in a file by the command line's rules. Whatever is not given is guessed.

    Parameters
    ----------
    path : str or path
        Delimited text, gzipped or not, Parquet, xlsx or NetCDF.
    encoding, separator, decimal : str, optional
        Such as ``"cp1250"``, ``";"`` or ``"tab"``, and ``"comma"``.
    header, data_from : int, optional
        The line of the column names, or 0 if there is none, and the first line of data. Lines count from 1.
    sheet : str, optional
        A workbook's sheet; by default the one with most numbers.
    time, time_format, timezone, across, by : optional
        As in ``reconstruct``. The ``by`` columns are read as text, so that station 1.10 is not station 1.1.

    Returns
    -------
    DataFrame
        The file's rows and columns. A column of text that holds the whole time becomes date-times, unless
        ``time="none"``. ``attrs["read_as"]`` says how the file was read, and ``attrs["notes"]`` what was odd about it.

    Examples
    --------
    >>> with open("logger.csv", "w") as file:
    ...     print("Roof logger", "date;level", "14.03.2025;1,5", "15.03.2025;", "16.03.2025;2,5", sep="\\n", file=file)
    >>> gw.read("logger.csv")
            date  level
    0 2025-03-14    1.5
    1 2025-03-15    NaN
    2 2025-03-16    2.5
    """
    source = formats.read(_path(path), _reading(locals()))
    frame, notes = with_date_times(
        source.frame, time=time, time_format=time_format, timezone=timezone, across=across, by=by
    )
    frame.attrs |= {"read_as": source.description, "notes": [*source.notes, *notes]}
    return frame


@checking_keywords
def fill_file(
    path: FileName | Sequence[FileName],
    output: FileName,
    method: Any = None,
    *,
    horizon: int | None = None,
    with_past: bool = True,
    flags: bool = False,
    interval: float | None = None,
    draws: int | None = None,
    quality: bool = False,
    aggregate: tuple[str | None, FileName] | None = None,
    report: FileName | None = None,
    summary: FileName | None = None,
    save_model: FileName | None = None,
    model: Any = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    data_from: int | None = None,
    sheet: str | None = None,
    workers: int | None = None,
    worker_memory: str | None = None,
    scheduler: str | None = None,
    **keywords: Any,
) -> Any:
    """Write a file back in its own style with its gaps filled, as ``gapweave fill`` does.

    Parameters
    ----------
    path : str, path or a list of them
        A file that ``read`` takes, or a folder of Parquet files. It is never overwritten. The files of a list are
        filled on all cores, and ``output``, ``report`` and ``save_model`` are then folders.
    output : str or path
        The file to write, whose extension names its format; for a folder, a folder. It appears whole or not at all.
    method : str or method, optional
        As in ``reconstruct``; by default ``"weave"``.
    horizon : int, optional
        How many rows to forecast too.
    with_past : bool, default True
        If false, only the forecast rows are written, as by ``gapweave forecast``.
    flags : bool, default False
        Add a column ``NAME_filled``, which is 1 for a fill, after each column that got new values.
    interval : float, optional
        Add ``NAME_lower`` and ``NAME_upper``, the ends of prediction intervals at this level, such as 0.9.
    draws : int, optional
        Add this many plausible completions, as ``NAME_draw_1`` and so on.
    quality : bool, default False
        Add ``NAME_quality``, which is 0 for a reading, and 1 to 3 for a good to a poor value.
    aggregate : (period, path), optional
        Where to write the sums by this period, as in ``("month", "totals.csv")``; ``"month:mean"`` gives means.
    report, summary, save_model : str or path, optional
        Where to write the HTML report, the summary as JSON, and the fitted model.
    model : str, path or Imputer, optional
        Fill with this saved or fitted model, and fit nothing.
    encoding, separator, decimal, header, data_from, sheet : optional
        As in ``read``.
    workers, worker_memory, scheduler : optional
        How many processes to start. For a folder also the memory of each, or the address of a running Dask cluster.
    **keywords
        Those of ``reconstruct``. ``insert_rows`` is true by default, and ``mask`` may be a function of the table.
        ``using``, ``holidays`` and ``totals`` may name files.

    Returns
    -------
    Reconstruction
        Its notes include those on the file. For a folder it holds the counts and errors, and no data. For a list
        it is a dict from each path to its result or, if that file failed, to its error.

    Examples
    --------
    >>> pd.DataFrame({"year": [2021, 2022, 2023], "level": [1.5, None, 2.5]}).to_csv("levels.csv", index=False)
    >>> result = gw.fill_file("levels.csv", "filled.csv", "linear", flags=True)
    >>> gw.read("filled.csv")
       year  level  level_filled
    0  2021    1.5             0
    1  2022    2.0             1
    2  2023    2.5             0
    """
    given = locals() | keywords
    if aggregate is not None and not (isinstance(aggregate, tuple | list) and len(aggregate) == 2):
        raise OptionError(f"aggregate= takes a period and a file, such as ('month', 'totals.csv'), not {aggregate!r}.")
    period, given["aggregate"] = aggregate or (None, None)
    if not with_past and (horizon is None or summary):
        raise OptionError("with_past=False writes a forecast alone, so it needs a horizon= and has no summary=.")

    mask = keywords.get("mask")
    paths = (
        None
        if isinstance(path, str | PathLike) or not isinstance(path, Iterable) or hasattr(path, "shape")
        else list(map(_path, path))
    )
    if paths is None and _path(path).is_dir() and not (mask is None or callable(mask) or is_stated_by_conditions(mask)):
        raise OptionError("A folder is read in parts, so its mask= must be conditions, or a function of a table.")

    def keywords_for(frame: pd.DataFrame, _decimal: str) -> dict[str, Any]:
        mask = {"mask": keywords["mask"](frame)} if callable(keywords.get("mask")) else {}
        return {"insert_rows": True} | keywords | mask

    job = FileJob(
        keywords=keywords_for,
        method=method,
        model=None if model is None else _model(model),
        horizon=horizon,
        with_past=with_past,
        period=period,
        side_files=SideFiles(keywords.get("using"), keywords.get("holidays"), keywords.get("totals")),
        reading=_reading(given),
        added=AddedColumns(**_fields_of(AddedColumns, given)),
        cluster={name: given[name] for name in ("workers", "worker_memory", "scheduler") if given[name] is not None},
    )
    to = Destinations(**{name: _path(each) for name, each in _fields_of(Destinations, given).items()})
    if paths is None:
        return _result(job.run(_path(path), to))
    from gapweave.io.batch import run_on_files

    return dict(run_on_files(job, paths, to, _result))


def _result(summary: Summary) -> Any:
    return replace(summary.result, notes=summary.notes)


def _fields_of(group: type, given: dict[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(group) if given.get(field.name) is not None}


def _reading(given: dict[str, Any]) -> ReadOptions:
    return ReadOptions(**_fields_of(ReadOptions, given), text_columns=tuple(map(str, as_list(given.get("by")))))


def _model(model: Any) -> Any:
    if not hasattr(model, "_require_fit"):
        return _path(model)
    model._require_fit()
    return model.fitted_


def _path(name: object) -> Path:
    if not isinstance(name, str | PathLike):
        raise OptionError(f"The name of a file was expected, not a {type(name).__name__}. For a table, use gw.fill.")
    return Path(name).expanduser()
