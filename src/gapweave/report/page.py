"""The report: one HTML page that holds its own data, styles and scripts."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from gapweave.pipeline.output import Output
from gapweave.pipeline.quality import grades
from gapweave.report import drawings, listings
from gapweave.report.findings import Findings
from gapweave.report.listings import Attention
from gapweave.report.overview import gap_maps, length_bins
from gapweave.report.palette import COLOURS, NAMES, SUSPECT_COLOUR, SUSPECT_NAME
from gapweave.report.paragraph import methods_paragraph
from gapweave.report.ranking import ranked_series
from gapweave.report.record import Record, State
from gapweave.report.source import Source
from gapweave.report.templates import asset, rendered
from gapweave.report.totals import TotalsListing
from gapweave.report.wording import label
from gapweave.tables.suspects import Reason

MOST_POINTS = 1_100_000
MOST_BYTES = 9_500_000
MOST_SERIES_LISTED = 500
_MAP_SLICES, _MOST_COLUMN_LANES, _MOST_GROUP_LANES = 900, 300, 120
_SCRIPTS = "data", "axes", "widgets", "tables", "maps", "strokes", "reader", "chart", "explorer", "practice", "main"
_COLOURS = {state.name.lower(): colour for state, colour in COLOURS.items()} | {"suspect": SUSPECT_COLOUR}


def page(
    output: Output, record: Record, findings: Findings, title: str | None, groups: Any, file_notes: Sequence[str]
) -> str:
    """Return the report as HTML.

    Args:
        groups: The names of the groups to chart and to list, or None for all. The maps and counts always cover all.
        file_notes: Sentences on how the file was read, if the table came from one.
    """
    graded = output.end_to_end([grades(each) for each in output.uncertainties])
    record = replace(record.as_written(), grades=graded[record.parsed.timeline.expected])
    series = ranked_series(record, findings)
    offered = series[series.index.isin(record.chosen_groups(groups), level="group")]
    with_gaps = offered[offered["missing"] > 0]
    listed, attention, source = with_gaps.head(MOST_SERIES_LISTED), Attention.of(record, series), Source.of(record)
    maps = gap_maps(record, _MAP_SLICES, _MOST_COLUMN_LANES, _MOST_GROUP_LANES) if record.missing.any() else []
    fixed = _settings_for_scripts(record) | {
        "maps": [drawings.gap_map(each) for each in maps],
        "practice": drawings.practice(record, findings, listed.index),
    }
    script = "\n".join(asset(f"{name}.js") for name in _SCRIPTS)
    times, parsed = record.times[record.past], record.parsed
    is_pooled = record.groups > 1 and (len(record.asked) > 1 or len(listed) < (series["missing"] > 0).sum())
    render = partial(
        rendered,
        "page.html",
        title=title and label(title),
        version=version("gapweave"),
        record=record,
        findings=findings,
        source=source,
        period=[record.time_text(time) for time in (times.min(), times.max())],
        empty=int((record.state == State.EMPTY).sum()),
        poor=int(series["poor"].sum()),
        attention=attention,
        reading_notes=[*file_notes, f"Time: {parsed.time_axis}.", *parsed.notes],
        fill_notes=[note for note in findings.notes if note not in parsed.notes],
        lengths=length_bins(record),
        has_practice=bool(fixed["practice"]),
        by_column=listings.errors_by_column(record, findings, series, MOST_SERIES_LISTED) if is_pooled else [],
        by_series=listings.errors_by_series(record, findings, listed),
        unlisted=len(with_gaps) - len(listed),
        totals=TotalsListing.of(output, record, offered, MOST_SERIES_LISTED) if findings.filled else None,
        paragraph=methods_paragraph(record, findings, source),
        colours=_COLOURS,
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Where not all groups can have charts, those that the page points to come first.
    by_rank = offered.index.get_level_values("group").to_numpy()
    by_need = pd.unique(np.append(by_rank[np.isin(by_rank, attention.groups)], by_rank)).astype(int)
    # How well the points compress is known only once they are packed, so a page that is too large is thinned again.
    points = MOST_POINTS
    while True:
        charted = drawings.charted_groups(record, by_need, points)
        data = drawings.packed(fixed | drawings.charts(record, series, charted, points))
        html = render(charted=set(charted.tolist()), data=data)
        if (size := len(html.encode())) <= MOST_BYTES or points < len(record.asked):
            return html
        points = int(points * 0.7 * MOST_BYTES / size)


def _settings_for_scripts(record: Record) -> dict[str, Any]:
    axis, zoned = record.axis, record.parsed.clock.offset is not None
    return {
        "axis": {"dated": axis.dated, "zoned": zoned, "title": label(axis.title), "step": record.step},
        "colours": _COLOURS,
        "names": {state.name.lower(): name for state, name in NAMES.items()} | {"suspect": SUSPECT_NAME},
        "reasons": {reason.value: reason.word for reason in Reason},
        "band": record.band and record.band.name,
    }
