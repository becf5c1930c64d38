"""The public functions."""

from collections.abc import Callable
from inspect import signature
from typing import Any, ParamSpec

import pandas as pd

from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.registry import FORECASTERS
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import fit, screened_for, tasks_of
from gapweave.pipeline.forecasting import Forecast
from gapweave.pipeline.keywords import checking_keywords
from gapweave.pipeline.output import Output
from gapweave.pipeline.resampling.output import ResampledOutput
from gapweave.pipeline.resampling.table import read_at_step
from gapweave.pipeline.screening.listing import suspect_runs
from gapweave.result import FilledRows, Reconstruction, Resampled
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable, read
from gapweave.tables.wanted import gap_table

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
    """Fill the gaps, and give an account of the fill.

    Args:
        data: A pandas or polars DataFrame or Series, an xarray DataArray or Dataset, anything that offers an Arrow
            stream, or a NumPy array of shape (time), (time, column) or (group, time, column). It is not modified.
        method: A name, or a configured object from ``gapweave.methods``. With a horizon it may be a fill or a forecast
            method, and ``weave`` does the other job.
        horizon: How many rows to forecast after each group's last, and to add to the result.
        time: The column or columns that hold the time, an array of times, or ``"none"`` for row order. By default a
            time index, else the first orderly date-time column, else row order.
        time_format: How times are written, such as ``"%d/%m/%Y %H:%M"``.
        timezone: The zone whose wall clock the times follow, such as ``"Europe/Berlin"``.
        across: Whether the times run across the header, so that each row is a series. By default they do if the
            columns are named by years, quarters, months or dates, and no column holds the time.
        by: The columns that tell groups apart, such as stations or patients.
        variable: The column that names the variables of a long table. Each then has its own kind, scale and error,
            and other keywords may name it like a column. By default one with a name such as ``parameter``, also
            among ``by``. ``"none"``: there is none.
        groups: ``"linked"``, ``"pooled"`` or ``"separate"``. By default chosen from the data, and noted.
        columns: Which to fill. The other numeric columns still inform the fill.
        ignore: Which columns not to use at all.
        na: Values that stand for a missing reading, overall or by column. ``"none"``: every number is a reading.
        mask: True for the cells, or the rows, to treat as missing. Or conditions by column, such as
            ``{"NEE": "Ustar<0.3"}``; the column that a condition tests then informs no fill.
        valid: ``(lower, upper)``, for all columns or by column, with None for no limit. A reading outside these
            physical limits counts as missing, and the fills stay within them.
        screen: What to do with suspect readings, such as spikes and stuck runs. ``"keep"`` leaves them in the output
            and out of every fill, ``"replace"`` fills them too, and ``"off"`` trusts all. The default is ``"keep"``
            for weave, gaussian and structural, and ``"off"`` for the baselines and the papers' methods.
        circular: Columns that wrap round at 360, or a mapping to their periods. ``"none"``: there are none.
        cumulative: Registers that only rise, apart from resets. ``"none"``: there are none.
        totals: What fills must add up to: a mapping from columns to their registers, or a table of ``start``, ``end``
            (excluded), the ``by`` columns and the totals. An evident pair is found unasked, unless it is ``"none"``.
        categorical: Columns of states, such as modes or codes, to fill with values that occur in them. Text is filled
            only if it is named here, and evident numeric states are found. ``"none"``: there are none.
        using: A table, or a list of tables, of weather, reference stations, prices or plans, at any step or in any
            time zone. They are aligned by time, and by those of the ``by`` columns that they have. They inform the
            fill and are never returned. For a forecast, their rows beyond the end are the known future.
        holidays: A country such as ``"US"``, a region such as ``"AU-VIC"``, a list of dates, or a list of both.
        estimate: ``"median"`` for the least absolute error, or ``"mean"`` for unbiased totals.
        max_gap: A number of rows, or a duration such as ``"6h"``. A longer gap is left wholly empty.
        edges: Whether to fill before the first and after the last reading too.
        bounds: ``(lower, upper)``, for all columns or by column, with None for no limit.
        insert_rows: Whether to add the rows that a regular time grid lacks. They count as gaps either way.
        step: Return rows on a regular grid, finer or coarser: ``"30min"``, ``"1D"``, ``"MS"``. Levels are sampled or,
            where a period holds several readings, averaged.
        sums: With a step, the columns of amounts, such as rain. They are added up or split, and keep their totals.
        until: Carry every series to this time, to ``"now"`` or to the table's ``"end"``. It implies ``insert_rows``.
        duplicates: Of rows with the same time and different readings, use the ``"first"``, ``"last"`` or ``"mean"``.
        seed: Every random draw comes from it.

    Raises:
        DataError: If the data cannot be used as it is.
        OptionError: If an option is not valid.
    """
    options = Options(**{name: value for name, value in locals().items() if name not in ("data", "method", "horizon")})
    parsed = screened_for(method, read(data, options), options, horizon)
    fitted = fit(parsed, options, method, horizon=horizon, only_for=tasks_of(False, horizon))
    return result_of(fitted, parsed, horizon)


def reconstruct_with(fitted: Fitted, data: Any, horizon: int | None = None) -> Reconstruction:
    """Do as ``reconstruct`` does, with what was fitted to other data."""
    return result_of(fitted, fitted.read(data), horizon)


def result_of(fitted: Fitted, parsed: ParsedTable, horizon: int | None = None) -> Reconstruction:
    if fitted.options.step is None:
        return Reconstruction.of(Output.of(fitted, parsed, horizon))
    forecast = None if horizon is None else Output(fitted, parsed, None, fitted.predict(parsed, Forecast(horizon)))
    return Resampled.at_step(ResampledOutput(Output.of(fitted, parsed), forecast))


def _data_of(function: Callable[Arguments, Reconstruction]) -> Callable[Arguments, Any]:
    """Keep the arguments in one place, while help() and type checkers still see them on ``fill``."""

    def fill(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        """Fill the gaps, and return the same type, rows and columns. See ``reconstruct`` for the arguments."""
        data = args[0] if args else kwargs.get("data")
        if type(data).__module__.startswith("dask"):
            from gapweave.distributed.lazy import fill_dask

            return fill_dask(**signature(function).bind(*args, **kwargs).arguments)
        return function(*args, **kwargs).data

    fill.__qualname__ = "fill"
    fill.__signature__ = signature(function).replace(return_annotation=Any)  # type: ignore[attr-defined]
    return checking_keywords(fill)


fill = _data_of(reconstruct)


@checking_keywords
def forecast(data: Any, horizon: int, method: str | Forecaster = "weave", **keywords: Any) -> Any:
    """The next ``horizon`` rows of each group, with their times, in the data's own type.

    The data may have gaps, also at its end. See ``reconstruct`` for the keywords, and for notes and fitted models.
    """
    return forecast_rows(data, horizon, method, Options(**keywords)).data


def forecast_rows(data: Any, horizon: int, method: str | Forecaster, options: Options) -> FilledRows:
    """Do as ``forecast`` does, and keep the notes and the uncertainty."""
    forecaster = FORECASTERS.resolve(method)
    parsed = screened_for(forecaster, read(data, options), options, horizon)
    fitted = fit(parsed, options, forecaster, horizon=horizon, only_for=[Forecast(horizon)])
    return forecast_with(fitted, parsed, horizon)


def forecast_with(fitted: Fitted, parsed: ParsedTable, horizon: int | None = None) -> FilledRows:
    """Forecast a parsed table with fitted models, by default as far as they were fitted for."""
    task = Forecast((fitted.horizon or 1) if horizon is None else horizon)
    return FilledRows.of(Output(fitted, parsed, None, fitted.predict(parsed, task)))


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
    """List the gaps, one a row. The arguments are those of ``reconstruct``.

    Returns:
        The ``by`` columns, then the ``column``, the times of the gap's first and last rows (``start``, ``end``), its
        ``length`` in rows, and how many of those are ``absent_rows``.
    """
    options = Options(**{name: value for name, value in locals().items() if name != "data"})
    return gap_table(read_at_step(data, options)[0])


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
    """List the readings that seem to be wrong, one run of them in each row.

    These are the readings that a default fill leaves out of its models.

    Parameters
    ----------
    data, time, time_format, timezone, across, by, variable, groups, ignore, na, mask, valid, until, duplicates
        As for ``reconstruct``.
    circular, cumulative, categorical
        Likewise. Directions and registers get only some of the tests, and states none.
    columns
        Which to list. The other numeric columns still inform the judgement.

    Returns
    -------
    pandas.DataFrame
        The ``by`` columns, then the ``column``, the times of the run's first and last readings (``start``, ``end``),
        their number (``length``) and the ``reason``: spike, stuck, dropout, interpolated, step, drift or invalid.
        ``value`` is the reading of the run that is farthest from what was ``expected`` in its place.
        ``attrs["notes"]`` say what was guessed in reading the table.

    Examples
    --------
    >>> import gapweave as gw, pandas as pd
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
