"""The report: one HTML page that needs nothing but itself."""

import base64
import hashlib
from functools import partial
from importlib.metadata import version
from typing import Any

from gapweave.core.panel import Indices
from gapweave.report import drawings
from gapweave.report.drawings import Plain
from gapweave.report.findings import Findings
from gapweave.report.overview import gap_maps, length_classes
from gapweave.report.palette import COLOURS, NAMES
from gapweave.report.paragraph import methods_paragraph
from gapweave.report.record import Record, State
from gapweave.report.templates import asset, rendered
from gapweave.report.wording import label

MOST_POINTS = 1_100_000
MOST_BYTES = 9_500_000
_MOST_COLUMNS_LISTED = 500
_MAP_SLICES, _MOST_COLUMN_LANES, _MOST_GROUP_LANES = 900, 300, 120
_SCRIPTS = "data.js", "axes.js", "widgets.js", "maps.js", "chart.js", "explorer.js", "practice.js", "main.js"


def page(record: Record, findings: Findings, title: str | None, groups: Any) -> str:
    """``groups`` names those to chart. The maps and the tables are always of all."""
    offered = record.chosen_groups(groups)
    listed = findings.by_column[findings.by_column["filled"] + findings.by_column["left"] > 0]
    listed = listed.nlargest(_MOST_COLUMNS_LISTED, "filled").sort_index()
    maps = gap_maps(record, _MAP_SLICES, _MOST_COLUMN_LANES, _MOST_GROUP_LANES) if record.missing.any() else []
    practice = drawings.practice(record, findings.practice[findings.practice["column"].isin(listed.index)])
    fixed = {
        "axis": {"dated": record.axis.dated, "title": label(record.axis.title), "step": record.step},
        "colours": {state.name.lower(): colour for state, colour in COLOURS.items()},
        "names": {state.name.lower(): name for state, name in NAMES.items()},
        "band": record.band and record.band.name,
        "maps": [drawings.gap_map(each) for each in maps],
        "practice": practice,
    }
    script = "\n".join(map(asset, _SCRIPTS))
    times = record.times[record.past]
    render = partial(
        rendered,
        "page.html",
        title=title and label(title),
        version=version("gapweave"),
        record=record,
        findings=findings,
        rows=len(times),
        period=[record.axis.text(time, times.max() - times.min()) for time in (times.min(), times.max())],
        empty=int((record.state == State.EMPTY).sum()),
        lengths=length_classes(record),
        map_titles=[each.title for each in maps],
        has_practice=bool(practice),
        accuracy=_accuracy(record, findings, listed.index.to_numpy()),
        unlisted=int((findings.by_column["filled"] > 0).sum() - (listed["filled"] > 0).sum()),
        paragraph=methods_paragraph(record, findings),
        colours=fixed["colours"],
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # How well the points compress shows only once they are packed, so a page that is too large is thinned again.
    points = MOST_POINTS
    while True:
        charted = drawings.charted_groups(record, offered, points)
        html = render(charted=len(charted), data=drawings.packed(fixed | drawings.charts(record, charted, points)))
        if (size := len(html.encode())) <= MOST_BYTES or points < len(record.asked):
            return html
        points = int(points * 0.7 * MOST_BYTES / size)


def _accuracy(record: Record, findings: Findings, columns: Indices) -> list[Plain]:
    """For each column its totals, and its ``lengths``: the rows by length of gap."""
    lengths: dict[int, list[Plain]] = {}
    for row in findings.accuracy[findings.accuracy["column"].isin(columns)].to_dict("records"):
        lengths.setdefault(row["column"], []).append(row)
    known = findings.accuracy.dropna()
    weighted = known[["expected_bias", "linear_bias"]].mul(known["cells"], axis=0).assign(cells=known["cells"])
    sums = weighted.groupby(known["column"]).sum()
    table = findings.by_column.join(sums[["expected_bias", "linear_bias"]].div(sums["cells"], axis=0))
    return [
        row | {"name": record.column_label(column), "lengths": lengths.get(column, [])}
        for column, row in table.loc[columns].to_dict("index").items()
    ]
