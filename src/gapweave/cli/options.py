"""The groups of options that commands share, and their meaning as keywords of the library."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gapweave.core.errors import OptionError
from gapweave.io.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.io.side_files import SideFiles

Text = str | None
Texts = list[str] | None
Count = int | None
MaxGap = Annotated[Text, Option(metavar="LENGTH", help="Leave longer gaps empty: rows, or such as 6h.")]
Circular = Annotated[
    Texts, Option(metavar="COLUMNS[=PERIOD]", help="Columns that wrap round, such as wind direction; or 'none'.")
]
Cumulative = Annotated[Texts, Option(metavar="COLUMNS", help="Meter registers and accumulators; or 'none'.")]
Categorical = Annotated[
    Texts, Option(metavar="COLUMNS", help="Columns of states, also text, to fill with their own values; or 'none'.")
]
Groups = Annotated[Text, Option(metavar="HOW", help="With --by: linked, pooled or separate.")]


def given(group: object = None, /, **options: Any) -> dict[str, Any]:
    """Return the options that were typed. The others keep the defaults of the library, or of a saved model."""
    return {name: value for name, value in (vars(group) if group else options).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the columns mean."""

    time: Annotated[Texts, Option(metavar="COLUMNS", help="What tells the time; 'none' for row order.")] = None
    time_format: Annotated[Text, Option(metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M'.")] = None
    timezone: Annotated[Text, Option(metavar="ZONE", help="The zone of local times, such as Europe/Paris.")] = None
    across: Annotated[
        bool | None, Option("--across/--no-across", help="The times run across the header, with a series in each row.")
    ] = None
    by: Annotated[Texts, Option(metavar="COLUMNS", help="Columns that tell stations or other groups apart.")] = None
    variable: Annotated[
        Text, Option(metavar="COLUMN", help="The column that names a long table's variables; 'none' if there is none.")
    ] = None
    columns: Annotated[Texts, Option(metavar="COLUMNS", help="Only these; the others still inform a fill.")] = None
    ignore: Annotated[Texts, Option(metavar="COLUMNS", help="Columns not to use at all.")] = None
    na: Annotated[
        Texts, Option(metavar="[COLUMN=]VALUES", help="Codes for missing, such as --na=-200; 'none' if there are none.")
    ] = None
    mask: Annotated[
        Texts,
        Option(metavar="COLUMN=TEST", help="COLUMN is missing where a test holds: flag:bad or 'speed<0.3'."),
    ] = None
    valid: Annotated[
        Texts, Option(metavar="[COLUMN=]LOW:HIGH", help="Physical limits; readings outside them count as missing.")
    ] = None
    duplicates: Annotated[
        Text, Option(metavar="RULE", help="Of rows with the same time, use the first, last or mean reading.")
    ] = None
    step: Annotated[Text, Option(metavar="LENGTH", help="Put the rows on this grid, such as 30min, 1D or MS.")] = None
    sums: Annotated[Texts, Option(metavar="COLUMNS", help="With --step: amounts, which keep their totals.")] = None
    until: Annotated[
        Text, Option(metavar="TIME", help="Carry every series to this time, to 'now', or to the table's 'end'.")
    ] = None

    def keywords(self, frame: "pd.DataFrame", decimal: str) -> dict[str, Any]:
        return given(
            time=_names_or_none(self.time, frame),
            time_format=self.time_format,
            timezone=self.timezone,
            across=self.across,
            by=_names(self.by, frame),
            variable=self.variable,
            columns=_names(self.columns, frame),
            ignore=_names(self.ignore, frame),
            na=self._codes(frame, decimal),
            mask=self._mask(),
            valid=_limits("--valid", self.valid, frame),
            duplicates=self.duplicates,
            step=self.step,
            sums=_names(self.sums, frame),
            until=self.until,
        )

    def _codes(self, frame: "pd.DataFrame", decimal: str) -> Any:
        if self.na is None or self.na == ["none"]:
            return self.na and "none"
        codes: dict[str, list[str]] = {}
        for option in self.na:
            column, _, values = option.rpartition("=")
            # -200,0 copied from a file with decimal commas is one code, and does not make every zero missing.
            values = re.sub(r"(?<=\d),(?=\d)", ".", values) if decimal == "," else values
            codes.setdefault(column, []).extend(values.split(","))
        overall = codes.pop("", [])
        if not codes:
            return overall
        return {column: codes.get(column, []) + overall for column in [*(frame.columns if overall else ()), *codes]}

    def _mask(self) -> dict[str, list[str]] | None:
        conditions: dict[str, list[str]] = {}
        for option in self.mask or ():
            column, equals, condition = option.partition("=")
            if not equals or column.endswith(("<", ">", "!")) or condition.startswith("="):
                raise OptionError(f"--mask {option} is not like flow=quality:bad,suspect or 'NEE=Ustar<0.3'.")
            conditions.setdefault(column, []).append(condition)
        return conditions or None


@dataclass(frozen=True, kw_only=True)
class AddedOptions:
    """The columns to add after each that gets new values. They are passed on to ``AddedColumns`` by name."""

    flags: Annotated[bool, Option("--flags", help="Add NAME_filled, which marks the new values.")] = False
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add NAME_lower and NAME_upper, which hold the truth this often, such as 0.9."),
    ] = None
    draws: Annotated[
        Count, Option(min=1, metavar="N", help="Add NAME_draw_1 to N: plausible values, for multiple imputation.")
    ] = None
    quality: Annotated[
        bool, Option("--quality", help="Add NAME_quality: 0 for a reading, and 1 to 3 for a good to a poor value.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class GapOptions:
    """Which gaps to fill."""

    max_gap: MaxGap = None
    edges: Annotated[
        bool | None,
        Option("--edges/--no-edges", help="Fill before the first and after the last reading, as by default, or not."),
    ] = None
    keep_rows: Annotated[bool, Option("--keep-rows", help="Do not insert the rows that the time grid lacks.")] = False

    def keywords(self) -> dict[str, Any]:
        return given(max_gap=self.max_gap, edges=self.edges, insert_rows=not self.keep_rows)


@dataclass(frozen=True, kw_only=True)
class HidingOptions:
    """What to hide from the methods that are compared."""

    pattern: Annotated[
        Text, Option(metavar="KIND", help="Gaps like the file's own (own, the default), points, runs or outages.")
    ] = None
    gap_length: Annotated[Count, Option(min=1, metavar="ROWS", help="Of each run or outage; by default 24.")] = None
    share: Annotated[float | None, Option(metavar="PART", help="Of the readings to hide at once; by default 0.1.")] = (
        None
    )
    rounds: Annotated[Count, Option(min=1, metavar="N", help="How often to hide and fill; by default 1 to 5.")] = None
    horizon: Annotated[Count, Option(metavar="N", help="Compare forecast methods instead, on so many rows.")] = None
    origins: Annotated[
        Count, Option(min=1, metavar="N", help="With --horizon: from how many moments in the past; by default 5.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """Where a folder of Parquet files is filled."""

    workers: Annotated[Count, Option(min=1, metavar="N", help="So many processes, for many files or a folder.")] = None
    worker_memory: Annotated[Text, Option(metavar="SIZE", help="The most that each may use, such as 2GB.")] = None
    scheduler: Annotated[Text, Option(metavar="ADDRESS", help="For a folder: use a running Dask cluster.")] = None


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What values are possible, and how the data is given to a method."""

    estimate: Annotated[
        Text, Option(metavar="KIND", help="median, the default, for the least error; mean for unbiased totals.")
    ] = None
    screen: Annotated[
        Text, Option(metavar="HOW", help="Suspect readings: keep them but use them for no fill, replace them, or off.")
    ] = None
    bounds: Annotated[Texts, Option(metavar="[COLUMN=]LOW:HIGH", help="Limits of new values; either may be empty.")] = (
        None
    )
    circular: Circular = None
    cumulative: Cumulative = None
    categorical: Categorical = None
    groups: Groups = None
    seed: Annotated[Count, Option(min=0, metavar="N", help="Every random draw comes from it; by default 0.")] = None

    def keywords(self, frame: "pd.DataFrame") -> dict[str, Any]:
        return given(
            estimate=self.estimate,
            screen=self.screen,
            bounds=_limits("--bounds", self.bounds, frame),
            circular=self._periods(frame),
            cumulative=_names_or_none(self.cumulative, frame),
            categorical=_names_or_none(self.categorical, frame),
            groups=self.groups,
            seed=self.seed,
        )

    def _periods(self, frame: "pd.DataFrame") -> Any:
        if self.circular is None or not any("=" in option for option in self.circular):
            return _names_or_none(self.circular, frame)
        periods: dict[str, float] = {}
        for option in self.circular:
            columns, _, period = option.partition("=")
            try:
                periods |= dict.fromkeys(_names([columns], frame) or (), float(period or 360))
            except ValueError:
                raise OptionError(f"--circular {option} is not like direction or phase=6.283.") from None
        return periods


@dataclass(frozen=True, kw_only=True)
class DriverOptions:
    """What else is known of the times."""

    using: Annotated[
        Texts, Option(metavar="FILE", help="A table of weather, prices or plans at any step, which informs the result.")
    ] = None
    holidays: Annotated[
        Texts, Option(metavar="WHICH", help="A country or region such as US or AU-VIC, dates, or a file of dates.")
    ] = None
    totals: Annotated[
        Texts,
        Option(
            metavar="COLUMN=REGISTER|FILE",
            help="A register, or bills, that fills add up to; or 'none'.",
        ),
    ] = None

    def files(self) -> "SideFiles":
        from gapweave.io.side_files import SideFiles

        return SideFiles(
            self.using, self.holidays and [entry for option in self.holidays for entry in split(option)], self._totals()
        )

    def _totals(self) -> Any:
        if not self.totals:
            return None
        if len(self.totals) == 1 and ("=" not in self.totals[0] or Path(self.totals[0]).is_file()):
            return self.totals[0]
        if not all("=" in option for option in self.totals):
            raise OptionError("--totals takes one file, or else pairs such as kwh=register.")
        return dict(option.split("=", 1) for option in self.totals)


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How the file is written."""

    separator: Annotated[Text, Option("--separator", "--sep", metavar="CHAR", help="Or 'tab' or 'space'.")] = None
    decimal: Annotated[Text, Option(metavar="MARK", help="The decimal mark: point or comma.")] = None
    encoding: Annotated[Text, Option(metavar="NAME", help="Such as utf-8 or cp1250.")] = None
    header: Annotated[Count, Option(min=0, metavar="LINE", help="The line of column names; 0 for none.")] = None
    data_from: Annotated[Count, Option(min=1, metavar="LINE", help="The first line of data.")] = None
    sheet: Annotated[Text, Option(metavar="NAME", help="A workbook's sheet; else the one with most numbers.")] = None

    def for_reading(self, by: Texts, across: bool | None = None) -> ReadOptions:
        labels = tuple(name for option in by or () for name in (option, *split(option)))
        return ReadOptions(**vars(self), across=across, text_columns=labels)


def _limits(flag: str, options: Texts, frame: "pd.DataFrame") -> Any:
    bounds = {}
    for option in options or ():
        column, _, limits = option.rpartition("=")
        try:
            low, high = (float(limit) if limit else None for limit in limits.split(":" if ":" in limits else ","))
        except ValueError:
            raise OptionError(f"{flag} {option} is not like 0:100, 0: or humidity=0:100.") from None
        bounds[column] = (low, high)
    overall = bounds.pop("", None)
    if not bounds:
        return overall
    return {**dict.fromkeys(frame.select_dtypes("number") if overall else (), overall), **bounds}


def _names_or_none(options: Texts, frame: "pd.DataFrame") -> Texts | str:
    return "none" if options == ["none"] else _names(options, frame)


def split(option: str) -> list[str]:
    return [name.strip() for name in option.split(",")]


def _names(options: Texts, frame: "pd.DataFrame") -> Texts:
    """Collect column names from repeated options. Each is split at its commas, unless it is itself a column's name."""
    return options and [name for option in options for name in ([option] if option in frame else split(option))]
