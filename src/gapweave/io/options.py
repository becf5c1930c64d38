"""Options that say how a file is written, in place of guessing it, and what to add to its output."""

from dataclasses import dataclass

from gapweave.core.errors import OptionError
from gapweave.tables.wording import spelled

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ",", None: None}


@dataclass(kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is None is guessed.

    Attributes:
        separator, decimal: The character, for which its name may be given.
        header: The line with the column names, counted from 1; 0 if there is none.
        data_from: The first line of data.
        across: Whether the header holds times, which may look like a row of numbers.
        text_columns: Columns to read as text whatever they hold, so that station 1.10 is not station 1.1.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    data_from: int | None = None
    across: bool | None = None
    sheet: str | None = None
    text_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.separator = separator = _SEPARATORS.get(self.separator or "", self.separator)
        if separator is not None and (len(str(separator).encode()) != 1 or str(separator) in '"\r\n'):
            raise OptionError(f"{spelled('separator')} takes one ASCII character, 'tab' or 'space', not {separator!r}.")
        if self.decimal not in _DECIMAL_MARKS:
            raise OptionError(f"{spelled('decimal')} takes point or comma, not {self.decimal!r}.")
        self.decimal = _DECIMAL_MARKS[self.decimal]
        for name, least in {"header": 0, "data_from": 1}.items():
            if (line := getattr(self, name)) is not None and not (isinstance(line, int) and line >= least):
                raise OptionError(f"{spelled(name)} takes the number of a line, from {least} up, not {line!r}.")


@dataclass(frozen=True, kw_only=True)
class AddedColumns:
    """The columns to add after each that gets new values. :func:`gapweave.fill_file` documents them."""

    flags: bool = False
    interval: float | None = None
    draws: int | None = None
    quality: bool = False

    def __post_init__(self) -> None:
        if self.interval is not None and not (isinstance(self.interval, float) and 0 < self.interval < 1):
            raise OptionError(f"{spelled('interval')} takes a level between 0 and 1, such as 0.9, not {self.interval}.")
