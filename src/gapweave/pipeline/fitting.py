"""The first half of the pipeline: learn the kinds of a table's columns, and fit the models of its tasks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from gapweave.core.errors import OptionError
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.registry import FILLERS, FORECASTERS
from gapweave.methods.simple import SimpleRule
from gapweave.pipeline.filling import Fill
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.forecasting import Forecast
from gapweave.pipeline.grouping import digest, has_readings
from gapweave.pipeline.prediction import Task
from gapweave.pipeline.screening.step import screened, screens
from gapweave.pipeline.streaming import CausalFill
from gapweave.pipeline.transforms.states import with_chains
from gapweave.pipeline.unread_registers import RegisterEnds
from gapweave.tables.kinds import Kind, learn_kinds
from gapweave.tables.options import Options, says_none
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.schema import Schema


def screened_for(
    method: str | Method | Forecaster, parsed: ParsedTable, options: Options, horizon: int | None = None
) -> ParsedTable:
    """Return the table to ``fit`` to: without its suspect readings, if the options or the method call for that."""
    if not screens(options, *_methods(method, horizon is not None)):
        return parsed
    return screened(parsed, options, learn_kinds(parsed, options)[0])


def fit(
    parsed: ParsedTable,
    options: Options,
    method: str | Method | Forecaster,
    *,
    causal: bool = False,
    horizon: int | None = None,
    only_for: Sequence[Task] = (),
    settled: tuple[Schema, Sequence[Kind]] | None = None,
) -> Fitted:
    """Fit to a parsed table, so as to fill any gaps in other tables like it, also in groups that it lacks.

    Args:
        method: With a horizon it may be a fill or a forecast method, and ``weave`` does the other job.
        causal: Whether a fill may use only its own and earlier rows.
        horizon: The most rows that are to be forecast.
        only_for: Fit only the models that these tasks need on this very table. ``completed`` adds the others.
        settled: The schema and the kinds, if they were learned from a larger table of which this is a sample.
    """
    filler, forecaster = _methods(method, horizon is not None or any(isinstance(task, Forecast) for task in only_for))
    learning = _without_totals(options) if causal else options
    kinds, notes = (settled[1], []) if settled else learn_kinds(parsed, learning)
    schema = settled[0] if settled else Schema.of(parsed, kinds, causal)
    if causal and filler.repeats_readings:
        plain, notes = learn_kinds(parsed, replace(learning, cumulative="none"))
        kinds = [
            replace(kind, held_register=found.cumulative, resets=found.resets)
            for kind, found in zip(plain, kinds, strict=True)
        ]
    if isinstance(filler, SimpleRule):
        # A straight line, or the last value, is meant to go through a register's readings and not its increments.
        kinds = [kind if kind.intervals else replace(kind, by_increments=False, seldom_read=False) for kind in kinds]
    if isinstance(filler, SimpleRule) or isinstance(forecaster, SimpleRule):
        kinds = [replace(kind, states_by_rule=kind.states is not None) for kind in kinds]
    kinds = with_chains(kinds, parsed.panel, forecaster is not None, causal, options.seed)
    fitted = Fitted(filler, options, schema, tuple(kinds), tuple(notes), forecaster=forecaster, horizon=horizon)
    read_groups = compress(parsed.labels, has_readings(parsed)) if parsed.by else ()
    fitted = replace(fitted, known_groups=tuple(map(digest, read_groups)))
    for task in only_for:
        fitted = task.fit(fitted, parsed, complete=False)
    return fitted if only_for else completed(fitted, parsed)


def completed(fitted: Fitted, parsed: ParsedTable) -> Fitted:
    """Fit the models that are still lacking to the same table, and drop the options that belong to its rows."""
    if fitted.complete:
        return fitted
    for task in tasks_of(fitted.causal, fitted.horizon):
        fitted = task.fit(fitted, parsed, complete=True)
    decimals = map(parsed.decimals_shown, parsed.value_columns)
    kinds = tuple(replace(kind, fitted_decimals=shown) for kind, shown in zip(fitted.kinds, decimals, strict=True))
    kinds = with_chains(kinds, parsed.panel, True, fitted.causal, fitted.options.seed)
    ends = () if fitted.causal else RegisterEnds.of(parsed, kinds)
    return replace(fitted, options=fitted.options.portable(), kinds=kinds, register_ends=ends, complete=True)


def tasks_of(causal: bool, horizon: int | None) -> list[Task]:
    """Return the forecast, if there is a horizon, and the fill. In that order a bad horizon is refused at once."""
    fill = CausalFill() if causal else Fill()
    return [fill] if horizon is None else [Forecast(horizon), fill]


def _without_totals(options: Options) -> Options:
    if options.totals is not None and not says_none(options.totals):
        raise OptionError(
            "totals= does not go with causal=True, since a total is known only after its period. Leave one of them out."
        )
    return replace(options, totals="none")


def _methods(method: str | Method | Forecaster, forecasts: bool) -> tuple[Method, Forecaster | None]:
    if not forecasts:
        return FILLERS.resolve(method), None
    if FILLERS.holds(method):
        return FILLERS.resolve(method), FORECASTERS.resolve(method if FORECASTERS.holds(method) else "weave")
    return FILLERS.resolve("weave"), FORECASTERS.resolve(method)
