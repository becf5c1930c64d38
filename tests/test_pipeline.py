"""The route that all tasks share: a fit, then predictions that are plain data and fit nothing."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run
from pandas.testing import assert_frame_equal
from sensors import reloaded, sensors, stations

import gapweave as gw
from gapweave.api import reconstruct_with
from gapweave.pipeline.filling import Fill
from gapweave.pipeline.fitting import fit
from gapweave.tables.options import Options
from gapweave.tables.parsing import read

GROUPINGS = ["linked", "pooled", "separate"]


@pytest.mark.parametrize("groups", GROUPINGS)
def test_the_index_map_leads_from_each_model_s_cells_to_the_table_s(groups):
    data = stations("pq", 40).drop(index=[0, 1, 47]).assign(k=1.0)
    options = Options(by="id", groups=groups, insert_rows=True)
    parsed = read(data, options)
    prediction = fit(parsed, options, "linear").predict(parsed, Fill())
    reached = np.zeros_like(prediction.filled)
    for part in prediction.parts:
        seen = part.panel.observed
        np.testing.assert_array_equal(parsed.panel.values[part.locate(seen)], part.panel.values[seen])
        reached[part.locate(part.wanted)] = True
    np.testing.assert_array_equal(reached[:, :3], ~parsed.panel.observed[:, :3])


def test_a_single_fill_fits_only_the_groups_with_gaps():
    fitted_rows = []

    @dataclass(frozen=True, kw_only=True)
    class Counting(gw.methods.Linear):
        def fit(self, panel, rng):
            fitted_rows.append(panel.rows)
            return super().fit(panel, rng)

    data = pd.concat([stations("p", 30, missing=0), stations("q", 40)])
    result = gw.reconstruct(data, Counting(), by="id", groups="separate")
    assert fitted_rows == [40]
    assert result.fitted.complete
    assert fitted_rows == [40, 30, 70]


@pytest.mark.parametrize("estimate", ["median", "mean"])
def test_a_prediction_fits_nothing(estimate, monkeypatch):
    imputer = gw.Imputer("seasonal-naive", horizon=3, by="id", estimate=estimate).fit(stations("pq", 30))
    for method in (gw.methods.Weave, gw.methods.SeasonalNaive):
        monkeypatch.setattr(method, "fit", None)
    result = reconstruct_with(imputer.fitted_, stations("qr", 30, seed=1), 3)
    assert result.data.shape == (66, 5)
    assert result.data.notna().all(axis=None)


@pytest.mark.parametrize("causal", [False, True])
def test_a_result_pickles_and_then_measures_the_same(causal):
    data = sensors(60).assign(wind_dir=lambda table: (350 + 9 * table["a"]) % 360)
    result = gw.Imputer("locf", causal=causal).fit(data).reconstruct(data)
    copy = pickle.loads(pickle.dumps(result))
    assert_frame_equal(copy.interval()[0], result.interval()[0])
    assert_frame_equal(copy.draws(1)[0], result.draws(1)[0])


TIME_COLUMNS = {
    "timestamps": lambda times: {"time": times},
    "zoned": lambda times: {"time": times.tz_localize("Europe/Berlin")},
    "periods": lambda times: {"time": times.to_period("h")},
    "durations": lambda times: {"time": times - times[0]},
    "numbers": lambda times: {"time": times.hour / 4},
    "unix": lambda times: {"time": (times - pd.Timestamp("1970")) // pd.Timedelta("1s")},
    "digits": lambda times: {"time": times.strftime("%Y%m%d%H").astype(int)},
    "text": lambda times: {"time": times.strftime("%d/%m/%Y %H:%M")},
    "offsets": lambda times: {"time": times.strftime("%Y-%m-%dT%H:%M+01:00")},
    "abbreviations": lambda times: {"time": times.strftime("%Y-%m-%d %H:%M CST")},
    "ranges": lambda times: {"time": times.strftime("%Y-%m-%d %H:00 - %Y-%m-%d %H:59")},
    "elapsed": lambda times: {"time": [f"{20 + hour}:00:00" for hour in times.hour]},
    "weeks": lambda times: {"time": [f"2024-W{10 + hour}" for hour in times.hour]},
    "two columns": lambda times: {"date": times.date, "time": times.time},
    "restated": lambda times: {"time": times, "utc": times - pd.Timedelta("1h")},
}


@pytest.mark.parametrize("form", TIME_COLUMNS)
def test_a_pickled_result_keeps_the_times_of_its_new_rows(form):
    times = TIME_COLUMNS[form](pd.date_range("2024-01-15", periods=10, freq="h"))
    data = pd.DataFrame(times | {"x": np.arange(10.0) ** 2}).drop(index=4)
    result = gw.reconstruct(data, "linear", horizon=2, insert_rows=True)
    lower = pickle.loads(pickle.dumps(result)).interval()[0]
    assert lower["time"].nunique() == 12
    assert lower["time"].equals(result.data["time"])


def test_gaps_too_long_to_check_are_a_caution():
    values = sensors(90, missing=0)["a"].to_numpy(copy=True)
    values[20:70] = np.nan
    assert "50 filled cells is unchecked" in gw.reconstruct(values, "linear").cautions[0]


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(gw.fill, ()), (gw.reconstruct, ()), (gw.forecast, (3,)), (gw.compare, ()), (gw.gaps, ()), (gw.continuous, ())],
)
def test_a_mistyped_keyword_is_named_with_the_right_one(function, arguments):
    with pytest.raises(gw.OptionError, match=f"^{function.__name__} has no keyword time_zone=. Did you mean timezone="):
        function(sensors(20), *arguments, time_zone="UTC")


@pytest.mark.parametrize("method", ["fit", "fit_transform", "transform", "update", "forecast", "reconstruct"])
def test_an_imputer_s_methods_name_a_mistyped_keyword_too(method):
    with pytest.raises(gw.OptionError, match=f"^Imputer.{method} has no keyword masks=. Did you mean mask="):
        getattr(gw.Imputer("linear"), method)(sensors(20), masks=None)


def test_a_mistyped_keyword_is_still_a_type_error():
    with pytest.raises(TypeError, match=r"Imputer has no keyword maxgap=\. Did you mean max_gap="):
        gw.Imputer(maxgap=2)


QUICK_FORECASTERS = {
    "weave": "weave",
    "naive": "seasonal-naive",
    "mlp": gw.methods.Mlp(iterations=5),
    "fi-gem": gw.methods.FiGem(iterations=5, members=("linear", gw.methods.Mean())),
}


@pytest.mark.parametrize("method", QUICK_FORECASTERS.values(), ids=QUICK_FORECASTERS)
def test_a_saved_model_forecasts_its_own_table_as_forecast_does(method, tmp_path):
    data = sensors(120)[["a"]]
    loaded = reloaded(gw.Imputer(method, horizon=6).fit(data), tmp_path)
    assert (loaded.method, loaded.horizon) == (method, 6)
    assert_frame_equal(loaded.forecast(data), gw.forecast(data, 6, method), check_exact=True)
    assert_frame_equal(loaded.forecast(data, 2), loaded.forecast(data)[:2], atol=1e-4)


@pytest.mark.parametrize("change", ["later", "no times", "far higher"])
def test_a_fitted_model_forecasts_other_rows(change):
    step = np.arange(700)
    truth = 5 * np.sin(2 * np.pi * step / 24) + np.random.default_rng(0).normal(0, 0.5, 700)
    series = pd.Series(truth + 200 * (change == "far higher") * (step >= 400))
    series = series if change == "no times" else series.set_axis(pd.date_range("2024", periods=700, freq="h"))
    future = gw.Imputer("linear", horizon=12).fit(series[:400]).forecast(series[497:688])
    assert np.abs(future.to_numpy() - series[688:].to_numpy()).mean() < 0.7


def test_a_pooled_model_forecasts_one_group_in_that_group_s_units():
    data = stations("pqr", 100, missing=0)[["id", "time", "b"]]
    data["b"] *= data["id"].map({"p": 1, "q": 1e3, "r": 1e6})
    imputer = gw.Imputer("linear", horizon=4, by="id", groups="pooled").fit(data)
    alone, together = imputer.forecast(data[data["id"] == "p"]), imputer.forecast(data)
    np.testing.assert_allclose(alone["b"], together["b"][:4], rtol=1e-4)


def test_a_model_forecasts_no_further_than_it_was_fitted_to():
    with pytest.raises(gw.OptionError, match="fitted without a horizon"):
        gw.Imputer("linear").fit(sensors(20)).forecast(sensors(20), 3)
    with pytest.raises(gw.OptionError, match="fitted to forecast 2 rows"):
        gw.Imputer("linear", horizon=2).fit(sensors(10)).forecast(sensors(20), 3)


def test_the_command_line_saves_a_forecast_model_and_uses_it(tmp_path):
    stations("pq", 30)[["id", "time", "a"]].round({"a": 2}).to_csv(table := tmp_path / "in.csv", index=False)
    model, options = tmp_path / "m", ["--interval", "0.8"]
    first = run(
        "forecast", table, "--horizon", 3, "--by", "id", "--method", "seasonal-naive", "--save-model", model, *options
    )
    again = run("forecast", table, "--model", model, *options)
    assert again.stdout == first.stdout != ""
    assert "3 steps with seasonal-naive" in again.stderr
    assert len(run("forecast", table, "--model", model, "--horizon", 1, "--with-past").stdout.splitlines()) == 63
    assert "--horizon" in refusal("forecast", table)
    assert "own method" in refusal("forecast", table, "--model", model, "--method", "mlp")


@pytest.mark.parametrize("causal", [False, True])
def test_a_guessed_bound_that_changes_a_fill_is_noted(causal):
    series = pd.Series(np.maximum(5 * np.sin(np.arange(300) * np.pi / 12 + 0.1), 0)).mask(np.arange(300) % 7 == 3)
    result = gw.Imputer("gaussian", causal=causal).fit(series).reconstruct(series)
    assert result.data.min() == 0
    assert any("at least 0" in note for note in result.notes)
