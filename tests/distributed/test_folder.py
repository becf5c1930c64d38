"""The command line on folders, on real worker processes. The oracle is the same command on one file."""

import datetime as dt
import gzip
import json
import os
import sys

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import fill, refusal, run
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal
from partitioned_tables import KilledMidway, cut, long_table, series, stations

import gapweave as gw

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(autouse=True)
def small_tasks():
    """Unlike the fixture that it replaces, this leaves the choice of scheduler to the command."""
    with dask.config.set({"gapweave.cells-per-task": 12_000}):
        yield


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as started:
        yield started


@pytest.fixture
def there(cluster):
    return "--scheduler", cluster.scheduler_address


def write_parts(folder, table, count, **options):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        table.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False, **options)
    return folder


def read_parts(folder, count):
    return pd.concat([pd.read_parquet(folder / f"part-{at}.parquet") for at in range(count)], ignore_index=True)


def as_one_file(tmp_path, table, *options):
    table.to_parquet(tmp_path / "one.parquet", index=False)
    fill(tmp_path / "one.parquet", tmp_path / "one-filled.parquet", *options)
    return pd.read_parquet(tmp_path / "one-filled.parquet")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_new_workers_fill_as_one_file_is_filled_and_give_the_same_counts(tmp_path):
    table = stations(3, 2000).drop(range(2500, 2900)).sort_values(["time", "station"])
    source, options = write_parts(tmp_path / "in", table, 12), ("--by", "station", "--max-gap", "2", "--flags")
    (source / "_SUCCESS").touch()
    before = contents(source)
    fill(source, tmp_path / "out", *options, "--workers", 1, "--summary", tmp_path / "parts.json")
    expected = as_one_file(tmp_path, table, *options, "--summary", tmp_path / "one.json")
    assert_frame_equal(read_parts(tmp_path / "out", 12), expected)
    assert contents(source) == before
    parts, one = (json.loads((tmp_path / name).read_text()) for name in ("parts.json", "one.json"))
    assert parts.keys() == one.keys()
    for key in "filled", "left_by_reason", "time_axis", "method":
        assert parts[key] == one[key]
    assert parts["output"]["rows"] == 6000
    assert sum(row["cells"] for row in parts["accuracy"]) == parts["filled"]
    assert parts["expected_mae"] == pytest.approx(one["expected_mae"], rel=0.2)


def test_hive_keys_tell_groups_apart_and_inserted_rows_go_under_their_own_month(tmp_path, there):
    table = stations(2, 2400).drop(range(700, 1500))
    dated = table.assign(month=table["time"].dt.month)
    pq.write_to_dataset(pa.Table.from_pandas(dated, preserve_index=False), tmp_path / "in", ["station", "month"])
    fill(tmp_path / "in", tmp_path / "out", "--by", "station", *there)
    filled = (
        pd.read_parquet(tmp_path / "out").astype({"station": str}).sort_values(["station", "time"], ignore_index=True)
    )
    assert (filled.pop("month").astype(int) == filled["time"].dt.month).all()
    assert_frame_equal(filled, as_one_file(tmp_path, table, "--by", "station"))


def test_files_that_are_empty_large_or_typed_differently(tmp_path, there):
    table = series(6000)
    table.loc[:99, "a"], table.loc[100:199, "b"] = 20.0, np.nan
    (source := tmp_path / "in").mkdir()
    table[:100].astype({"a": int}).to_parquet(source / "0.parquet", index=False)
    table[100:200].drop(columns="b").to_parquet(source / "1.parquet", index=False)
    table[:0].to_parquet(source / "2.parquet", index=False)
    table[200:].to_parquet(source / "3.parquet", index=False, row_group_size=500)
    (source / "notes.txt").write_text("x")
    assert "notes.txt" in fill(source, tmp_path / "out", *there)
    files = sorted((tmp_path / "out").iterdir())
    assert len(files) > 4
    assert_frame_equal(pd.concat(map(pd.read_parquet, files), ignore_index=True), as_one_file(tmp_path, table))


def test_files_are_told_by_their_content_and_keep_their_storage(tmp_path, there):
    times, far = pd.date_range("2024-01-01", periods=300, freq="h"), dt.datetime(9999, 12, 31)
    others = {"until": [far] * 300, "blob": [b"\xff", b"a"] * 150, "site": pa.array(["x"] * 300, pa.string_view())}
    table = pa.table({"time": times.as_unit("us"), "level": np.random.default_rng(0).normal(size=300), **others})
    (source := tmp_path / "in").mkdir()
    codecs = {"a.parquet": "UNCOMPRESSED", "b.parquet.gzip": "GZIP", "c.dat": "ZSTD"}
    for at, (name, codec) in enumerate(codecs.items()):
        part = table.slice(100 * at, 99).replace_schema_metadata({"batch": name})
        options = {"compression": codec.replace("UNCOMPRESSED", "NONE"), "use_deprecated_int96_timestamps": True}
        pq.write_table(part, source / name, **options)
    (source / "README.md").write_text("300 hours")
    fill(source, tmp_path / "out", *there)
    for at, (name, codec) in enumerate(codecs.items()):
        file = pq.ParquetFile(tmp_path / "out" / name, coerce_int96_timestamp_unit="us")
        assert file.read()[:99].to_pylist() == table.slice(100 * at, 99).to_pylist()
        assert len(file.read()) == (99 if name == "c.dat" else 100)
        first = file.metadata.row_group(0).column(0)
        assert (first.physical_type, first.compression) == ("INT96", codec)
        assert file.metadata.metadata[b"batch"] == name.encode()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("june.csv", b"time,a\n2024-06-01,1\n", "taken for gaps: june.csv"),
        ("part-2.parquet.gz", gzip.compress(b"PAR1"), "taken for gaps: part-2.parquet.gz"),
        ("part-2.parquet", b"", "taken for gaps: part-2.parquet"),
        ("_delta_log/0.json", b"{}", "Delta"),
        (".hoodie/hoodie.properties", b"", "Hudi"),
        ("metadata/v1.metadata.json", b"{}", "Iceberg"),
        ("../metadata/00001-ab.gz.metadata.json", b"", "Iceberg"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_folder_that_cannot_be_read_whole_is_refused(tmp_path, name, content, message):
    source = write_parts(tmp_path / "data", series(50), 2)
    (source / name).parent.mkdir(exist_ok=True)
    (source / name).write_bytes(content)
    assert message in refusal("fill", source, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_mask_and_a_saved_model(tmp_path, there):
    table = series(4000).assign(quality=np.where(np.arange(4000) % 97 == 5, "bad", "good"))
    source, model, mask = write_parts(tmp_path / "in", table, 3), tmp_path / "m.gapweave", ("--mask", "a=quality:bad")
    first = run("fill", source, "-o", tmp_path / "first", "--method", "gaussian", "--save-model", model, *mask, *there)
    again = run("fill", source, "-o", tmp_path / "again", "--model", model, *mask, *there)
    assert (first.exit_code, again.exit_code) == (0, 0), first.stderr + again.stderr
    filled = read_parts(tmp_path / "first", 3)
    assert_frame_equal(read_parts(tmp_path / "again", 3), filled, check_exact=True)
    assert filled.notna().all(axis=None)
    assert (filled["a"] != table["a"])[table["quality"] == "bad"].mean() > 0.9


def test_a_dask_dataframe_that_is_shuffled_and_persisted_on_the_workers(cluster):
    table = stations(3, 1500)
    with Client(cluster):
        data = cut(table, 4).shuffle("station", shuffle_method="tasks").persist()
        filled = gw.fill(data, "linear", by="station").compute().sort_index()
    assert_frame_equal(filled, gw.fill(table, "linear", by="station"), check_dtype=False)


def test_a_worker_that_is_killed_midway_changes_nothing(tmp_path, cluster, there):
    table = stations(6, 2000).sort_values(["time", "station"])
    source, options = write_parts(tmp_path / "in", table, 10), ("--by", "station", "--groups", "pooled")
    with Client(cluster, set_as_default=False) as client:
        before = set(client.run(os.getpid).values())
        client.register_plugin(KilledMidway(tmp_path / "killed"), name="killer")
        fill(source, tmp_path / "out", *options, *there)
        client.wait_for_workers(2)
        assert len(before - set(client.run(os.getpid).values())) == 1
        client.unregister_worker_plugin("killer")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(path.name for path in source.iterdir())
    assert_frame_equal(read_parts(tmp_path / "out", 10), as_one_file(tmp_path, table, *options))


def test_a_failure_late_in_the_fill_leaves_nothing(tmp_path, there):
    table = stations(30, 400).assign(**dict.fromkeys(map(str, range(35)), 1.5))
    table.loc[2450, "time"] = table.loc[2449, "time"]
    source = write_parts(tmp_path / "in", table, 2)
    arguments = "-o", tmp_path / "out", "--summary", tmp_path / "s.json", "--by", "station", "--method", "linear"
    result = run("fill", source, *arguments, *there)
    assert result.exit_code == 1
    assert "counted within a piece" in result.stderr
    assert list(tmp_path.iterdir()) == [source]


def test_a_scheduler_without_workers(tmp_path):
    source = write_parts(tmp_path / "in", series(50), 2)
    with LocalCluster(n_workers=0, **LOOPBACK) as idle, dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        assert "has no workers" in refusal(
            "fill", source, "-o", tmp_path / "out", "--scheduler", idle.scheduler_address
        )
    assert list(tmp_path.iterdir()) == [source]


def test_workers_with_another_version_are_refused(tmp_path, cluster, there):
    (other := tmp_path / "site/gapweave-0.0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: gapweave\nVersion: 0.0.1\n")
    source, site = write_parts(tmp_path / "in", series(50), 2), str(other.parent)
    with Client(cluster) as client:
        client.run(lambda: sys.path.insert(0, site))
        try:
            assert "has gapweave 0.0.1" in refusal("fill", source, "-o", tmp_path / "out", *there)
            with pytest.raises(gw.GapweaveError, match=r"has gapweave 0\.0\.1"):
                gw.fill(cut(series(50), 2), "linear")
        finally:
            client.run(lambda: sys.path.remove(site))


def test_refusals_that_need_no_workers(tmp_path):
    source, output = write_parts(tmp_path / "in", series(50), 2), tmp_path / "out"
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "empty").mkdir()
    before = contents(tmp_path)
    for arguments, message in [
        ((source, "-o", source), "input"),
        ((source, "-o", tmp_path / "link" / "out"), "input"),
        ((source, "-o", tmp_path), "not an empty folder"),
        ((source,), "-o"),
        ((source, "-o", output, "--interval", 0.9), "single file"),
        ((source, "-o", output, "--worker-memory", "lots"), "2GB"),
        ((source, "-o", output, "--workers", 2, "--scheduler", "unused"), "its own workers"),
        ((source / "part-0.parquet", "-o", output, "--workers", 2), "no folder"),
        ((tmp_path / "empty", "-o", output), "no Parquet files"),
    ]:
        assert message in refusal("fill", *arguments)
        assert contents(tmp_path) == before
    (source / "part-1.parquet").write_bytes(b"PAR1 cut off")
    assert "part-1.parquet is truncated" in refusal("fill", source, "-o", output)
    assert not output.exists()


def test_a_long_table_is_rounded_and_counted_by_variable(tmp_path, there):
    table, summary = long_table(2, 1500).drop(index=range(100, 110)), tmp_path / "summary.json"
    options = "--by", "station", "--variable", "parameter", "--flags"
    fill(write_parts(tmp_path / "in", table, 3), tmp_path / "out", *options, *there, "--summary", summary)
    filled = read_parts(tmp_path / "out", 3)
    assert_frame_equal(filled, as_one_file(tmp_path, table, *options), atol=0.0101, rtol=0)
    assert (filled["value"][filled["parameter"] == "pressure"] % 1 == 0).all()
    assert json.loads(summary.read_text())["filled"] == filled["value_filled"].sum()
