"""References to the cells of a sheet, after rows and columns have been inserted."""

from dataclasses import dataclass, field

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, get_column_letter

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384


@dataclass(frozen=True)
class Insertion:
    """The rows and columns that are inserted into one sheet.

    Attributes:
        rows, columns: The new numbers of the old ones, from the first to the one just past the sheet's content. Those
            further out move with that one.
        unparsed: Collects the formulas that could not be parsed, and so were left as they are.
    """

    title: str
    rows: list[int]
    columns: list[int]
    unparsed: list[str] = field(default_factory=list)

    def row(self, old: int, *, growing: bool = False) -> int:
        """Return a row's new number, or with ``growing`` that of the last row that was inserted below it."""
        return min(_moved(old + growing, self.rows) - growing, MOST_ROWS)

    def column(self, old: int, *, growing: bool = False) -> int:
        return min(_moved(old + growing, self.columns) - growing, MOST_COLUMNS)

    def area(self, reference: str, *, local: bool = True, growing: bool = False) -> str:
        """Move a reference such as ``B2``, ``'My data'!$B$2:$C$9`` or ``B:C``, and return anything else unchanged.

        One that names no sheet is moved only if it is ``local``. A ``growing`` range takes in what is inserted at
        its end.
        """
        ends = [end.rpartition("!") for end in reference.split(":")]
        sheet = sheet_of(reference)
        is_ours = sheet.casefold() == self.title.casefold() if sheet else local
        # Brackets mark a table's columns or another workbook, and Jan:Dec!B2 is a range of sheets.
        if not is_ours or "[" in reference or any(other not in ("", ends[0][0]) for other, _, _ in ends):
            return reference
        addresses = ":".join(address for _, _, address in ends)
        whole_columns = Translator.COL_RANGE_RE.match(addresses)
        whole_rows = Translator.ROW_RANGE_RE.match(addresses)
        moved = []
        for at, (prefix, mark, address) in enumerate(ends):
            cell = Translator.CELL_REF_RE.match(address)
            column, row = cell.groups() if cell else (address if whole_columns else "", address if whole_rows else "")
            moved.append(prefix + mark + (self._address(column, row, growing and at > 0) or address))
        return ":".join(moved)

    def formula(self, text: str, *, local: bool = True, growing: bool = False) -> str:
        """Move the references in a formula, which need not begin with an equals sign."""
        if not local and "!" not in text:
            return text
        try:
            tokens = Tokenizer("=" + text.removeprefix("=")).items
        except (TokenizerError, IndexError):
            self.unparsed.append(text)
            return text
        # A reference also begins the token of the function in B2:INDEX(...).
        kinds = (Token.OPERAND, Token.RANGE), (Token.FUNC, Token.OPEN)
        moved = [
            self.area(token.value, local=local, growing=growing)
            if (token.type, token.subtype) in kinds
            else token.value
            for token in tokens
        ]
        return text if moved == [token.value for token in tokens] else "=" * text.startswith("=") + "".join(moved)

    def _address(self, column: str, row: str, growing: bool) -> str:
        """Move a column's letters and a row's digits, either of which may be empty. Return nothing for a name."""
        letters, digits = column.lstrip("$"), row.lstrip("$")
        old_column, old_row = column_index_from_string(letters or "A"), int(digits or 1)
        if old_column > MOST_COLUMNS or old_row > MOST_ROWS:
            return ""
        column = column and column.replace(letters, get_column_letter(self.column(old_column, growing=growing)))
        return column + (row and row.replace(digits, str(self.row(old_row, growing=growing))))


def sheet_of(reference: str) -> str:
    """Return the title of the sheet that a reference begins with, or an empty string."""
    return reference.partition(":")[0].rpartition("!")[0].removeprefix("'").removesuffix("'").replace("''", "'")


def _moved(place: int, places: list[int]) -> int:
    return places[place - 1] if place <= len(places) else place + places[-1] - len(places)
