import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from command_line import fill, refusal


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
