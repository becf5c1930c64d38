"""What ``screen=``, ``valid=`` and conditions in ``mask=`` do to fills, forecasts, saved models and streams."""

import io

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run
from sensors import reloaded, sensors, stations

import gapweave as gw


@pytest.fixture
def blank():
    """A table with a gap just after row 100, which is empty too."""
    table = sensors(missing=0)
    table.iloc[100:105, 0] = np.nan
    return table


@pytest.fixture
def spiked(blank):
    return blank.mask((np.arange(240) == 100)[:, None] & (blank.columns == "a"), 735.5)


def test_a_suspect_reading_stays_and_informs_no_fill(spiked, blank):
    result = gw.reconstruct(spiked, "gaussian")
    assert result.suspect.equals(spiked > 700)
    assert result.was_filled.equals(spiked.isna())
    assert not result.left
    for table in result.data, *result.interval(), *result.draws(1):
        assert table.a.iloc[100] == 735.5
    np.testing.assert_allclose(result.data.a[101:105], gw.fill(blank, "gaussian").a[101:105])
    assert "1 suspect reading, kept in the output but not used for any fill: 'a' (spike: 1)" in result.notes[0]


def test_baselines_screen_only_on_request(spiked, blank):
    assert gw.fill(spiked, "locf").a.iloc[101] == 735.5
    assert gw.fill(spiked, "locf", screen="keep").a.iloc[100:102].tolist() == [735.5, blank.a.iloc[99]]
    replaced = gw.reconstruct(spiked, "linear", screen="replace")
    pd.testing.assert_frame_equal(replaced.data, blank.interpolate())
    assert replaced.was_filled.equals(blank.isna())
    assert not gw.reconstruct(spiked, "gaussian", screen="off").suspect.any(axis=None)


def test_a_forecast_does_not_start_from_a_spike():
    table = sensors(missing=0)
    spoiled, blank = (table.assign(a=np.append(table.a[:-1], last)) for last in (735.5, np.nan))
    pd.testing.assert_frame_equal(*(gw.forecast(each, 3, "seasonal-naive", screen="keep") for each in (spoiled, blank)))


def test_a_saved_model_screens_a_few_rows_by_the_fitted_range(tmp_path, spiked):
    imputer = reloaded(gw.Imputer("linear", screen="replace").fit(sensors()), tmp_path)
    assert imputer.transform(spiked[98:102]).a.max() < 10


def test_a_kept_reading_gets_no_missing_indicator(spiked):
    marks = gw.Imputer("linear", screen="keep", add_indicator=True).fit_transform(spiked)
    assert marks["missingindicator_a"].equals(spiked.a.isna())


def test_methods_are_not_scored_against_suspect_readings(spiked):
    scores = gw.compare(spiked, "linear", pattern="points", share=0.5, rounds=6, screen="keep")
    assert scores["rmse"].item() < 2


def stream_imputer():
    return gw.Imputer("locf", causal=True, screen="replace").fit(sensors(600, missing=0))


@pytest.mark.parametrize(
    ("rows", "value", "flagged"), [(1, 735.5, 1), (40, 735.5, 3), (40, 0, 40), (40, 40.1, 34)], ids=str
)
def test_a_stream_flags_a_leap_until_it_lasts_and_a_zero_or_stuck_value_throughout(rows, value, flagged):
    table = sensors(100, 1, missing=0, start="2024-07-01")
    table.iloc[50 : 50 + rows, 1] = value
    suspect = stream_imputer().reconstruct(table).suspect
    assert suspect.sum().sum() == suspect.b[50 : 50 + rows].sum() == pytest.approx(flagged, rel=0.05)


def test_a_stream_believes_a_leap_that_other_columns_share():
    table = sensors(100, 1, missing=0, start="2024-07-01")
    table.iloc[50] += 100
    assert not stream_imputer().reconstruct(table).suspect.any(axis=None)


def test_batches_are_screened_as_the_whole_stream_is(tmp_path):
    imputer = gw.Imputer("locf", causal=True, screen="replace", by="id").fit(stations("pq", 200))
    rows = stations("pqr", 40, 1, start="2024-07-01").sort_values("time", ignore_index=True)
    rows.loc[[20, 23, 61], "a"], rows.loc[70:110, "b"] = 735.5, 0
    whole, batches = imputer.transform(rows), []
    for start in range(0, 120, 11):
        batches.append(imputer.update(rows[start : start + 11]))
        imputer = reloaded(imputer, tmp_path)
    pd.testing.assert_frame_equal(pd.concat(batches), whole)
    assert whole.a.max() < 30 < whole.b.min()


@pytest.mark.parametrize("dtype", ["float32", "float64", "Float64"])
def test_invalid_readings_are_gaps_even_without_screening(dtype):
    table = pd.DataFrame({"ph": [7.0, 15.5, 7.2, 7.3, np.inf, 7.1], "x": 20.0}, dtype=dtype)
    result = gw.reconstruct(table, "linear", valid={"ph": (0, 7.3)}, screen="off")
    np.testing.assert_allclose(result.data.ph.astype(float), [7, 7.1, 7.2, 7.3, 7.2, 7.1], rtol=1e-6)
    assert result.suspect.ph.tolist() == [False, True, False, False, True, False]
    assert result.suspect_runs.reason.tolist() == ["invalid"] * 2


def test_fills_keep_to_valid_limits():
    peak = 10 - np.abs(np.arange(-4.0, 5)) ** 2 / 4
    assert gw.fill(peak, "spline", valid=(None, 9.5)).max() == 9.5


def test_the_column_that_makes_a_mask_informs_no_fill():
    table = sensors(100, missing=0)
    result = gw.reconstruct(table, "mice", mask={"a": "c<9"})
    assert result.was_filled.a.equals(table.c < 9)
    pd.testing.assert_frame_equal(result.data, gw.fill(table, "mice", mask={"a": table.c < 9}, ignore="c"))
    asked = gw.fill(table, "mice", mask={"a": "c<9"}, columns=["a", "c"])
    other = gw.fill(table.assign(c=table.c.mask(table.c < 9, 3)), "mice", mask={"a": "c<9"}, columns=["a", "c"])
    assert asked.c.equals(table.c)
    assert asked.a.equals(other.a)


@pytest.mark.parametrize(
    ("mask", "expected"),
    [("a=u<0.3", [1, 2, 3, 4]), ("a=u >= .5", [9, 9, 3, 3]), ("a=u!=0.1", [9, 9, 3, 3]), ("a=a>5", [1, 2, 3, 4])],
)
def test_comparisons_on_the_command_line(mask, expected):
    done = run("fill", "-", "--method", "linear", "--mask", mask, stdin="a,u\n1,.5\n9,.1\n3,\n4,.6\n")
    assert pd.read_csv(io.StringIO(done.stdout)).a.tolist() == expected


def test_the_screen_command(spiked):
    done = run("screen", "-", "--valid", "b=0:", stdin=spiked.to_csv())
    runs = pd.read_csv(io.StringIO(done.stdout))
    assert runs.iloc[0, :6].tolist() == ["a", *["2024-05-05 04:00:00"] * 2, 1, "spike", 735.5]
    assert "1 suspect reading in 1 run" in done.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--screen=drop", "keep, replace, off"),
        ("--valid=a=5:1", "lower and an upper"),
        ("--mask=a<3", "is not like"),
        ("--mask=a=u", "takes a condition"),
        ("--mask=a=u<3", "but it has none"),
    ],
)
def test_bad_options_are_refused(option, message):
    assert message in refusal("fill", "-", option, stdin="a,u\n1,x\n,y\n3,z\n")


def test_the_plot_marks_suspects_without_flattening_the_series(spiked):
    (panel,) = gw.reconstruct(spiked, "linear", screen="keep").plot("a", level=None).axes
    assert [len(line.get_xdata()) for line in panel.lines if line.get_marker() == "^"] == [1]
    assert panel.get_ylim()[1] < 30


def test_dask_screens_and_masks_as_pandas_does(spiked):
    frame = pytest.importorskip("dask.dataframe").from_pandas(spiked, npartitions=3)
    keywords = {"screen": "replace", "valid": {"b": (35, None)}, "mask": {"a": "c<8"}}
    filled = gw.fill(frame, "linear", **keywords).compute(scheduler="sync")
    pd.testing.assert_frame_equal(filled, gw.fill(spiked, "linear", **keywords), check_freq=False)
    assert filled.a.max() < 10
