"""The transformer: scikit-learn's contract, and what carries over from the fit to other tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from sensors import sensors, stations
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import gapweave as gw
from gapweave.api import reconstruct_with

_ = np.nan
EXPECTED_FAILURES = {"check_fit1d": "A 1-D array is a series in time, which is the commonest input here."}


@pytest.mark.parametrize(
    "imputer", [gw.Imputer(), gw.Imputer("linear"), gw.Imputer("locf", causal=True, add_indicator=True)], ids=str
)
def test_scikit_learn_s_checks(imputer):
    outcomes = estimator_checks.check_estimator(imputer, expected_failed_checks=EXPECTED_FAILURES, on_skip=None)
    assert {each["check_name"] for each in outcomes if each["status"] == "xfail"} == set(EXPECTED_FAILURES)
    for check in ("get_feature_names_out", "get_feature_names_out_pandas"):
        getattr(estimator_checks, f"check_transformer_{check}")("Imputer", imputer)


@pytest.mark.parametrize(("library", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(library, frame):
    array = np.array([[1, 5], [_, 6], [3, 4]])
    imputer = gw.Imputer("locf", causal=True, add_indicator=True).set_output(transform=library)
    for filled in (imputer.fit_transform(array), imputer.update(array)):
        assert isinstance(filled, frame)
        assert list(filled.columns) == ["x0", "x1", "missingindicator_x0"]
        assert filled.to_numpy()[1].tolist() == [1, 6, 1]


@pytest.mark.parametrize("causal", [False, True])
def test_rows_without_times_find_their_place_in_the_season(causal):
    rng, step = np.random.default_rng(0), np.arange(700)
    truth = 5 * np.sin(2 * np.pi * step / 24) + rng.normal(0, 0.5, 700)
    hidden = step % 70 >= 58
    gappy = np.where(hidden, _, truth)
    imputer = gw.Imputer("gaussian", causal=causal).fit(gappy[:492])
    for start in (0, 492) if causal else (0, 492, 497):
        assert np.abs(imputer.transform(gappy[start:]) - truth[start:])[hidden[start:]].mean() < 0.6


def test_a_search_over_methods_in_a_pipeline():
    data, target = sensors(missing=0.3), sensors(missing=0)["a"]
    pipeline = make_pipeline(gw.Imputer(mask=data > 44), LinearRegression())
    search = GridSearchCV(pipeline, {"imputer__method": ["mean", "linear"]}, cv=TimeSeriesSplit(2), error_score="raise")
    assert search.fit(data, target).best_params_ == {"imputer__method": "linear"}


def test_clones_and_pickles():
    imputer = gw.Imputer("mean", max_gap=2).fit(sensors(30))
    assert_frame_equal(pickle.loads(pickle.dumps(imputer)).transform(sensors()), imputer.transform(sensors()))
    with pytest.raises(NotFittedError):
        clone(imputer).transform(sensors())


@pytest.mark.parametrize("groups", [None, "linked", "pooled", "separate"])
def test_fit_transform_is_fill(groups):
    data = stations("pq", 70).drop(index=[5, 6]).sample(frac=1, random_state=0)
    data.loc[data["id"] == "q", "c"] = _
    options = {"by": "id", "groups": groups, "max_gap": 80, "na": {"a": data["a"].max()}}
    expected = gw.fill(data, "gaussian", **options)
    assert_frame_equal(gw.Imputer("gaussian", **options).fit_transform(data), expected, check_exact=True)


def test_transform_learns_nothing():
    imputer = gw.Imputer("knn").fit(pd.DataFrame({"x": np.arange(99.0) % 50, "y": np.arange(99.0) % 50 * 2}))
    assert imputer.transform(pd.DataFrame({"x": [20.0] * 3, "y": [-9, -9, _]}))["y"][2] == pytest.approx(40, abs=2)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("change", [lambda use: use.cumsum(), lambda use: use + 50 * (np.arange(len(use)) > 1500)])
def test_readings_far_from_the_fitted_ones_are_still_filled_better_than_by_a_baseline(change, causal):
    truth = change(sensors(3000, missing=0)["b"])
    hidden = np.arange(3000) % 97 >= 88
    gappy, late = truth.mask(hidden), hidden & (np.arange(3000) > 2000)
    fills = (gw.Imputer(name, causal=causal).fit(gappy[:600]).transform(gappy) for name in ("gaussian", "locf"))
    error, of_locf = ((filled - truth)[late].abs().mean() for filled in fills)
    assert error < 0.5 * of_locf


def test_a_gap_longer_than_any_at_the_fit():
    truth = sensors(100, seed=3, missing=0, start="2024-09-01")
    data = truth.assign(b=truth["b"].where((np.arange(100) < 20) | (np.arange(100) >= 80)))
    filled = gw.Imputer().fit(sensors(400, missing=0)).transform(data)
    assert (filled - truth)["b"].iloc[20:80].abs().mean() < 0.5


@pytest.mark.parametrize("groups", ["linked", "separate"])
def test_groups_are_known_by_name_in_any_company(groups):
    fitted = stations("pq", 80).replace({"p": 7, "q": 8}).infer_objects()
    imputer = gw.Imputer("mean" if groups == "separate" else "knn", by="id", groups=groups).fit(fitted)
    new = stations("apq", 40, seed=1).replace({"a": "0", "p": "7", "q": "8"})
    new.loc[new["id"] == "8", "b"] = _
    filled = imputer.transform(new)
    assert filled.notna().all(axis=None)
    assert filled["b"][new["id"] == "8"].mean() == pytest.approx(fitted["b"][fitted["id"] == 8].mean(), abs=1)
    assert_frame_equal(imputer.transform(new[new["id"] != "0"]), filled[new["id"] != "0"])


@pytest.mark.parametrize("shape", [(60,), (60, 3), (4, 15, 3)])
def test_arrays_of_each_shape(shape):
    array = sensors(60).to_numpy()[:, 0 if len(shape) == 1 else slice(None)].reshape(shape)
    imputer = gw.Imputer("linear", add_indicator=True).fit(array)
    expected = np.concatenate(
        [np.atleast_2d(each.T).T for each in (gw.fill(array[:3], "linear"), np.isnan(array[:3]))], -1
    )
    np.testing.assert_array_equal(imputer.transform(array[:3]), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_indicators_are_those_of_the_fit_and_no_column_is_dropped(frame):
    imputer = gw.Imputer("linear", add_indicator=True)
    imputer.fit(frame({"x": [1.0, _, 3], "y": [4.0, 6, 5], "empty": [_] * 3, "text": list("abc")}))
    filled = imputer.transform(frame({"x": [-9999.0, 2], "y": [_, 1.0], "empty": [_] * 2, "text": ["d", None]}))
    added = ["missingindicator_x", "missingindicator_empty"]
    assert list(filled.columns) == list(imputer.get_feature_names_out()) == ["x", "y", "empty", "text", *added]
    assert [list(filled[name]) for name in ("x", "y", added[0])] == [[2, 2], [1, 1], [True, False]]


def test_columns_are_found_by_name():
    fitted = gw.Imputer("mean").fit(sensors())
    new = sensors(30, seed=1)
    other = new[["c", "a", "b"]].assign(extra=_).reset_index().astype({"time": str})
    filled = fitted.transform(other)
    np.testing.assert_array_equal(filled[["a", "b", "c"]], fitted.transform(new))
    assert filled["extra"].isna().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.drop(columns="b"), "lacks 'b'"),
        (lambda data: data[["b", "a", "c"]], "same order"),
        (lambda data: data.reset_index(drop=True), "fitted to data with dates"),
        (lambda data: data.assign(a=[f"word {at}x" for at in range(30)]), "'a' holds no numbers"),
        (lambda data: data.set_axis(pd.date_range("2025", periods=30, freq="10min", name="time")), "closer together"),
        (lambda data: data.assign(b=np.where(np.arange(30) % 3, data["b"], -200)), "holds -200"),
    ],
)
def test_a_table_of_another_kind_is_refused(change, message):
    with pytest.raises(gw.DataError, match=message):
        gw.Imputer("linear").fit(sensors()).transform(change(sensors(30)))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_order_of_day_and_month_is_that_of_the_fit(form):
    def table(days, values):
        return pd.DataFrame({"date": pd.DatetimeIndex(days).strftime(form), "v": values})

    imputer = gw.Imputer("linear").fit(table(pd.date_range("2024-01-01", periods=40), np.arange(40.0) % 7))
    new = table(["2024-03-01", "2024-03-02", "2024-04-01"], [0, _, 31])
    assert imputer.transform(new)["v"][1] == pytest.approx(1)


def test_the_step_is_that_of_the_fit():
    imputer = gw.Imputer("linear", max_gap=2).fit(sensors())
    new = sensors(9, missing=0).iloc[[0, 4, 8]].mask([[False] * 3, [True] * 3, [False] * 3])
    assert imputer.transform(new).iloc[1].isna().all()


def test_times_that_gain_a_zone_keep_their_time_of_day():
    truth = sensors(48, seed=2, missing=0, start="2024-07-01")
    imputer, new = gw.Imputer("gaussian").fit(sensors(400)), truth.where(truth.index.day.to_series(truth.index) == 1)
    zoned = imputer.transform(new.tz_localize("Australia/Sydney"))
    np.testing.assert_allclose(zoned, imputer.transform(new))


def test_guesses_hold_until_readings_refute_them():
    summer = pd.DataFrame({"t": [5, 9, 4, 7] * 5, "rain": 0.0, "trend": np.arange(20.0) ** 1.5})
    imputer = gw.Imputer("linear").fit(summer)
    winter = pd.DataFrame({"t": [-1.5, _, -3.5], "rain": [2, _, 4], "trend": [90, _, 80]})
    result = imputer.reconstruct(winter)
    assert result.data.iloc[1].tolist() == [-2.5, 3, 85]
    assert any("linear interpolation: 'rain'" in note for note in result.notes)
    assert any("linear interpolation: 'rain'" in note for note in imputer.notes_)
    assert imputer.transform(pd.DataFrame({"t": [1, _, 2], "rain": _, "trend": 1})).iloc[1].tolist() == [2, 0, 1]
    assert gw.Imputer("linear", bounds={"t": (0, 9)}).fit(summer).transform(winter)["t"][1] == 0


@pytest.mark.parametrize("causal", [False, True])
def test_one_row_is_read_as_the_fit_was(causal):
    past = pd.DataFrame({"p": [990, 999, 1030, 1001.0], "t": [3, -999, 5, 4.0], "text": ["1,250", "ERR", "2,5", "1,0"]})
    imputer = gw.Imputer("locf", causal=causal).fit(past)
    filled = imputer.transform(pd.DataFrame({"p": [999.0], "t": [9999.0], "text": ["ERR"]}))
    assert filled.iloc[0].tolist() == [999, 4, "1,583"]


def test_times_and_a_mask_may_come_beside_each_table():
    imputer = gw.Imputer("linear").fit(np.array([1, 3, 2.0]), time=np.arange(3))
    filled = imputer.transform(np.array([0, 7, 10.0]), time=np.array([0, 1, 10]), mask=[False, True, False])
    assert filled.tolist() == [0, 1, 10]


def test_what_the_fit_settled_cannot_be_changed():
    fitted = gw.Imputer("linear", by="id").fit(stations("pq", 20)).fitted_
    changed = fitted.changed(by=["id"], groups=fitted.grouping, max_gap=0)
    assert reconstruct_with(changed, stations("p", 20)).data.isna().any(axis=None)
    with pytest.raises(gw.OptionError, match="circular"):
        fitted.changed(circular="a")


def test_a_time_that_was_an_unnamed_index_is_found_in_a_column():
    imputer = gw.Imputer("linear").fit(sensors().rename_axis(None))
    np.testing.assert_array_equal(imputer.transform(sensors().reset_index())[[*"abc"]], imputer.transform(sensors()))


def test_a_repeated_hour_in_later_data_is_a_change_of_the_clocks():
    local = pd.date_range("2024-10-26", periods=48, freq="h", tz="Europe/Berlin").tz_localize(None)
    ramp = pd.Series(np.arange(48.0), local.rename("time"), name="a")
    filled = gw.Imputer("linear").fit(sensors()["a"]).transform(ramp.mask(ramp.between(24, 26)))
    np.testing.assert_allclose(filled, ramp)


def test_the_indicators_of_numbered_columns_are_named_alike():
    filled = gw.Imputer("linear", add_indicator=True).fit_transform(pd.DataFrame([[1, 5], [_, _], [3, 2]]))
    assert list(filled.columns) == [0, 1, "missingindicator_0", "missingindicator_1"]


def test_a_stream_of_arrow_tables_with_times():
    table = pl.DataFrame({"time": pd.date_range("2024-01-01", periods=4, freq="h"), "a": [1, 3, _, 2]}, strict=False)
    imputer = gw.Imputer("locf", causal=True).fit(table.to_arrow())
    imputer.update(table[:2].to_arrow())
    assert imputer.update(table[2:].to_arrow())["a"].to_pylist() == [3, 2]


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_reusing_the_input_changes_no_later_interval(container):
    values = np.random.default_rng(0).normal(size=(60, 2))
    values[::7, 0] = _
    data = container(values.copy())
    imputer = gw.Imputer("linear").fit(data)
    expected, result = imputer.reconstruct(data).interval(0.9), imputer.reconstruct(data)
    data[:] = 0
    np.testing.assert_array_equal(result.interval(0.9), expected)


def test_draws_for_a_sensor_that_is_dead_in_the_new_table():
    values = np.random.default_rng(0).normal(size=(60, 2))
    first, second = gw.Imputer("linear").fit(values).reconstruct(values * [_, 1]).draws(2)
    assert np.isfinite(first).all()
    assert (first[:, 0] != second[:, 0]).all()


@pytest.mark.parametrize(("parent", "causal"), [("Gaussian", False), ("Gaussian", True), ("Locf", True)])
def test_a_subclass_has_the_abilities_of_its_parent(parent, causal):
    parent = getattr(gw.methods, parent)
    past = sensors(120).assign(meter=np.arange(120.0) ** 1.5)
    later = (sensors(60, seed=1, start="2024-07-01") + 500).assign(meter=np.arange(120.0, 180) ** 1.5)
    later.iloc[20:23] = _
    fills = [
        gw.Imputer(each(), causal=causal).fit(past).transform(later) for each in (type("Mine", (parent,), {}), parent)
    ]
    assert_frame_equal(*fills, check_exact=True)


def test_fit_transform_and_a_pipeline_pass_on_the_mask_and_the_times():
    values, beside = np.array([[0.5], [77], [10.5]]), {"time": np.array([0, 1, 10]), "mask": [False, True, False]}
    assert gw.Imputer("linear").fit_transform(values, **beside)[1] == pytest.approx(1.5)
    pipeline = make_pipeline(gw.Imputer("linear"), LinearRegression())
    pipeline.fit(values, [1, 3, 21], **{f"imputer__{name}": each for name, each in beside.items()})
    assert pipeline[-1].coef_ == pytest.approx(2)
