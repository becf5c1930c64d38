"""Options that say how a file is written, in place of guessing it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is None is guessed.

    Attributes:
        header: The line with the column names, counted from 1; 0 if there is none.
        data_from: The first line of data.
        across: Whether the header holds times, which may look like a row of numbers.
        text_columns: Columns to read as text whatever they hold, such as those that name groups.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    data_from: int | None = None
    across: bool | None = None
    sheet: str | None = None
    text_columns: tuple[str, ...] = ()
