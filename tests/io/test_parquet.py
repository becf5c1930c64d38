import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import fill, refusal

from gapweave.io.completion import Change, Completion
from gapweave.io.parquet import completed


def test_the_schema_is_kept_when_cells_are_filled_and_rows_inserted(tmp_path):
    days = [dt.date(2024, 1, day) for day in (1, 2, 3, 5, 6)]
    table = pa.table(
        {
            "day": days,
            "single": pa.array([1.1, None, 1.3, 1.5, 0.2], pa.float32()),
            "count": pa.array([1, None, 3, 5, 2], pa.int16()),
            "price": [Decimal("1.10"), None, Decimal("1.30"), Decimal("1.50"), Decimal("0.25")],
            "site": pa.array(["roof"] * 5).dictionary_encode(),
            "tags": [["a"], [], ["b"], None, ["c"]],
        },
        metadata={"owner": "lab"},
    )
    pq.write_table(table, tmp_path / "in.parquet")
    fill(tmp_path / "in.parquet", tmp_path / "out.parquet")
    out = pq.read_table(tmp_path / "out.parquet")
    assert out.schema.equals(pq.read_schema(tmp_path / "in.parquet"), check_metadata=True)
    assert out["day"][3].as_py() == dt.date(2024, 1, 4)
    assert out["single"].combine_chunks() == pa.array([1.1, 1.2, 1.3, 1.4, 1.5, 0.2], pa.float32())
    assert out["count"].to_pylist() == [1, 2, 3, 4, 5, 2]
    assert out["price"].to_pylist()[:4] == [Decimal(f"1.{tenths}") for tenths in (1, 2, 3, 4)]
    assert out["site"].to_pylist() == ["roof"] * 6
    assert out["tags"].to_pylist() == [["a"], [], ["b"], None, None, ["c"]]


def test_a_pandas_time_index_comes_back(tmp_path):
    times = pd.date_range("2024-01-01", periods=6, freq="h", tz="Europe/Paris", name="time")
    whole = pd.DataFrame({"v": [0.5, 1.5, 2.5, 3.5, 1.5, 0.5]}, times)
    whole.drop(times[2]).to_parquet(tmp_path / "in.parquet")
    fill(tmp_path / "in.parquet", tmp_path / "out.parquet", "--flags")
    out = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(out[["v"]], whole, check_freq=False)
    assert out["v_filled"].tolist() == [0, 0, 1, 0, 0, 0]


def test_text_to_parquet_and_back(tmp_path):
    (tmp_path / "in.csv").write_text(
        "time;site;n;v\n2024-01-13;007;1;1,5\n2024-01-14;007;;ERR\n2024-01-15;007;3;2,5\n2024-01-16;007;1;0,5\n"
    )
    fill(tmp_path / "in.csv", tmp_path / "out.PARQUET")
    row = pq.read_table(tmp_path / "out.PARQUET").to_pylist()[1]
    assert row == {"time": dt.datetime(2024, 1, 14), "site": "007", "n": 2, "v": 2.0}
    fill(tmp_path / "out.PARQUET", tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text().splitlines()[2] == "2024-01-14\t007\t2\t2.0"


def test_a_truncated_file():
    assert "truncated" in refusal("fill", "-", stdin=pd.DataFrame({"a": [1.0, None]}).to_parquet()[:-20])


TIMES = [dt.datetime(2024, 1, 1, hour) for hour in (0, 1, 2, 4, 5, 6)]
LEVELS = [0.5, None, 2.5, 4.5, 1.5, 0.5]
FILLED = [0.5, 1.5, 2.5, 3.5, 4.5, 1.5, 0.5]


@pytest.fixture
def refill(tmp_path):
    """Fill a file with one empty cell and one absent row, and these other columns. Return the output file."""

    def refill(others, *options, metadata=None, **storage):
        table = pa.table({"time": TIMES, "level": LEVELS, **others}, metadata=metadata)
        pq.write_table(table, tmp_path / "in.parquet", **storage)
        refill.said = fill(tmp_path / "in.parquet", tmp_path / "out.parquet", *options)
        return pq.ParquetFile(tmp_path / "out.parquet", coerce_int96_timestamp_unit="us")

    return refill


UNMODELLED = [
    (pa.binary(), b"\x01\xff\xfe", b"\x00"),
    (pa.large_binary(), b"12", b"15"),
    (pa.binary(2), b"\x80\x00", b"ab"),
    (pa.binary_view(), b"\xff" * 20, b""),
    (pa.string_view(), "north" * 4, "south"),
    (pa.dictionary(pa.int32(), pa.binary()), b"\xff", b"\xfe"),
    (pa.null(), None, None),
    (pa.uuid(), b"\xaa" * 16, b"\x01" * 16),
    (pa.json_(), "1", "{}"),
    (pa.decimal128(38, 0), Decimal(10**30 + 1), Decimal(10**30 + 2)),
    (pa.int64(), 8944500102198304823, 8944500102198304824),
    (pa.time64("ns"), 1, 2),
    (pa.timestamp("us", "UTC"), dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)),
    (pa.list_(pa.string_view()), ["a"], []),
    (pa.list_(pa.float32(), 2), [1, 2], [3, 4]),
    (pa.map_(pa.string(), pa.binary()), [("a", b"\xff")], []),
    (pa.struct([pa.field("x", pa.int8(), nullable=False)]), {"x": 1}, {"x": 2}),
]


@pytest.mark.parametrize(("kind", "usual", "other"), UNMODELLED, ids=[str(each[0]) for each in UNMODELLED])
def test_columns_that_are_not_modelled_pass_through(refill, tmp_path, kind, usual, other):
    others = {"same": pa.array([usual] * 6, kind), "varied": pa.array([usual, None, other, other, usual, other], kind)}
    out, given = refill(others).read(), pq.read_table(tmp_path / "in.parquet")
    assert out.schema.equals(given.schema, check_metadata=True)
    assert out["level"].to_pylist() == FILLED
    for name in others:
        assert [*out[name][:3], *out[name][4:]] == list(given[name])
    assert not out["varied"][3].is_valid
    assert out["same"][3] == given["same"][0] or not out["same"][3].is_valid
    fill(tmp_path / "in.parquet", tmp_path / "out.csv")


def test_binary_labels_tell_groups_apart(tmp_path):
    table = pa.table({"time": TIMES * 2, "level": LEVELS * 2, "id": pa.array([b"\xfe"] * 6 + [b"\xff"] * 6)})
    pq.write_table(table, tmp_path / "in.parquet")
    fill(tmp_path / "in.parquet", tmp_path / "out.parquet", "--by", "id")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [b"\xfe"] * 7 + [b"\xff"] * 7


def test_integers_of_128_bits(tmp_path):
    pl = pytest.importorskip("polars")
    wide = {
        "id": pl.Series([-(2**100) - 1] * 6, dtype=pl.Int128),
        "parts": pl.Series([[2**90, at] for at in range(6)], dtype=pl.List(pl.Int128)),
    }
    given = pl.DataFrame({"time": TIMES, "level": LEVELS, "n": [3, 1, 4, 2, 5, 9], **wide})
    given.write_parquet(tmp_path / "in.parquet")
    fill(tmp_path / "in.parquet", tmp_path / "out.parquet", "--flags")
    out = pl.read_parquet(tmp_path / "out.parquet")
    assert out.drop("level_filled", "n_filled").schema == given.schema
    assert (out["level"].to_list(), out["id"].to_list()) == (FILLED, [-(2**100) - 1] * 7)
    assert out["parts"].drop_nulls().to_list() == given["parts"].to_list()
    fill(tmp_path / "in.parquet", tmp_path / "out.csv")
    assert str(-(2**100) - 1) in (tmp_path / "out.csv").read_text()


def test_int96_keeps_far_dates_and_nanoseconds(refill, tmp_path):
    far, fine = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)] * 3, pa.array([-1, 1001] * 3, pa.timestamp("ns"))
    out = refill({"far": far, "fine": fine}, use_deprecated_int96_timestamps=True)
    assert [leaf.physical_type for leaf in out.schema] == ["INT96", "DOUBLE", "INT96", "INT96"]
    assert out.read()["far"].drop_null().to_pylist() == far
    assert pq.read_table(tmp_path / "out.parquet")["fine"].drop_null().combine_chunks() == fine


@pytest.mark.parametrize(
    "codec", ["none", "gzip", "lz4", {"time": "zstd", "level": "gzip", "tags.list.element": "lz4"}]
)
def test_compression_row_groups_and_physical_types_are_kept(refill, tmp_path, codec):
    def stored(file):
        group = file.metadata.row_group(0)
        leaves = (group.column(at) for at in range(group.num_columns))
        return group.num_rows, {leaf.path_in_schema: (leaf.physical_type, leaf.compression) for leaf in leaves}

    others = {"tags": [["a"]] * 6, "price": [Decimal(f"1.{at}") for at in (1, 7, 3, 5, 2, 4)]}
    out = refill(others, compression=codec, row_group_size=4, store_decimal_as_integer=True)
    assert stored(out) == stored(pq.ParquetFile(tmp_path / "in.parquet"))


def test_the_schema_that_spark_stored_gains_the_added_columns(refill):
    key = "org.apache.spark.sql.parquet.row.metadata"
    types = {"time": "timestamp", "level": "double", "note": "string"}
    fields = [{"name": name, "type": kind, "nullable": False, "metadata": {}} for name, kind in types.items()]
    metadata = {key: json.dumps({"type": "struct", "fields": fields}), "parquet.avro.schema": "{}", "owner": "lab"}
    out = refill({"note": list("abcdef")}, "--flags", "--draws", 1, metadata=metadata)
    stored = json.loads(out.metadata.metadata[key.encode()])["fields"]
    assert [field["name"] for field in stored] == out.schema_arrow.names
    assert [field["type"] for field in stored] == ["timestamp", "double", "byte", "double", "string"]
    assert stored[-1]["nullable"]
    assert out.metadata.metadata.keys() == {key.encode(), b"owner", b"ARROW:schema"}


def test_an_integer_column_widens_for_a_fill_that_it_cannot_hold():
    change = Change(np.array([1, 2]), np.array([1.5, np.nan]), np.array([-1, -1]))
    table = completed(pa.table({"n": [1, None, None]}), Completion(pd.DataFrame(), np.arange(3), {"n": change}))
    assert table["n"].to_pylist() == [1.0, 1.5, None]
