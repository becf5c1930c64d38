"""Queries are tables, and the manual's nightly job runs against real database files."""

import re
from pathlib import Path

import adbc_driver_sqlite.dbapi as sqlite
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gapweave as gw

PAGE = (Path(__file__).parents[1] / "docs/pipelines.md").read_text("utf-8")
TRUTH = pd.DataFrame(
    {
        "time": np.tile(pd.date_range("2024-01-01", periods=24, freq="h"), 2),
        "station": np.repeat(["north", "south"], 24),
        "level": np.arange(48) / 2,
    }
)
GAPS = np.isin(np.arange(48), [3, 4, 30])
READINGS = TRUTH.assign(level=TRUTH.level.mask(GAPS), level_filled=False)


def test_a_stream_that_can_be_read_only_once():
    table = pa.Table.from_pandas(READINGS[["time", "station", "level"]])
    assert gw.Imputer("linear", by="station").fit_transform(table.to_reader())["level"].to_pylist() == [*TRUTH.level]


def test_a_failing_or_empty_query_is_our_error():
    with pytest.raises(gw.DataError, match="could not be read"):
        gw.fill(duckdb.sql("SELECT CAST(word AS DOUBLE) FROM (VALUES ('x')) AS words(word)"))
    with pytest.raises(gw.DataError, match="no rows"):
        gw.fill(duckdb.sql("SELECT 1.5 AS level WHERE false"))


@pytest.mark.parametrize("database", ["duckdb", "sqlite"])
def test_the_nightly_job_writes_back_only_the_fills_and_their_flags(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readings = READINGS if database == "duckdb" else READINGS.assign(time=READINGS.time.astype(str))
    if database == "duckdb":
        with duckdb.connect("readings.duckdb") as connection:
            connection.from_df(readings).create("readings")
    else:
        with sqlite.connect("readings.sqlite", autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("readings", pa.Table.from_pandas(readings))
    gw.Imputer("linear", by="station").fit(readings[["time", "station", "level"]]).save("levels.gapweave")

    (recipe,) = (code for code in re.findall(r"```python\n(.*?)```", PAGE, re.S) if f"readings.{database}" in code)
    for _ in range(2):
        exec(recipe, {"gw": gw})

    connect = duckdb.connect if database == "duckdb" else sqlite.connect
    with connect(f"readings.{database}") as connection, connection.cursor() as cursor:
        cursor.execute("SELECT level, level_filled FROM readings ORDER BY station, time")
        assert cursor.fetchall() == list(zip(TRUTH.level, GAPS, strict=True))
