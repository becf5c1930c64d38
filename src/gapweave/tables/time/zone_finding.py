"""Where a table says which zone its times are in."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Indices
from gapweave.tables.table import Table
from gapweave.tables.time import zones
from gapweave.tables.time.daylight_saving import empty_rows, with_evident_changes
from gapweave.tables.time.ticks import Clock, TimeField
from gapweave.tables.time.zone_labels import offset_of, offsets_of_labels, zone_in_header, zone_named
from gapweave.tables.wording import words

_ZONE_NAMES = {"tz", "tzcd", "tzcode", "tzname", "timezone", "zone", "utcoffset", "gmtoffset", "tzoffset"}


def in_its_zone(table: Table, others: Sequence[int], group: Indices, clock: Clock, given: tzinfo | None) -> Clock:
    """Take the zone from the first of these that shows it: the cells, a column, the options, the header, the rows.

    A header that says UTC comes before the ``given`` zone, which is then that of the rows' schedule.
    """
    if clock.offset is None:
        clock = _with_zone_column(table, others, group, clock)
    named = zone_in_header(" ".join(str(table.name(at)) for at in clock.writers))
    if clock.offset is None and named and (given is None or str(named) == "UTC"):
        stated = zones.zoned(clock, group, named)
        # Readings in the skipped hour show that the header is wrong about daylight saving.
        if not stated.skipped.any() or empty_rows(table, others)[stated.skipped].all():
            return stated
    # In an excerpt, a row that was not picked may pass for a change of clocks.
    if clock.offset is None and given is None and not table.excerpt:
        return with_evident_changes(table, others, group, clock)
    return zones.zoned(clock, group, given)


def _with_zone_column(table: Table, positions: Sequence[int], group: Indices, clock: Clock) -> Clock:
    for at in positions:
        column, name = table.columns[at], "".join(words(table.name(at)))
        if name not in _ZONE_NAMES or column.isna().all():
            continue
        labels = column.dropna().unique()
        offsets = all(np.isfinite(offset_of(label)) for label in labels)
        # Bare numbers count hours only under the name of an offset: a "zone" may be a place.
        if offsets and ("offset" in name or any(re.search("[-+A-Za-z]", str(label)) for label in labels)):
            return with_offsets(table, at, clock)
        if len(labels) == 1 and "/" in str(labels[0]):
            with suppress(OptionError):
                return zones.zoned(clock, group, zone_named(labels[0]))
    return clock


def with_offsets(table: Table, position: int, clock: Clock) -> Clock:
    """Give each row the offset of the zone that this column names."""
    offset, labels, write = offsets_of_labels(table.columns[position], table.label(position))
    source = f"{clock.source} in the zone of {table.label(position)}"
    time_fields = (*clock.time_fields, TimeField(position, "zone"))
    writers = {**clock.writers, position: write}
    return replace(clock, offset=offset, zone_labels=labels, writers=writers, source=source, time_fields=time_fields)
