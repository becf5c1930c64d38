"""An account of the fill that can be pasted into a paper."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from gapweave.core.text import figure
from gapweave.report.findings import Findings
from gapweave.report.record import Record, State
from gapweave.report.wording import label, percent, relative
from gapweave.tables.wording import counted

_MOST_COLUMNS_NAMED = 6
_LONGEST_SETTING = 200
_DESCRIPTIONS = {
    "weave": "which blends several estimators and corrects their errors by practice on the data itself",
    "gaussian": "which takes the conditional expectation under a Gaussian autoregressive model of all variables",
    "linear": "which interpolates linearly in time",
    "locf": "which carries the last observation forward",
}


def methods_paragraph(record: Record, findings: Findings) -> str:
    settings = ", ".join(f"{name}={label(repr(value), _LONGEST_SETTING)}" for name, value in findings.settings.items())
    sentences = [*_gaps(record), *_filling(record, findings), *_errors(record, findings), f"Settings: {settings}."]
    return " ".join(sentences)


def _gaps(record: Record) -> Iterator[str]:
    groups = f" in {counted(record.groups, 'group')}" if record.groups > 1 else ""
    data = f"The data held {counted(len(record.asked), 'variable')} over {counted(record.past.sum(), 'row')}{groups}"
    if not len(lengths := record.gaps.length):
        yield f"{data}, with no missing values."
        return
    yield (
        f"{data}, with {counted(lengths.sum(), 'missing value')} ({percent(lengths.sum() / record.cells)}) in "
        f"{counted(len(lengths), 'gap')}; the median gap had {counted(np.median(lengths), 'row')} and the longest "
        f"{lengths.max():,}."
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
    if len(measured) <= _MOST_COLUMNS_NAMED:
        errors = "; ".join(
            f"{figure(row.expected_mae)} for {record.column_label(row.Index)}"
            + ("" if findings.method == "linear" else f" (linear interpolation: {figure(row.linear_mae)})")
            for row in measured.itertuples()
        )
        yield f"The expected mean absolute error was {errors}."
    elif np.isfinite(findings.beside_linear):
        yield (
            "In the gaps that could be checked, the variables' expected mean absolute error was on average "
            f"{relative(findings.beside_linear)} than that of linear interpolation."
        )
    if findings.unchecked:
        yield f"The error of {counted(findings.unchecked, 'value')} is unchecked, since no practice gap was as long."
    yield "These estimates assume that values were not missing because they were extreme."
