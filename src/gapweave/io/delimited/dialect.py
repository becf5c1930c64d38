"""The encoding and the dialect of delimited text."""

import codecs
import re
from dataclasses import dataclass

import chardet
import clevercsv

from gapweave.core.errors import DataError, OptionError

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030 cp932 cp949".split()  # noqa: SIM905
"""The encodings that spreadsheets commonly write. A table has too few letters to tell any more of them apart."""
_SPACED_DECIMALS = re.compile(r"[^\t;|]* -?\d+,\d+ +-?\d+,\d[^\t;|]*")
_DIALECT_LINES = 30
_DIALECT_BYTES = 50_000


@dataclass(frozen=True)
class Encoding:
    """A text encoding, and the byte order mark that the file starts with if the codec does not write it."""

    name: str
    byte_order_mark: bytes = b""


def decode(content: bytes, encoding: str | None) -> tuple[Encoding, bytes]:
    """Return the file's encoding, and its text as UTF-8."""
    if encoding is None:
        # Lines of plain digits say nothing about the encoding, and would drown the few letters that do.
        sample = b"".join(line for line in content.splitlines(True) if not line.isascii() or 0 in line) or b"0"
        encoding = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("The file is binary, not delimited text, Parquet or xlsx. If it is text, give --encoding.")
    try:
        name = codecs.lookup(encoding).name
        text = content if name in ("ascii", "utf-8") and content.isascii() else content.decode(name).encode()
    except LookupError:
        raise OptionError(f"There is no encoding {encoding!r}. Examples are utf-8, cp1252 and utf-16.") from None
    except UnicodeError as error:
        raise DataError(f"The file is damaged or is not {encoding} text ({error}). Give another --encoding.") from error
    # Python writes UTF-16 and UTF-32 in the machine's byte order, whichever the file had.
    if name in ("utf-16", "utf-32") and content.startswith(mark := "\ufeff".encode(f"{name}-be")):
        return Encoding(f"{name}-be", mark), text
    return Encoding(name), text


def find_dialect(text: bytes) -> tuple[str, str]:
    """Detect the separator and the quote from the last lines of data, since titles and comments would mislead."""
    head, tail = _content_lines(text[:_DIALECT_BYTES])[:_DIALECT_LINES], _content_lines(text[-_DIALECT_BYTES:])
    sample = ([line for line in tail if re.search(r"\d", line)] or tail)[-_DIALECT_LINES:]
    # If it may choose any separator, CleverCSV splits "1/13/24 10:00 AM,5" at spaces and "Jan 13, 2024;5" at commas.
    usual = max("\t;|,", key=lambda mark: sum(mark in line for line in head + sample))
    is_spaced = 2 * sum(usual in line and not _SPACED_DECIMALS.fullmatch(line) for line in sample) <= len(sample)
    dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=[usual, " "] if is_spaced else [usual])
    return (dialect and dialect.delimiter) or ",", "'" if dialect and dialect.quotechar == "'" else '"'


def _content_lines(text: bytes) -> list[str]:
    lines = text.decode(errors="ignore").replace("\0", "").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]
