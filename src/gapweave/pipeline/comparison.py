"""Comparing methods on a user's own data."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.text import numbered_if_repeated
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.registry import FILLERS, FORECASTERS, Registry
from gapweave.pipeline import backtest, grouping
from gapweave.pipeline.filling import Fill
from gapweave.pipeline.fitting import fit, screened_for
from gapweave.pipeline.forecasting import Forecast
from gapweave.pipeline.keywords import checking_keywords
from gapweave.pipeline.resampling.table import read_at_step
from gapweave.pipeline.scoring import PATTERNS, like_own_gaps, score, separate_runs
from gapweave.pipeline.screening.step import screened, screens
from gapweave.tables.future import grid_to_continue, hiding
from gapweave.tables.joined import real_gaps
from gapweave.tables.kinds import learn_kinds
from gapweave.tables.options import Options, as_list
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wanted import wanted_cells
from gapweave.tables.wording import counted, spelled

_USUAL_FILLERS = ("weave", "gaussian", "linear", "locf")
_USUAL_FORECASTERS = ("weave", "seasonal-naive")
_USUAL_SHARE, _USUAL_LENGTH, _USUAL_ORIGINS = 0.1, 24, 5
_ENOUGH_CELLS, _MOST_ROUNDS = 2000, 5


@checking_keywords
def compare(
    data: Any,
    methods: str | Method | Forecaster | Iterable[str | Method | Forecaster] | None = None,
    *,
    pattern: str | None = None,
    gap_length: int | None = None,
    share: float | None = None,
    rounds: int | None = None,
    horizon: int | None = None,
    origins: int | None = None,
    **keywords: Any,
) -> pd.DataFrame:
    """Rank methods by their error on readings that are hidden from them. All are scored on the same cells.

    Parameters
    ----------
    data : table
        Any table that ``reconstruct`` takes.
    methods : list of names or methods, optional
        The default is weave, gaussian, linear and locf. With a ``horizon`` it is weave and seasonal-naive.
    pattern : {"own", "points", "runs", "outages"}, optional
        What to hide: gaps like the data's own (the default), single cells, runs in one column at a time, or runs in
        all columns at once.
    gap_length : int, optional
        The number of rows in each run or outage. The default is 24, or a tenth of a shorter series.
    share : float, optional
        The share of the readings to hide at a time, up to 0.5. The default is 0.1.
    rounds : int, optional
        How often to hide and fill. By default this goes on until 2,000 cells are scored, and at most 5 times.
    horizon : int, optional
        Compare forecast methods instead, by a backtest on this many rows after each of several past origins.
    origins : int, optional
        The most origins to use in the backtest. The default is 5.
    **keywords
        Those of ``reconstruct``.

    Returns
    -------
    pandas.DataFrame
        A row for each method, the best first. It has ``scaled_mae`` (each column in units of its standard deviation),
        ``mae``, ``rmse``, ``mre`` (the summed absolute error over the summed absolute readings), the ``cells`` scored,
        the ``seconds`` that all rounds or origins took, and why the method failed, if it did (``failure``).
        ``attrs["notes"]`` say what was hidden, what was guessed, and where a method fell back on a simpler one.

    Examples
    --------
    >>> wave = np.sin(np.arange(200) / 8)
    >>> gw.compare(wave, ["mean", "locf", "linear"], pattern="points", rounds=1).index.tolist()
    ['linear', 'locf', 'mean']
    """
    options, hiding = Options(**keywords), _Hiding(pattern, gap_length, share, rounds)
    if horizon is None:
        if origins is not None:
            raise OptionError(f"{spelled('origins')} is for comparing forecasts, and needs a {spelled('horizon')}.")
        compared = _labelled(FILLERS, _USUAL_FILLERS if methods is None else methods)
        parsed, options = read_at_step(data, options)
        trials, task = hiding.trials(parsed, options)
    else:
        if given := [name for name, value in asdict(hiding).items() if value is not None]:
            raise OptionError(f"{spelled(given[0])} is for comparing fills, and does not go with a horizon.")
        _require_count("origins", origins)
        compared = _labelled(FORECASTERS, _USUAL_FORECASTERS if methods is None else methods)
        parsed, options = read_at_step(data, options)
        trials, task = _forecast_trials(parsed, horizon, origins or _USUAL_ORIGINS)

    kinds = learn_kinds(parsed, options)[0]
    if any(screens(options, method) for method in compared.values()):
        # A suspect reading is no truth to be scored against.
        suspect = parsed.panel.observed & ~screened(parsed, options, kinds).panel.observed
        trials = [(unseen, wanted & ~suspect) for unseen, wanted in trials]
    scores = {
        name: score(name, partial(predict_blind, parsed, options, method, horizon), trials, parsed.panel, kinds)
        for name, method in compared.items()
    }
    table = pd.DataFrame(map(asdict, scores.values()), pd.Index(scores, name="method")).drop(columns="notes")
    table.attrs["notes"] = [
        f"Each method {task}.",
        *parsed.notes,
        *(f"{name}: {note}" for name, found in scores.items() for note in found.notes),
    ]
    return table.sort_values("scaled_mae", kind="stable")


def predict_blind(
    parsed: ParsedTable, options: Options, method: Method | Forecaster, horizon: int | None, unseen: Mask, wanted: Mask
) -> tuple[Floats, list[str]]:
    """Fill or forecast without the ``unseen`` cells, which do not even inform the columns' kinds and bounds."""
    blind, task = hiding(parsed, unseen), Fill((wanted, {})) if horizon is None else Forecast(horizon, wanted)
    blind = screened_for(method, blind, options, horizon)
    prediction = fit(blind, options, method, horizon=horizon, only_for=[task]).predict(blind, task)
    return prediction.values, prediction.model_notes


@dataclass(frozen=True)
class _Hiding:
    """The keywords of ``compare`` that say what to hide from fill methods."""

    pattern: str | None
    gap_length: int | None
    share: float | None
    rounds: int | None

    def __post_init__(self) -> None:
        if self.pattern not in (None, *PATTERNS):
            raise OptionError(f"{spelled('pattern')} must be one of {', '.join(PATTERNS)}, not {self.pattern!r}.")
        if self.gap_length is not None and self.pattern not in ("runs", "outages"):
            raise OptionError(f"{spelled('gap_length')} goes with {spelled('pattern', 'runs')} or outages.")
        if self.share is not None and not (isinstance(self.share, Real) and 0 < self.share <= 0.5):
            raise OptionError(f"{spelled('share')} must be above 0 and at most 0.5, not {self.share!r}.")
        _require_count("gap_length", self.gap_length)
        _require_count("rounds", self.rounds)

    def trials(self, parsed: ParsedTable, options: Options) -> tuple[list[tuple[Mask, Mask]], str]:
        """Return for each round the cells to hide and those of them to score, and the task as a phrase."""
        panel, rng = parsed.panel, np.random.default_rng(options.seed)
        # Linked groups are columns of one series, so that an outage takes them all at once.
        series = grouping.Series(panel, parsed.timeline.stretches, parsed.labels)
        arrangement = grouping.Arrangement.of(series, options.groups, parsed.clock.kind == "date")
        (part,) = arrangement.own_parts(series) if arrangement.grouping == "linked" else [grouping.pooled_part(series)]
        arranged = Panel(part.arranged(panel.values), part.times, part.offsets)
        hide, shapes = self._pattern(arranged, part.arranged(_own_gaps(parsed, options)))

        trials, cells = [], 0
        for _ in range(self.rounds or _MOST_ROUNDS):
            hidden = np.logical_and(part.restored(hide(self.share or _USUAL_SHARE, rng)), panel.observed)
            if self.pattern in ("points", "runs"):
                hidden &= parsed.asked
            elif self.pattern == "outages":
                hidden &= ~parsed.is_driver
            if (scored := hidden & parsed.asked).any():
                trials.append((hidden, scored))
                cells += int(scored.sum())
            if self.rounds is None and cells >= _ENOUGH_CELLS:
                break
        if not trials:
            raise DataError(f"There are too few readings to hide any. Try {spelled('pattern', 'points')}.")
        return trials, f"filled {counted(cells, 'reading')} hidden {shapes}, in {counted(len(trials), 'round')}"

    def _pattern(self, panel: Panel, own: Mask) -> tuple[Callable[[float, np.random.Generator], Any], str]:
        if self.pattern in (None, "own"):
            shapes = "in gaps like the data's own" if own.any() else "in gaps of many lengths, as the data has none"
            return partial(like_own_gaps, panel, own), shapes
        if self.pattern == "points":
            return partial(separate_runs, panel.rows, panel.columns, 1), "at single points"
        length = self.gap_length or int(np.clip(np.median(panel.sizes) // 10, 2, _USUAL_LENGTH))
        if 2 * length > panel.sizes.max():
            raise DataError(
                f"{counted(panel.sizes.max(), 'row')} are too few for gaps of {length:,}. "
                f"Give a {spelled('gap_length')} of at most half as many."
            )
        copies = panel.columns if self.pattern == "outages" else 1
        runs = partial(separate_runs, panel.rows, panel.columns // copies, length)
        return lambda *draw: np.tile(runs(*draw), copies), f"in {self.pattern} of {counted(length, 'row')}"


def _own_gaps(parsed: ParsedTable, options: Options) -> Mask:
    """Return the gaps that a fill would meet: those to fill, and those of the columns that only inform it."""
    panel, wanted = parsed.panel, wanted_cells(parsed, options)[0]
    informing = ~panel.observed & ~parsed.asked & parsed.timeline.expected[:, None]
    is_read = (grouping.observations(panel) > 0)[panel.group_of_row]
    gaps = (wanted | informing) & real_gaps(panel, parsed.timeline.column_steps)
    return gaps & is_read & (wanted & is_read).any()


def _forecast_trials(parsed: ParsedTable, horizon: int, origins: int) -> tuple[list[tuple[Mask, Mask]], str]:
    """Return for each origin the rows to hide and the cells to score, and the task as a phrase."""
    grid_to_continue(parsed, horizon)
    timeline, asked = parsed.timeline, parsed.asked
    on_grid = parsed.panel.hiding(~timeline.on_grid[:, None])
    tried = backtest.trials(on_grid, timeline.stretches, asked, horizon, origins, parsed.clock.kind == "date")
    trials = [(trial.unseen, (trial.window & timeline.on_grid)[:, None] & asked) for trial in tried]
    return trials, f"forecast {counted(horizon, 'row')} from {counted(len(tried), 'origin')}"


def _require_count(option: str, value: object) -> None:
    if value is not None and (not isinstance(value, Integral) or value < 1):
        raise OptionError(f"{spelled(option)} must be a whole number from 1 up, not {value!r}.")


def _labelled(registry: Registry[Any], methods: Any) -> dict[str, Any]:
    """Return the methods by name. Several settings of one method are numbered."""
    resolved = [registry.resolve(method) for method in as_list(methods)]
    if not resolved:
        raise OptionError(f"Name at least one method to compare: {', '.join(registry.paths)}.")
    names = numbered_if_repeated([registry.name_of(method) for method in resolved])
    return dict(zip(names, resolved, strict=True))
