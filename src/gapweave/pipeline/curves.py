"""A table as a continuous function of time, to be read between its rows as well as at them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.methods.base import Method
from gapweave.methods.rbf.method import MimRbfnn, RbfModel
from gapweave.methods.registry import FILLERS
from gapweave.pipeline.constraints import constrained
from gapweave.pipeline.keywords import checking_keywords
from gapweave.pipeline.transforms import Transforms
from gapweave.tables.kinds import Kind, learn_kinds
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable, read
from gapweave.tables.time.ticks import Clock, ticks_of


@dataclass(frozen=True, repr=False)
class ContinuousFunction:
    """A table as a smooth function of time. ``gapweave.continuous`` returns one.

    Attributes
    ----------
    notes : list of str
        What was guessed about the table, and how the fit went.

    Examples
    --------
    >>> curve = gw.continuous(pd.DataFrame({"level": np.sin(np.arange(40) / 4)}))
    >>> curve(np.linspace(0, 39, 400)).shape
    (400, 1)
    """

    notes: list[str]
    _parsed: ParsedTable
    _kinds: list[Kind]
    _constants: Floats
    _varies: Mask
    _model: RbfModel | None

    def __call__(self, times: Any) -> pd.DataFrame:
        """Evaluate the function.

        Parameters
        ----------
        times : time or list of times
            Times of the table's own kind: timestamps or ISO 8601 text, durations, numbers, or row numbers from 0.

        Returns
        -------
        pandas.DataFrame
            The numeric columns at those times, in the order given. With groups, it has every group at every time.
        """
        parsed = self._parsed
        index, ticks = _as_ticks(times, parsed.clock)
        order = np.argsort(ticks)
        groups = len(parsed.panel.sizes)
        steps = np.concatenate([_steps(ticks[order], parsed, rows) for rows in parsed.panel.spans()])
        blank = Panel(np.full((len(steps), len(self._kinds)), np.nan), steps, np.arange(groups + 1) * len(ticks))
        values = np.tile(self._constants, (len(steps), 1))
        if self._model:
            values[:, self._varies] = self._model.at(steps, blank.offsets)
        values = constrained(Transforms.of(self._kinds).inverse(values, blank), blank, self._kinds)
        values = values[(blank.offsets[:-1, None] + np.argsort(order)).ravel()]
        if parsed.by:
            keys = [parsed.table.columns[at].iloc[parsed.first_rows].repeat(len(index)) for at in parsed.by]
            index = pd.MultiIndex.from_arrays([*keys, index[np.tile(np.arange(len(index)), groups)]])
        return pd.DataFrame(values, index, parsed.column_names)


@checking_keywords
def continuous(
    data: Any,
    method: str | Method = "mim-rbfnn",
    *,
    time: Any = None,
    time_format: str | None = None,
    timezone: Any = None,
    by: Any = None,
    ignore: Any = None,
    na: Any = None,
    mask: Any = None,
    circular: Any = None,
    bounds: Any = None,
    seed: int = 0,
) -> ContinuousFunction:
    """Fit a smooth function of time to each numeric column, to read it between the rows.

    The function passes near the readings, not exactly through them, and far from any it tends to the column's mean.

    Parameters
    ----------
    data : table
        Any table that ``reconstruct`` takes. Its times may be irregular.
    method : str or Method, default "mim-rbfnn"
        ``"mim-rbfnn"``, ``"mis-rbfnn"``, or one of those two with other settings.
    time, time_format, timezone, by, ignore, na, mask, circular, bounds, seed : optional
        As in ``reconstruct``.

    Returns
    -------
    ContinuousFunction
        The fitted function, to call with any times.

    Examples
    --------
    >>> curve = gw.continuous(pd.DataFrame({"level": np.sin(np.arange(40) / 4)}))
    >>> curve([2.5, 6.3])["level"].round(1).tolist()
    [0.6, 1.0]
    """
    stated = {name: value for name, value in locals().items() if name not in ("data", "method")}
    options, method = Options(**stated, cumulative="none", categorical="none"), FILLERS.resolve(method)
    if not isinstance(method, MimRbfnn):
        raise OptionError(f"The method {FILLERS.name_of(method)} fits no function of time. Use mim-rbfnn or mis-rbfnn.")
    parsed = read(data, options)
    column_kinds, kind_notes = learn_kinds(parsed, options)
    panel = Transforms.of(column_kinds).forward(parsed.panel)
    least, varies = panel.extremes[0], panel.varies
    rng = np.random.default_rng(seed)
    model = method.fit(panel.with_values(panel.values[:, varies]), rng) if varies.any() else None
    notes = [*parsed.notes, *kind_notes, *(model.notes if model else ())]
    unrounded = [replace(kind, whole=False) for kind in column_kinds]
    return ContinuousFunction(notes, parsed, unrounded, least, varies, model)


def _as_ticks(times: Any, clock: Clock) -> tuple[pd.Index, Floats]:
    """The times as an index for the result, and as ticks of the clock."""
    wanted = {"date": "timestamps or ISO 8601 text", "duration": "durations"}.get(clock.kind, "numbers")
    advice = f"The table's time is {clock.source}, so give {wanted}."
    try:
        index = pd.Index([times] if np.ndim(times) == 0 else times)
        if len(index) and (index.dtype.kind in "iuf") != (wanted == "numbers"):
            raise TypeError(f"they are of type {index.dtype}")
        if clock.kind == "date":
            index = pd.to_datetime(index, format="ISO8601")
            ticks = _date_ticks(index, clock)
        elif clock.kind == "duration":
            ticks = ticks_of(index := pd.to_timedelta(index))
        else:
            ticks = index.to_numpy(float)
    except (ValueError, TypeError) as error:
        raise OptionError(f"The times cannot be used: {str(error).splitlines()[0].split('. ')[0]}. {advice}") from error
    if not np.isfinite(ticks).all():
        raise OptionError(f"Time number {np.isfinite(ticks).argmin() + 1:,} is missing or infinite. {advice}")
    return index, ticks


def _date_ticks(stamps: pd.DatetimeIndex, clock: Clock) -> Floats:
    """Times without a zone are read on the table's own wall clock."""
    if stamps.tz is None and clock.zone is not None:
        stamps = stamps.tz_localize(clock.zone)
    if stamps.tz is not None:
        if clock.offset is None:
            raise ValueError("they have a time zone and the table has none")
        return ticks_of(stamps.tz_convert(None))
    offsets = np.zeros(1) if clock.offset is None else np.unique(clock.offset[np.isfinite(clock.wall)])
    if len(offsets) > 1:
        raise ValueError("they have no time zone and the table's offset changes")
    return ticks_of(stamps) - offsets[0]


def _steps(ticks: Floats, parsed: ParsedTable, rows: slice) -> Floats:
    """The model's times. Months and working days are uneven, so they are placed between the group's own rows."""
    source = parsed.timeline.source[rows]
    clock, known = parsed.clock, source[source >= 0]
    known_ticks = clock.wall[known] - (0 if clock.offset is None else clock.offset[known])
    beyond = ticks - np.clip(ticks, known_ticks[0], known_ticks[-1])
    return np.interp(ticks, known_ticks, parsed.panel.times[rows][source >= 0]) + beyond / parsed.timeline.step
