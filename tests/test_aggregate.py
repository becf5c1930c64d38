"""Sums and means by period, and the grades of fills."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from command_line import fill, refusal
from scipy.signal import lfilter

import gapweave as gw
from gapweave.pipeline.copula import recombined

_ = np.nan


def wandering(rows, seed=0, **keywords):
    values = 20 + lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=rows))
    return pd.Series(values, pd.date_range("2024-03-01", periods=rows, freq="h", **keywords), name="x")


@pytest.mark.parametrize(("period", "frequency"), [("day", "D"), ("month", "MS"), ("6h", "6h"), ("W", "W")])
@pytest.mark.parametrize("how", ["sum", "mean"])
def test_complete_periods_are_those_of_pandas_on_the_local_clock(period, frequency, how):
    series = wandering(1000, tz="Europe/Berlin")
    found, expected = gw.reconstruct(series).aggregate(period, how), series.resample(frequency).agg(how)
    assert list(found) == ["period", "column", "value", "lower", "upper", "filled_share"]
    assert found["period"].tolist() == expected.index.tolist()
    for name in "value", "lower", "upper":
        assert found[name].to_numpy() == pytest.approx(expected.to_numpy())


def test_intervals_of_daily_totals_hold_the_truth_as_often_as_stated():
    truth = wandering(6000)
    found = gw.reconstruct(truth.mask(np.arange(6000) % 73 > 55), "gaussian").aggregate("day", level=0.8)
    held = truth.resample("D").sum().reset_index(drop=True).between(found["lower"], found["upper"])
    assert 0.7 < held[found["filled_share"] > 0].mean() < 0.9


def test_totals_of_rain_are_unbiased_though_the_fills_are_not_and_dry_days_may_be_dry():
    rain = (wandering(6000) - 23).clip(lower=0).round(1)
    hidden = np.arange(6000) % 37 > 30
    result = gw.reconstruct(rain.mask(hidden), "locf")
    (total,) = result.aggregate().itertuples()
    assert total.lower < rain.sum() < total.upper
    assert total.value == pytest.approx(gw.fill(rain.mask(hidden), "locf", estimate="mean").sum(), rel=0.01)
    dry = rain.resample("D").sum().to_numpy() == 0
    assert (result.aggregate("day")["lower"][dry] == 0).mean() > 0.9


def test_absent_rows_count_and_a_gap_that_was_left_gives_no_total():
    times = pd.date_range("2024-01-01", periods=72, freq="h")
    table = pd.concat(pd.DataFrame({"site": site, "time": times, "x": size}) for site, size in (("p", 1.0), ("q", 2.0)))
    table = table.reset_index(drop=True).drop(index=[5, 6])
    table.loc[100:110, "x"] = _
    found = gw.reconstruct(table, "linear", by="site", max_gap=3).aggregate("day")
    assert found["site"].tolist() == [*"pppqqq"]
    assert found["value"].tolist() == pytest.approx([24, 24, 24, 48, _, 48], nan_ok=True)
    assert found["filled_share"].tolist() == pytest.approx([2 / 24, 0, 0, 0, 0, 0])


def test_a_direction_has_a_mean_and_no_sum():
    result = gw.reconstruct(np.array([350, 352, _, 356, 6, 12.0]), "linear", circular=0)
    assert result.aggregate(how="mean")["value"][0] == pytest.approx(358.3, abs=0.2)
    assert np.isnan(result.aggregate()["value"][0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["fortnight"], "must be hour, day"), (["D", "max"], "sum or"), (["D", "sum", 90], "0 and 1")],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.reconstruct(wandering(50)).aggregate(*arguments)
    with pytest.raises(gw.OptionError, match="no dates"):
        gw.reconstruct(np.arange(9.0)).aggregate("day")


def test_grades_follow_the_real_error_in_any_unit():
    truth = wandering(3000).rolling(8, min_periods=1).mean()
    hidden = (np.arange(3000) % 20 == 5) | (np.arange(3000) % 300 > 240)
    result = gw.reconstruct(pd.DataFrame({"x": truth.mask(hidden), "note": "a"}), "linear")
    grade = result.quality["x"]
    pd.testing.assert_frame_equal(result.quality > 0, result.was_filled)
    errors = (result.data["x"] - truth).abs().groupby(grade).mean() / (truth - truth.mean()).abs().mean()
    assert errors[0] == 0 < errors[1] < 0.2 < errors[2] < errors[3]
    assert (gw.reconstruct(1e6 * truth.mask(hidden), "linear").quality == grade).mean() > 0.999


def test_the_command_line_meets_bills_and_writes_totals_and_grades(tmp_path):
    source, output, bills, totals = (tmp_path / f"{name}.csv" for name in ("in", "out", "bills", "totals"))
    truth = wandering(240).round(1).rename_axis("time")
    truth.mask(np.arange(240) % 50 > 40).to_csv(source, date_format="%d.%m.%Y %H:%M")
    days = truth.resample("D").sum().round(1)
    written = {"start": days.index.strftime("%d.%m.%Y"), "end": days.index.shift().strftime("%d.%m.%Y"), "x": days}
    pd.DataFrame(written).to_csv(bills, sep=";", decimal=",", index=False)
    fill(
        source,
        output,
        "--time-format",
        "%d.%m.%Y %H:%M",
        "--totals",
        bills,
        "--quality",
        "--draws",
        1,
        "--aggregate",
        "day",
        totals,
    )
    found = pd.read_csv(output).set_index(truth.index)
    for name in "x", "x_draw_1":
        assert found[name].resample("D").sum().to_numpy() == pytest.approx(days.to_numpy())
    assert ((found["x_quality"] > 0) == (np.arange(240) % 50 > 40)).all()
    assert found["x_quality"].max() in (2, 3)
    assert pd.read_csv(totals, dtype=str)["lower"].tolist() == list(map(str, days))
    assert "never overwritten" in refusal("fill", source, "--totals", bills, "--aggregate", "day", bills)
    assert "no such column" in refusal("fill", source, "--time", "none", "--totals", "x=register")


def test_the_sum_of_a_register_is_its_rise_also_where_a_stream_repeats_its_last_reading():
    register = wandering(240).cumsum().round(1)
    imputer = gw.Imputer("locf", causal=True).fit(register)
    result = imputer.reconstruct(register.mask(np.arange(240) % 24 == 7))
    assert result.data.iloc[7] == register.iloc[6]
    assert result.aggregate(None)["value"][0] == pytest.approx(register.iloc[-1] - register.iloc[0], rel=0.01)


def test_recombined_scores_are_normal_and_vary_in_sums_as_independent_draws_do():
    rng = np.random.default_rng(0)
    drawn = np.array(list(islice(recombined(rng.standard_normal((48, 2000), dtype=np.float32), rng), 400)))
    assert np.quantile(drawn, [0.005, 0.05, 0.75]) == pytest.approx([-2.576, -1.645, 0.674], abs=0.02)
    assert drawn.sum(axis=1).std() == pytest.approx(2000**0.5, rel=0.3)
    assert (drawn**2).sum(axis=1).std() == pytest.approx(4000**0.5, rel=0.3)
