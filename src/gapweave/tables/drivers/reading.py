"""Read the tables of ``using=``, and append their drivers to the data's panel."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.tables.containers import table_of
from gapweave.tables.drivers.table import DriverTable
from gapweave.tables.kinds import learn_kinds
from gapweave.tables.options import Options, as_list, is_array, says_none
from gapweave.tables.parsing import ParsedTable, read
from gapweave.tables.schema import Resumption, Schema
from gapweave.tables.time.ticks import duration_text
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import counted, listed, quoted, spelled

_NAMING_OPTIONS = ("ignore", "na", "valid", "circular", "cumulative", "categorical")
_WINDOWS = {0.0: "from", 0.5: "around", 1.0: "up to"}


def read_with_drivers(data: Any, options: Options, causal: bool) -> ParsedTable:
    """Read the data and the tables of ``using=``, and settle how they are joined."""
    tables = _named_tables(options.using)
    names = {name: _column_names(name, table) for name, table in tables.items()}
    parsed = read(data, _for_data(options, data, names), causal)
    drivers = []
    for name, table in tables.items():
        with _naming(name):
            own_options = _for_drivers(options, names[name], [str(parsed.table.name(at)) for at in parsed.by])
            own = _read_drivers(table, own_options, parsed)
            kinds = learn_kinds(own, own_options)[0]
        drivers.append(DriverTable.of(name, own, parsed, kinds, causal))
        drivers[-1].refuse_if_unrelated(parsed)
    _refuse_clashes(parsed, drivers)
    return _appended(parsed, drivers)


def reread_with_drivers(schema: Schema, data: Any, options: Options, resumption: Resumption | None) -> ParsedTable:
    """Read other data and its tables of ``using=`` as the fitted ones were read and joined."""
    tables = {} if options.using is None else _named_tables(options.using)
    fitted_names = listed(quoted(schema.names[each.position]) for each in schema.templates[len(schema.own_templates) :])
    if not schema.drivers:
        raise OptionError(f"The model was fitted without {spelled('using')}. Leave it out, or fit a new model.")
    if len(tables) != len(schema.drivers):
        raise OptionError(
            f"The model was fitted with {counted(len(schema.drivers), 'table')} in {spelled('using')}, holding "
            f"{fitted_names}, and is now given {len(tables) or 'none'}. A model does not keep their rows, so give them "
            "again beside the data, in the same order."
        )
    alone = replace(schema, templates=schema.own_templates, drivers=())
    names = {name: _column_names(name, table) for name, table in tables.items()}
    parsed, drivers = alone.read(data, _for_data(options, data, names), resumption), []
    for (name, table), (own_schema, join) in zip(tables.items(), schema.drivers, strict=True):
        with _naming(name):
            own = own_schema.read(table, _for_drivers(options, names[name], join.by))
        drivers.append(DriverTable(name, own, join))
        # A stream goes on while the feed of its drivers is down, and a piece of a table may lie beyond their end.
        if not (schema.causal or parsed.table.excerpt):
            drivers[-1].refuse_if_unrelated(parsed)
    return _appended(parsed, drivers)


def without_drivers(options: Options, data: Any) -> Options:
    """Return the options by which to read the data alone."""
    if options.using is None:
        return options
    tables = _named_tables(options.using)
    return _for_data(options, data, {name: _column_names(name, table) for name, table in tables.items()})


def _named_tables(using: Any) -> dict[str, Any]:
    tables = list(using) if isinstance(using, list | tuple) else [using]
    if len(tables) == 1:
        return {f"The table in {spelled('using')}": tables[0]}
    return {f"Table {number} in {spelled('using')}": table for number, table in enumerate(tables, 1)}


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Say in an error which table it is about."""
    try:
        yield
    except (DataError, OptionError) as error:
        raise type(error)(f"{name} cannot be used. {error}") from error


def _column_names(name: str, table: Any) -> set[str]:
    with _naming(name):
        return {str(column.name) for column in table_of(table).columns}


def _for_data(options: Options, data: Any, names: Mapping[str, set[str]]) -> Options:
    """Return the options without the tables, and without the names of columns that only those tables have."""
    own = {str(column.name) for column in table_of(data).columns}
    return replace(options, using=None, **_choosing(options, set().union(*names.values()) - own, False))


def _for_drivers(options: Options, names: set[str], by: Sequence[str]) -> Options:
    """Return those of the options that bear on a table of drivers with columns of these ``names``."""
    time = [] if is_array(options.time) else as_list(options.time)
    return Options(
        time=time if time and names.issuperset(map(str, time)) else None,
        time_format=options.time_format,
        timezone=options.timezone,
        duplicates=options.duplicates,
        by=[name for name in by if name in names] or None,
        **_choosing(options, names, True),
    )


def _choosing(options: Options, names: set[str], among: bool) -> dict[str, Any]:
    """Return the options that name columns, keeping only the columns that are ``among`` the names, or that are not."""
    chosen = {}
    for option in _NAMING_OPTIONS:
        setting = getattr(options, option)
        if isinstance(setting, Mapping):
            setting = {name: value for name, value in setting.items() if (str(name) in names) == among}
        elif option == "valid":
            # One range for all columns is meant for the data's own.
            setting = None if among else setting
        elif option != "na" and setting is not True and not says_none(setting):
            setting = [name for name in as_list(setting) if (str(name) in names) == among] or None
        chosen[option] = setting
    return chosen


def _read_drivers(table: Any, options: Options, data: ParsedTable) -> ParsedTable:
    try:
        own = read(table, options)
    except (DataError, OptionError):
        # The format was stated for the data, and this table may write its times in another way.
        if options.time_format is None:
            raise
        own = read(table, replace(options, time_format=None))
    if own.panel.sizes.max() == 1:
        raise DataError("One time shows no step, so there is no telling how long its values hold. Give more rows.")
    shared = {str(data.table.name(at)) for at in data.by}
    if foreign := [at for at in own.by if str(own.table.name(at)) not in shared]:
        raise DataError(
            f"Its series are told apart by {own.table.labels(foreign)}, which is not among the data's "
            f"{spelled('by')}. Give it the same name in both, or give each of its series a column of its own."
        )
    return own


def _refuse_clashes(parsed: ParsedTable, drivers: Sequence[DriverTable]) -> None:
    taken = {str(column.name) for column in parsed.table.columns if column.name is not None}
    for each in drivers:
        names = {str(name) for name in _driver_names(each)}
        if clash := sorted(names & taken):
            raise DataError(
                f"{each.name} has {listed(map(quoted, clash))}, and so has the data or another table. Give each column "
                "a name of its own, so that notes and options can tell them apart."
            )
        taken |= names


def _driver_names(drivers: DriverTable) -> list[Any]:
    names = drivers.parsed.column_names
    return [f"the series of {drivers.name[0].lower()}{drivers.name[1:]}" if name is None else name for name in names]


def _appended(parsed: ParsedTable, drivers: Sequence[DriverTable]) -> ParsedTable:
    """Append the drivers to the panel, and to the table as columns beyond its own, which are never written back."""
    table, panel = parsed.table, parsed.panel
    values = np.hstack([each.values_on(parsed) for each in drivers])
    is_read = np.logical_or.reduceat(panel.observed.any(axis=1), panel.offsets[:-1])
    if is_read.any() and not drivers[0].join.causal:
        # A group with no readings is not to pass for one that has some.
        values[~is_read[panel.group_of_row]] = np.nan
    value_columns = list(parsed.value_columns)
    for name, column in zip((name for each in drivers for name in _driver_names(each)), values.T, strict=True):
        value_columns.append(ValueColumn(len(table.columns), np.append(column, np.nan)[parsed.place]))
        table.columns.append(pd.Series(value_columns[-1].values, name=name))
    joined = replace(
        parsed,
        value_columns=value_columns,
        asked=np.append(parsed.asked, np.zeros(values.shape[1], dtype=bool)),
        panel=panel.with_values(np.hstack([panel.values, values])),
        drivers=tuple(drivers),
    )
    return replace(joined, notes=[*parsed.notes, *_notes(joined)])


def _notes(parsed: ParsedTable) -> Iterator[str]:
    """Say how each table was read and aligned, and where its drivers do not reach."""
    columns = iter(np.flatnonzero(parsed.is_driver).tolist())
    for drivers in parsed.drivers:
        join, by_manner = drivers.join, dict[str, list[str]]()
        for alignment in join.alignments:
            step = f"{alignment.step:g}" if parsed.clock.kind == "number" else duration_text(alignment.step)
            manner = {
                "averaged": f"averaged over the step {_WINDOWS[1.0 if join.causal else join.early]} each row's time",
                "held": "each holding until the next is due",
                "carried": "carried forward",
                "interpolated": "carried forward" if join.causal else "interpolated to the rows' times",
            }[alignment.how]
            by_manner.setdefault(f"readings {step} apart, {manner}", []).append(parsed.label(next(columns)))
        parts = "; ".join(f"{listed(labels)} ({manner})" for manner, labels in by_manner.items())
        matched = f", matched by {listed(map(quoted, join.by))}" if join.by else ", for all groups" * bool(parsed.by)
        yield f"{drivers.name} gave {parts}{matched}."
        own = drivers.parsed
        yield from (f"{drivers.name}: {note}" for note in own.notes if note not in own.timeline.notes)
        if lacking := np.flatnonzero(drivers.matching_groups(parsed) < 0).tolist():
            yield f"{drivers.name} has no rows for {listed(map(parsed.group_label, lacking), len(lacking))}."
    absent = np.isnan(parsed.panel.values[parsed.timeline.expected]).mean(axis=0) * parsed.is_driver
    if named := listed(f"{parsed.label(at)} ({absent[at]:.0%})" for at in np.flatnonzero(absent >= 0.05).tolist()):
        yield f"Some drivers are unknown in a share of the rows: {named}."
