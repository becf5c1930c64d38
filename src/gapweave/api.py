"""The public functions."""

from collections.abc import Callable
from inspect import signature
from typing import Any, ParamSpec

import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.registry import FORECASTERS
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import fit, screened_for, tasks_of
from gapweave.pipeline.forecasting import Forecast
from gapweave.pipeline.keywords import checking_keywords, sharing_parameters_of
from gapweave.pipeline.output import Output
from gapweave.pipeline.resampling.output import ResampledOutput
from gapweave.pipeline.resampling.table import read_at_step
from gapweave.pipeline.screening.listing import suspect_runs
from gapweave.result import FilledRows, Reconstruction, Resampled
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable, read
from gapweave.tables.wanted import gap_table
from gapweave.tables.wording import spelled

Arguments = ParamSpec("Arguments")


@checking_keywords
def reconstruct(
    data: Any,
    method: str | Method | Forecaster = "weave",
    *,
    horizon: int | None = None,
    time: Any = None,
    time_format: str | None = None,
    timezone: Any = None,
    across: bool | None = None,
    by: Any = None,
    variable: Any = None,
    groups: str | None = None,
    columns: Any = None,
    ignore: Any = None,
    na: Any = None,
    mask: Any = None,
    valid: Any = None,
    screen: str | None = None,
    circular: Any = None,
    cumulative: Any = None,
    totals: Any = None,
    categorical: Any = None,
    using: Any = None,
    holidays: Any = None,
    estimate: str = "median",
    max_gap: Any = None,
    edges: bool = True,
    bounds: Any = None,
    insert_rows: bool = False,
    step: Any = None,
    sums: Any = None,
    until: Any = None,
    duplicates: str | None = None,
    seed: int = 0,
) -> Reconstruction:
    """Fill the gaps, and return the filled table together with its notes, intervals and expected errors.

    Parameters
    ----------
    data : table
        A pandas or polars DataFrame or Series, an xarray DataArray or Dataset, anything that offers an Arrow stream,
        or a NumPy array of shape (time), (time, column) or (group, time, column). It is not modified.
    method : str, Method or Forecaster, default "weave"
        The name of a method, or a configured object from ``gapweave.methods``. With a ``horizon`` it may be a fill
        method or a forecast method, and ``weave`` does the other job.
    horizon : int, optional
        How many rows to forecast after the last row of each group. They are added to the table.
    time : name, list of names, array or "none", optional
        The column or columns that hold the time, the times themselves, or ``"none"`` for row order. The default is a
        time index, else the first column of dates that tells the rows apart, else row order.
    time_format : str, optional
        How the times are written, such as ``"%d/%m/%Y %H:%M"``. By default it is guessed.
    timezone : str or tzinfo, optional
        The zone of times that carry none, such as ``"Europe/Berlin"``.
    across : bool, optional
        Whether the times run across the header, so that each row is a series. By default they do if the columns are
        named by years, quarters, months or dates, and no column holds the time.
    by : name or list of names, optional
        The columns that tell groups apart, such as stations or patients.
    variable : name or "none", optional
        The column that names the variables of a long table. Each variable then has its own kind, scale and error, and
        other keywords may name it like a column. By default a column with a name such as ``parameter`` is used.
    groups : "linked", "pooled" or "separate", optional
        Whether the groups are predictors of each other, share one model, or each get their own. By default this is
        chosen from the data, and a note says how.
    columns : name or list of names, optional
        The columns to fill. The default is all numeric columns. The others still serve as predictors.
    ignore : name or list of names, optional
        The columns that are neither filled nor used as predictors.
    na : value, list, mapping or "none", optional
        The codes that stand for a missing reading, for all columns or by column. Standard codes such as -9999 are
        found unasked, unless this is ``"none"``.
    mask : array, table or mapping, optional
        True for the cells, or the rows, to treat as missing. It may also map columns to conditions, as in
        ``{"NEE": "Ustar<0.3"}``. A column that a condition tests is not used as a predictor.
    valid : (lower, upper) or mapping, optional
        The physical limits, for all columns or by column, with None for no limit. A reading outside them counts as
        missing, and the fills stay within them.
    screen : "keep", "replace" or "off", optional
        What to do with suspect readings, such as spikes and stuck runs. ``"keep"`` leaves them in the output but hides
        them from the model, ``"replace"`` fills them like gaps, and ``"off"`` trusts every reading. The default is
        ``"keep"`` for weave, gaussian and structural, and ``"off"`` for the other methods.
    circular : names, mapping or "none", optional
        The columns of angles, which wrap round at 360, or a mapping from columns to their periods. By default they are
        found.
    cumulative : names or "none", optional
        The meter registers and other columns that only rise, apart from resets. By default they are found.
    totals : mapping, table or "none", optional
        What the fills must add up to: a mapping from columns to their registers, or a table with ``start``, ``end``
        (excluded), the ``by`` columns and the totals. By default a column's register is used if it is evident.
    categorical : names or "none", optional
        The columns of states, such as modes or codes, to fill with values that occur in them. Text is filled only if
        it is named here. Evident numeric states are found unasked.
    using : table or list of tables, optional
        Further predictors, such as weather, reference stations or prices, at any step and in any time zone. They are
        aligned by time, and by those of the ``by`` columns that they have, and are never returned. For a forecast,
        their rows beyond the end of the data are the known future.
    holidays : str or list, optional
        A country such as ``"US"``, a region such as ``"AU-VIC"``, a list of dates, or a list of both.
    estimate : {"median", "mean"}, default "median"
        The median has the least absolute error, and the mean gives unbiased totals.
    max_gap : int, str or timedelta, optional
        The longest gap to fill, in rows or as a duration such as ``"6h"``. A longer gap is left wholly empty.
    edges : bool, default True
        Whether to fill before the first reading and after the last one too.
    bounds : (lower, upper) or mapping, optional
        The limits of the fills, for all columns or by column, with None for no limit. Readings are left as they are.
        By default a column without negative readings gets no negative fills.
    insert_rows : bool, default False
        Whether to add the rows that a regular time grid lacks. The model treats them as gaps either way.
    step : str, timedelta or number, optional
        Return the rows on a regular grid of this step, such as ``"30min"``, ``"1D"`` or ``"MS"``. A column is
        interpolated or, where a period holds several readings, averaged.
    sums : name or list of names, optional
        With a ``step``, the columns of amounts, such as rain. They are added up or split, and keep their totals.
    until : time, "now" or "end", optional
        Carry every series on to this time, to the present, or to the table's last time. The rows are inserted.
    duplicates : "first", "last" or "mean", optional
        Which reading to use where rows with the same time disagree. By default such rows are an error.
    seed : int, default 0
        The seed of every random draw. The same call gives the same values.

    Returns
    -------
    Reconstruction
        The filled table as ``data``, and what is known about the fill.

    Raises
    ------
    DataError
        If the data cannot be used as it is.
    OptionError
        If an option is not valid.

    Examples
    --------
    >>> table = pd.DataFrame({"flow": [1.0, None, 3.0, None, None, 6.0]})
    >>> result = gw.reconstruct(table, "linear", max_gap=1)
    >>> result.data["flow"].tolist()
    [1.0, 2.0, 3.0, nan, nan, 6.0]
    >>> result.was_filled["flow"].tolist()
    [False, True, False, False, False, False]
    """
    return result_of(*_read_and_fitted(**locals()), horizon)


def _read_and_fitted(
    data: Any, method: str | Method | Forecaster, horizon: int | None, **keywords: Any
) -> tuple[Fitted, ParsedTable]:
    options = Options(**keywords)
    parsed = screened_for(method, read(data, options), options, horizon)
    return fit(parsed, options, method, horizon=horizon, only_for=tasks_of(False, horizon)), parsed


def reconstruct_with(fitted: Fitted, data: Any, horizon: int | None = None) -> Reconstruction:
    """Do as ``reconstruct`` does, with what was fitted to other data."""
    return result_of(fitted, fitted.read(data), horizon)


def result_of(fitted: Fitted, parsed: ParsedTable, horizon: int | None = None) -> Reconstruction:
    if fitted.options.step is None:
        return Reconstruction.of(Output.of(fitted, parsed, horizon))
    forecast = None if horizon is None else Output(fitted, parsed, None, fitted.predict(parsed, Forecast(horizon)))
    return Resampled.at_step(ResampledOutput(Output.of(fitted, parsed), forecast))


def _with_signature_of(source: Callable[Arguments, Any]) -> Callable[[Callable[..., Any]], Callable[Arguments, Any]]:
    """Let help() and type checkers see the parameters of ``source`` on a function that passes them on to it."""

    def sign(function: Callable[..., Any]) -> Callable[Arguments, Any]:
        function.__signature__ = signature(source).replace(return_annotation=Any)  # type: ignore[attr-defined]
        return function

    return sign


@sharing_parameters_of(reconstruct)
@checking_keywords
@_with_signature_of(reconstruct)
def fill(data: Any, *args: Any, **keywords: Any) -> Any:
    """Fill the gaps, and return the table in its own type, with its readings unchanged.

    ``reconstruct`` takes the same arguments, and also gives notes, intervals and expected errors.

    Parameters
    ----------
    data : table
        A pandas, polars or Dask DataFrame or Series, an xarray DataArray or Dataset, anything that offers an Arrow
        stream, or a NumPy array of shape (time), (time, column) or (group, time, column). It is not modified.

    Returns
    -------
    table
        The same rows and columns, with the gaps filled. Only ``insert_rows``, ``until``, ``step`` and ``horizon``
        change the rows. An Arrow stream comes back as an Arrow table.

    Raises
    ------
    DataError
        If the data cannot be used as it is.
    OptionError
        If an option is not valid.

    Examples
    --------
    >>> hours = pd.date_range("2025-01-01", periods=96, freq="h")
    >>> tide = pd.Series(np.tile([0.0, 2.0, 3.0, 2.0], 24), hours)
    >>> tide.iloc[41:44] = np.nan
    >>> gw.fill(tide).iloc[41:44].round().tolist()
    [2.0, 3.0, 2.0]
    >>> gw.fill(np.array([1.0, np.nan, 3.0]), "linear")
    array([1., 2., 3.])
    """
    given = signature(fill).bind(data, *args, **keywords)
    if type(data).__module__.startswith("dask"):
        from gapweave.distributed.lazy import fill_dask

        return fill_dask(**given.arguments)
    given.apply_defaults()
    (fitted, parsed), horizon = _read_and_fitted(**given.arguments), given.arguments["horizon"]
    if fitted.options.step is not None:
        return result_of(fitted, parsed, horizon).data
    # The counts and notes of a result would take as long as a simple method's fill.
    return Output.of(fitted, parsed, horizon).written[0]


@checking_keywords
def forecast(data: Any, horizon: int, method: str | Forecaster = "weave", **keywords: Any) -> Any:
    """Forecast the next rows of each group. The data may have gaps, also at its end.

    For intervals and notes, call ``reconstruct`` with a ``horizon``.

    Parameters
    ----------
    data : table
        Any table that ``reconstruct`` takes. Its times must lie on a regular grid, unless a ``step`` is given.
    horizon : int
        How many rows to forecast after the last row of each group.
    method : str or Forecaster, default "weave"
        The name of a forecast method, or a configured object from ``gapweave.methods``.
    **keywords
        Those of ``reconstruct``, such as ``time``, ``by``, ``using`` and ``holidays``.

    Returns
    -------
    table
        The new rows alone, with their times, in the data's own type.

    Examples
    --------
    >>> sales = pd.Series([5, 9, 6, 9, None, 8], pd.date_range("2025-01-01", periods=6), dtype=float)
    >>> gw.forecast(sales, 2, gw.methods.SeasonalNaive(season=2))
    2025-01-07    6.0
    2025-01-08    8.0
    ...
    """
    return forecast_rows(data, horizon, method, Options(**keywords)).data


def forecast_rows(data: Any, horizon: int, method: str | Forecaster, options: Options) -> FilledRows:
    """Do as ``forecast`` does, and keep the notes and the uncertainty."""
    if horizon is None:
        raise OptionError(f"Say how many rows to forecast, with {spelled('horizon')}.")
    forecaster = FORECASTERS.resolve(method)
    parsed = screened_for(forecaster, read(data, options), options, horizon)
    fitted = fit(parsed, options, forecaster, horizon=horizon, only_for=[Forecast(horizon)])
    return forecast_with(fitted, parsed, horizon)


def forecast_with(fitted: Fitted, parsed: ParsedTable, horizon: int | None = None) -> FilledRows:
    """Forecast a parsed table with fitted models, by default as far as they were fitted for."""
    task = Forecast((fitted.horizon or 1) if horizon is None else horizon)
    return FilledRows.of(Output(fitted, parsed, None, fitted.predict(parsed, task)))


@sharing_parameters_of(reconstruct)
@checking_keywords
def gaps(
    data: Any,
    *,
    time: Any = None,
    time_format: str | None = None,
    timezone: Any = None,
    across: bool | None = None,
    by: Any = None,
    variable: Any = None,
    columns: Any = None,
    ignore: Any = None,
    na: Any = None,
    mask: Any = None,
    valid: Any = None,
    step: Any = None,
    sums: Any = None,
    until: Any = None,
    duplicates: str | None = None,
) -> pd.DataFrame:
    """List the gaps, without filling them.

    Parameters
    ----------
    columns : name or list of names, optional
        The columns whose gaps to list. The default is all numeric columns.

    Returns
    -------
    pandas.DataFrame
        A row for each gap. It has the ``by`` columns, the ``column``, the times of the gap's first and last rows
        (``start``, ``end``), its ``length`` in rows, and how many of those the table lacks (``absent_rows``).

    Examples
    --------
    >>> gw.gaps(pd.DataFrame({"flow": [1.0, None, None, 4.0, 5.0]}))
      column  start  end  length  absent_rows
    0   flow      1    2       2            0
    """
    options = Options(**{name: value for name, value in locals().items() if name != "data"})
    return gap_table(read_at_step(data, options)[0])


@sharing_parameters_of(reconstruct)
@checking_keywords
def screen(
    data: Any,
    *,
    time: Any = None,
    time_format: str | None = None,
    timezone: Any = None,
    across: bool | None = None,
    by: Any = None,
    variable: Any = None,
    groups: str | None = None,
    columns: Any = None,
    ignore: Any = None,
    na: Any = None,
    mask: Any = None,
    valid: Any = None,
    circular: Any = None,
    cumulative: Any = None,
    categorical: Any = None,
    step: Any = None,
    sums: Any = None,
    until: Any = None,
    duplicates: str | None = None,
) -> pd.DataFrame:
    """List the readings that seem to be wrong. These are the readings that a default fill hides from its model.

    Directions and registers get only some of the tests, and states none.

    Parameters
    ----------
    columns : name or list of names, optional
        The columns whose suspect readings to list. The other numeric columns still inform the tests.

    Returns
    -------
    pandas.DataFrame
        A row for each run of suspect readings. It has the ``by`` columns, the ``column``, the times of the run's first
        and last readings (``start``, ``end``), their number (``length``) and the ``reason``: spike, stuck, dropout,
        interpolated, step, drift or invalid. ``value`` is the reading of the run that is farthest from what was
        ``expected`` in its place. ``attrs["notes"]`` say what was guessed in reading the table.

    Examples
    --------
    >>> table = pd.DataFrame({"ph": [7.1, 7.3, 7.2, 7.0, 7.2, 0.4, 7.4, 7.3, 7.1, 7.2]})
    >>> gw.screen(table)
      column  start  end  length reason  value  expected
    0     ph      5    5       1  spike    0.4       7.3
    """
    options = Options(**{name: value for name, value in locals().items() if name != "data"}, screen="keep")
    parsed = screened_for("weave", read(data, options), options)
    runs = suspect_runs(parsed, parsed.asked)
    runs.attrs["notes"] = parsed.notes
    return runs
