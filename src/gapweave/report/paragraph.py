"""A description of the data and the fill that can be pasted into the methods section of a paper."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from gapweave.core.text import figure
from gapweave.report.findings import Findings
from gapweave.report.record import Record, State
from gapweave.report.source import Source
from gapweave.report.wording import label, percent, relative
from gapweave.tables.time.ticks import duration_text
from gapweave.tables.wording import counted

_MOST_COLUMNS_NAMED = 6
_LONGEST_SETTING = 200
_DESCRIPTIONS = {
    "weave": "which blends several estimators and corrects their errors by practice on the data itself",
    "gaussian": "which takes the conditional expectation under a Gaussian autoregressive model of all variables",
    "linear": "which interpolates linearly in time",
    "locf": "which carries the last observation forward",
}


def methods_paragraph(record: Record, findings: Findings, source: Source) -> str:
    settings = ", ".join(f"{name}={label(repr(value), _LONGEST_SETTING)}" for name, value in findings.settings.items())
    sentences = [*_data(record, source), *_gaps(record, source), *_filling(record, findings)]
    return " ".join([*sentences, *_errors(record, findings), f"Settings: {settings}."])


def _data(record: Record, source: Source) -> Iterator[str]:
    """Describe the table as it was given, and then each thing that was done to it before the fill."""
    missing = counted(source.missing, "missing value") if source.missing else "no missing values"
    yield f"The data held {source.size(record)}{_time_step(record)}, with {missing}."
    if source.unused_rows:
        yield f"We passed over {counted(source.unused_rows, 'row')} with a repeated time or none."
    if source.absent_rows:
        rows = counted(source.absent_rows, "further row")
        values = f", which we counted as {counted(source.absent, 'missing value')}" if source.absent else ""
        yield f"The time grid had {rows} that the data lacked{values}."
    causes = {
        "that we masked": source.masked,
        "outside the valid limits": source.invalid,
        "that screening found suspect": source.replaced,
    }
    if set_aside := [f"{counted(count, 'reading')} {cause}" for cause, count in causes.items() if count]:
        yield f"We also treated as missing {' and '.join(set_aside)}."
    if source.kept:
        yield f"Screening found {counted(source.kept, 'suspect reading')}, which we kept but did not use for imputing."


def _time_step(record: Record) -> str:
    given = record.parsed.unsnapped or record.parsed
    kind, timeline = given.clock.kind, given.timeline
    if kind == "row" or (np.diff(record.offsets) == 1).all():
        return ""
    if timeline.grid:
        return f", at a time step of {timeline.grid.text(kind != 'number')}"
    usual = f"{timeline.step:.4g}" if kind == "number" else duration_text(timeline.step)
    return f", at irregular times with a median step of {usual}"


def _gaps(record: Record, source: Source) -> Iterator[str]:
    if len(lengths := record.gaps.length):
        missing = lengths.sum()
        share = percent(missing / record.cells)
        subject = "The missing values" if missing == source.missing else f"In all, {counted(missing, 'missing value')}"
        yield (
            f"{subject} made up {share} of the values and lay in {counted(len(lengths), 'gap')}; the median gap had "
            f"{counted(np.median(lengths), 'row')} and the longest {lengths.max():,}."
        )


def _filling(record: Record, findings: Findings) -> Iterator[str]:
    product, settings = f"gapweave {version('gapweave')}", findings.settings
    empty = int((record.state == State.EMPTY).sum())
    if findings.filled:
        # With too few readings to practise on, a method may have fallen back on a simpler one, as its notes say.
        known = findings.method in _DESCRIPTIONS and not findings.measured.empty
        described = f", {_DESCRIPTIONS[findings.method]}" if known else ""
        amount = f"{findings.filled:,} of them" if empty else "them"
        yield f"We imputed {amount} with the method “{findings.method}” of {product}{described}."
        if settings.get("estimate") == "mean":
            yield "The imputed values estimate the conditional mean, not the median."
    else:
        yield f"They were examined with {product}, and no value was imputed."
    reasons = [f"{count:,} {reason}" for reason, count in findings.left.items()]
    if (absent := empty - sum(findings.left.values())) > 0:
        reasons.append(f"{absent:,} in rows that are absent from the table")
    if reasons:
        yield f"Values that stayed missing: {'; '.join(reasons)}."
    if "step" in settings:
        yield f"The series were then resampled to a time step of {label(settings['step'])}."
    if "horizon" in settings:
        ahead = counted(settings["horizon"], "row")
        yield f"We forecast {ahead} ahead with the method “{settings['forecast_method']}”."


def _errors(record: Record, findings: Findings) -> Iterator[str]:
    measured = findings.measured
    if measured.empty:
        if findings.filled:
            yield "There were too few observations to estimate the error."
        return
    yield (
        "The error was estimated by hiding observed values in gaps shaped like the real ones and imputing them, which "
        "also calibrated the prediction intervals."
    )
    # Groups may differ in size, so an error in units is given only for a table without them.
    if len(measured) <= _MOST_COLUMNS_NAMED and record.groups == 1:
        yield from _errors_by_column(record, findings)
    elif np.isfinite(findings.beside_linear):
        yield (
            "In the gaps that could be checked, the expected mean absolute error of a variable was on average "
            f"{relative(findings.beside_linear)} than that of linear interpolation."
        )
    if findings.unchecked:
        yield f"The error of {counted(findings.unchecked, 'value')} is unchecked, since no practice gap was as long."
    yield "These estimates assume that values were not missing because they were extreme."


def _errors_by_column(record: Record, findings: Findings) -> Iterator[str]:
    for of_states, measure, written, baseline in (
        (False, "mean absolute error", figure, "linear interpolation"),
        (True, "share of wrong states", percent, "nearest reading"),
    ):
        errors = "; ".join(
            f"{written(row.expected_mae)} for {record.column_label(row.Index)}"
            + ("" if findings.method == "linear" else f" ({baseline}: {written(row.linear_mae)})")
            for row in findings.measured.itertuples()
            if bool(record.kinds[row.Index].states) == of_states
        )
        if errors:
            yield f"The expected {measure} was {errors}."
