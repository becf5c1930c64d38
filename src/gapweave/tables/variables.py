"""Find the column that names the variables of a long table, and sort out the options that name those variables."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from gapweave.core.errors import OptionError
from gapweave.tables.group_keys import find_groups, group_numbers, labels_at
from gapweave.tables.options import Options, as_list, names_registers, says_none
from gapweave.tables.table import FrameTable, Table
from gapweave.tables.wording import spelled, words

_VARIABLE_WORDS = {"variable", "var", "parameter", "param", "measure", "measurement", "measurand", "metric"}
_VARIABLE_WORDS |= {"indicator", "element", "analyte", "quantity", "characteristic", "pollutant", "signal", "test"}
_LABEL_WORDS, _UNIT_WORDS = {"name", "code", "id", "type", "label"}, {"unit", "units", "uom"}
# Beyond that many, the labels are more likely those of series that were melted into a column called "variable".
MOST_EVIDENT_VARIABLES = 100


def variable_column(table: Table, options: Options) -> int | None:
    """Return the column that ``variable=`` names, or else one that evidently names variables.

    It is evident from its own name, such as ``parameter``, or as a ``by`` column that determines a column of units.
    """
    if says_none(options.variable):
        return None
    if options.variable is not None:
        if len(named := table.find(options.variable, "variable")) != 1 or table.time_columns:
            raise OptionError(
                f"{spelled('variable')} takes the one column that names the variables of a long table, whose times run "
                f"down a column. Name the columns that tell groups apart in {spelled('by')}."
            )
        return named[0]
    # Whoever says how the series are to be grouped takes them all for groups.
    if not isinstance(table, FrameTable) or options.groups:
        return None
    names = [set(words(name)) - _LABEL_WORDS for name in table.columns.names]
    named = [at for at, name in enumerate(names) if name and name <= _VARIABLE_WORDS]
    units = [at for at, name in enumerate(names) if name & _UNIT_WORDS and table.columns[at].dtype.kind not in "iuf"]
    if not named and not units:
        return None
    by, taken = find_groups(table, options)[0], {*as_list(options.ignore), *as_list(options.categorical)}
    found = [at for at in named if at in by or (table.columns[at].dtype.kind in "OU" and table.name(at) not in taken)]
    found = found or [at for at in by if at not in units and any(_determines(table, at, unit) for unit in units)]
    found = [at for at in found if 1 < table.columns[at].nunique() <= min(MOST_EVIDENT_VARIABLES, table.rows / 2)]
    return max(found, key=lambda at: at in by) if found else None


def _determines(table: Table, position: int, unit: int) -> bool:
    pairs, labels = (group_numbers(table, columns).max() for columns in ([position, unit], [position]))
    return bool(table.columns[unit].nunique() > 1 and pairs == labels)


def variable_labels(table: Table, position: int) -> list[str]:
    first_rows = table.columns[position].drop_duplicates().index.to_numpy()
    return [label for (label,) in labels_at(table, [position], first_rows)]


def split_options(options: Options, variables: Collection[str]) -> tuple[Options, Options]:
    """Return the options by which to read the long table, and those by which to mark missing values in its pivot.

    Codes are sought in the long table, whose rows the messages then number, unless the options go by variable.
    """

    def without_variables(setting: Any) -> Any:
        if setting is None or isinstance(setting, bool) or says_none(setting):
            return setting
        if isinstance(setting, Mapping):
            return {name: value for name, value in setting.items() if str(name) not in variables} or None
        return [name for name in as_list(setting) if str(name) not in variables] or None

    naming = "columns", "circular", "cumulative", "categorical"
    long = replace(options, valid=None, **{name: without_variables(getattr(options, name)) for name in naming})
    if names_registers(options.totals) and any(str(name) in variables for name in options.totals):
        long = replace(long, totals=None)
    if options.valid is None and not (isinstance(options.na, Mapping) and without_variables(options.na) != options.na):
        return long, replace(options, mask=None, na="none")
    return replace(long, na="none"), replace(options, mask=None)
