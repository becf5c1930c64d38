"""Files in formats that are not read are called by their names."""

import bz2
import io
import lzma
import sqlite3

import pyarrow as pa
import pytest
from command_line import filled, refusal

COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)


def test_an_sqlite_database(tmp_path):
    database = sqlite3.connect(tmp_path / "log.dat")
    database.execute("create table readings (level)")
    database.close()
    assert "is an SQLite database" in refusal("fill", tmp_path / "log.dat")


def test_a_feather_file():
    with pa.ipc.new_file(stream := io.BytesIO(), pa.schema([])):
        pass
    assert "Feather" in refusal("fill", "-", stdin=stream.getvalue())


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\x89HDF\r\n\x1a\n" + bytes(50), "NetCDF or HDF5"),
        (COMPOUND + "Workbook".encode("utf-16-le"), "old Excel workbook (.xls)"),
        (b"\x09\x04\x06\x00\x00\x00\x10\x00", "old Excel workbook (.xls)"),
        (COMPOUND + "EncryptedPackage".encode("utf-16-le"), "password-protected"),
        (bz2.compress(b"a\n1\n"), "bzip2"),
        (lzma.compress(b"a\n1\n"), "xz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats(content, name):
    assert name in refusal("fill", "-", stdin=content)


@pytest.mark.parametrize("name", [b"CDF", b"PAR1", b"rubber, DUCK"])
def test_text_that_begins_like_another_format(name):
    row = b",1" * name.count(b",")
    assert b"\n2,7" in filled(name + b",b\n1,1%s\n,7%s\n3,2%s\n" % (row, row, row))
