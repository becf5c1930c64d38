"""Turn a table's column of times from text into date-times."""

from datetime import timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from gapweave.tables.group_keys import find_groups
from gapweave.tables.options import Options
from gapweave.tables.parsing import open_table
from gapweave.tables.table import is_text
from gapweave.tables.time.finding import find_clock
from gapweave.tables.time.ticks import datetimes


def with_date_times(frame: pd.DataFrame, **keywords: Any) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Convert the column of text that holds the whole time, and return notes on how it was read.

    The text stays if date-times would lose something: a time that the clocks skipped, offsets from UTC that vary by
    no known zone's rules, or the years from which a typical year's months were taken.
    """
    table, options = open_table(frame, Options(**keywords))
    if table.time_columns:
        return frame, ()
    by, group = find_groups(table, options)
    clock = find_clock(table, [at for at in range(table.width) if at not in by], group, options)
    if clock.kind != "date" or len(clock.time_fields) != 1 or clock.years_ahead is not None:
        return frame, ()
    text = table.columns[clock.time_fields[0].position]
    offsets = np.unique(clock.offset[text.notna()]).tolist() if clock.offset is not None and not clock.zone else []
    if not is_text(text) or (np.isnan(clock.ticks) & text.notna()).any() or len(offsets) > 1:
        return frame, ()
    zone = timezone(timedelta(microseconds=offsets[0])) if offsets else clock.zone
    times = (
        datetimes(clock.wall) if clock.offset is None else datetimes(clock.ticks).tz_localize("UTC").tz_convert(zone)
    )
    return frame.assign(**{str(text.name): times}), clock.notes
