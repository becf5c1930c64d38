"""The gaps, drawn in plain text."""

from collections.abc import Iterator

import numpy as np
from rich.cells import cell_len, set_cell_size

from gapweave.report.axis import Axis
from gapweave.report.overview import GapMap, LengthBin, gap_maps, length_bins
from gapweave.report.record import Record
from gapweave.report.wording import label
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.ticks import DAY, HOUR, MINUTE

# The shades stand for no rows, then for nothing missing, then for rising shares, and last for all missing.
_BLOCKS, _ASCII = " ·▁▂▃▄▅▆▇█", " .-+*#"
_MOST_COLUMNS, _MOST_GROUPS = 40, 20
_NARROWEST, _WIDEST = 50, 160
_SHARE_WIDTH = len(">99.9%")


def gap_picture(parsed: ParsedTable, width: int = 80, encoding: str = "utf-8") -> str:
    """Draw a map of the gaps and a histogram of their lengths, without escape codes. Without gaps, return nothing."""
    record = Record.of_gaps(parsed)
    if not record.missing.any():
        return ""
    shades = _BLOCKS if _BLOCKS.encode(encoding, "replace").decode(encoding) == _BLOCKS else _ASCII
    width = min(max(width, _NARROWEST), _WIDEST) - 1
    names = [name for each in gap_maps(record, 1, _MOST_COLUMNS, _MOST_GROUPS) for name in each.labels]
    indent = min(max(map(cell_len, names)), width // 3)
    maps = gap_maps(record, width - indent - _SHARE_WIDTH - 3, _MOST_COLUMNS, _MOST_GROUPS)
    blocks = [
        *(_map_lines(each, record.axis, indent, shades) for each in maps),
        [f"{shades[1]} complete   {shades[2:-1]} partly missing   {shades[-1]} missing"],
        _length_lines(length_bins(record), width, shades[-1]),
    ]
    text = "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)
    return (text if shades == _BLOCKS else text.replace("…", "~").replace(" · ", " / ")) + "\n"


def _map_lines(gaps: GapMap, axis: Axis, indent: int, shades: str) -> Iterator[str]:
    slices = gaps.missing.shape[1]
    yield f"{gaps.title:{indent + slices + 2}}missing"
    partly = 1 + np.ceil(gaps.missing * (len(shades) - 3))
    levels = np.nan_to_num(np.where(gaps.missing == 1, len(shades) - 1, partly)).astype(int)
    for name, lane, share in zip(gaps.labels, np.array(list(shades))[levels], gaps.share_texts, strict=True):
        yield f"{set_cell_size(label(name, indent), indent)}  {''.join(lane)} {share:>{_SHARE_WIDTH}}"
    span = gaps.stop - gaps.start
    precision = DAY if span > 10 * DAY else MINUTE if span > HOUR else 0
    first, middle, last = (axis.text(time, precision) for time in (gaps.start, gaps.start + span / 2, gaps.last))
    room = slices - len(first) - len(last)
    between = middle if axis.dated else label(axis.title)
    yield f"{'':{indent + 2}}{first}{between if cell_len(between) + 4 < room else ' ':^{max(room, 1)}}{last}"


def _length_lines(bins: list[LengthBin], width: int, block: str) -> Iterator[str]:
    rows = [
        ("Length in rows", "gaps", "cells"),
        *((each.name, f"{each.gaps:,}", f"{each.cells:,}") for each in bins),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    longest, most = min(width - sum(widths) - 6, 40), max(each.cells for each in bins)
    bars = ["", *(block * -(-longest * each.cells // most) for each in bins)]
    for row, bar in zip(rows, bars, strict=True):
        yield "  ".join([*map(str.rjust, row, widths), bar])
