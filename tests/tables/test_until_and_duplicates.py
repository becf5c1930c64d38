"""Series that stop early, and rows that disagree."""

import numpy as np
import pandas as pd
import pytest
from command_line import filled

import gapweave as gw

HOURS = pd.date_range("2024-03-29", periods=96, freq="h")


def sites(times=HOURS, **rows):
    tables = (pd.DataFrame({"time": times[:n], "site": site, "level": np.arange(n) + 0.5}) for site, n in rows.items())
    return pd.concat(tables, ignore_index=True)


def test_a_series_that_stopped_is_named_until_it_is_carried_on():
    table = sites(a=96, b=90)
    assert "'b' at 2024-04-01 17:00:00" in " ".join(gw.reconstruct(table, "locf", by="site").notes)
    assert "Stopped" not in " ".join(gw.reconstruct(sites(a=96, b=96), "locf", by="site").notes)
    result = gw.reconstruct(table, "locf", by="site", until="end")
    assert result.data.time.tolist() == [*HOURS, *HOURS]
    assert result.data.level.tolist()[-7:] == [89.5] * 7
    assert (result.by_column.filled["level"], result.is_future.sum()) == (6, 0)
    assert gw.gaps(table, by="site", until="end")[["site", "length"]].to_numpy().tolist() == [["b", 6]]


@pytest.mark.parametrize(
    ("times", "until"),
    [
        (HOURS.tz_localize("UTC").tz_convert("Europe/Berlin"), "2024-04-02 01:00"),
        (pd.date_range("2024-01-01", periods=96, tz="Europe/Berlin"), "2024-04-05 13:00"),
        (pd.bdate_range("2024-01-01", periods=96), pd.Timestamp("2024-05-13")),
        (pd.date_range("2016-01-01", periods=96, freq="ME"), "2024-01-15"),
        (pd.to_timedelta(np.arange(96), "min"), "95min"),
        (pd.Index(np.arange(96) / 2), 47.5),
    ],
)
def test_until_keeps_the_table_s_own_grid(times, until):
    assert gw.fill(sites(times, a=40), "linear", time="time", until=until).time.tolist() == times.tolist()


def test_until_now_and_until_an_earlier_time():
    recent = pd.date_range(end=pd.Timestamp.now("UTC") - pd.Timedelta("150min"), periods=20, freq="h")
    assert len(gw.fill(sites(recent, a=20), "locf", until="now")) == 22
    assert len(gw.fill(sites(a=20), "locf", until=HOURS[5])) == 20


def test_forecasts_begin_after_until():
    future = gw.forecast(sites(a=90, b=80), 2, "seasonal-naive", by="site", until=HOURS[93])
    assert future.time.tolist() == [*HOURS[94:], *HOURS[94:]]
    result = gw.reconstruct(sites(a=90), "seasonal-naive", horizon=2, until=HOURS[93])
    assert result.is_future.tolist() == [False] * 94 + [True] * 2


@pytest.mark.parametrize("groups", ["linked", "pooled", "separate"])
def test_a_model_misses_no_group_of_a_table_that_has_them_all(groups):
    imputer = gw.Imputer("locf", by="site", groups=groups).fit(sites(a=96, b=96))
    assert "Known to the model" not in " ".join(imputer.reconstruct(sites(a=9, b=9)).notes)


def test_a_saved_model_names_what_a_batch_lacks_and_keeps_no_end(tmp_path):
    gw.Imputer("locf", by="site", groups="separate", until="end").fit(sites(a=96, b=90)).save(tmp_path / "model")
    imputer = gw.Imputer.load(tmp_path / "model")
    assert "no row in this data, and so not filled: 'b'" in " ".join(imputer.reconstruct(sites(a=9)).notes)
    assert len(imputer.transform(sites(a=9, b=5))) == 14
    assert len(imputer.set_params(until="end").transform(sites(a=9, b=5))) == 18


@pytest.mark.parametrize(
    ("until", "message"), [("01/02/2025", "takes a date"), (5, "takes a date"), ("2124-01-01", "too far")]
)
def test_a_bad_until_is_refused(until, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.fill(sites(a=20), "locf", until=until)


CORRECTED = pd.DataFrame({"time": HOURS[[0, 1, 2, 3, 1, 3]], "kwh": [1.5, 90.5, np.nan, 3.5, 2.5, np.nan]})


@pytest.mark.parametrize(("rule", "reading"), [("first", 90.5), ("last", 2.5), ("mean", 46.5)])
def test_duplicates_are_settled(rule, reading):
    result = gw.reconstruct(CORRECTED, "linear", duplicates=rule)
    assert result.data.kwh.tolist() == [1.5, reading, (reading + 3.5) / 2, 3.5, reading, 3.5]
    assert result.was_filled.kwh.tolist() == (result.data.kwh != CORRECTED.kwh).tolist()


def test_the_stop_suggests_duplicates_unless_the_rows_are_other_series():
    with pytest.raises(gw.DataError, match="--duplicates last"):
        gw.fill(CORRECTED, "linear")
    with pytest.raises(gw.DataError, match=r"\(--by site\)\.$"):
        gw.fill(sites(a=20, b=20).assign(level=np.arange(40) / 7), "linear")


def test_the_mean_of_directions_goes_the_short_way():
    table = pd.DataFrame({"time": HOURS[[0, 1, 1, 2]], "wind_dir": [340.0, 350, 20, 10]})
    assert gw.fill(table, "linear", duplicates="mean").wind_dir.tolist() == [340, 5, 5, 10]


def test_both_on_the_command_line():
    text = b"day,kwh\n2024-01-01,1.0\n2024-01-02,9.0\n2024-01-02,2.0\n2024-01-03,3.0\n"
    output = filled(text, "--duplicates", "last", "--until", "2024-01-04")
    assert output == text.replace(b"9.0", b"2.0") + b"2024-01-04,3.0\n"
