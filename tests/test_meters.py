"""Registers, and fills that add up to a register or to bills."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw
from gapweave.core.reconciliation import covariances_with_total, reconciled

_ = np.nan


def load(rows=480, seed=0, tz=None, start="2024-01-01"):
    """An hourly load with a daily cycle, in hundredths."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, periods=rows, freq="h", tz=tz)
    cycle = 3 + 2 * np.sin(2 * np.pi * times.hour.to_numpy() / 24)
    return pd.Series(cycle * rng.gamma(50, 0.02, rows), times, name="kwh").round(2)


def meter(rows=480, seed=0):
    kwh = load(rows, seed)
    return pd.DataFrame({"kwh": kwh, "register": (5000 + kwh.cumsum()).round(2)})


def outages(rows=480, length=14, every=61):
    return (np.arange(rows) % every >= every - length) & (np.arange(rows) < rows // every * every)


def gappy(table, **keywords):
    return table.mask(pd.Series(outages(len(table), **keywords), table.index), axis=0)


def daily_bills(kwh):
    bills = kwh.resample("D").sum().rename_axis("start").reset_index()
    return bills.assign(end=bills["start"] + pd.DateOffset(days=1))


def test_a_total_is_shared_out_as_conditioning_a_normal_vector_does():
    rng = np.random.default_rng(0)
    rows, span = np.array([0, 1, 2, 5, 6, 7, 8, 9]), np.array([0, 0, 0, 0, 0, 1, 1, 1])
    mean, spread, totals = rng.normal(size=8), rng.uniform(0.5, 2, 8), np.array([4.0, -3.0])
    run = np.array([0, 0, 0, 1, 1, 2, 2, 2])
    covariance = np.outer(spread, spread) * 0.7 ** np.abs(rows[:, None] - rows) * (run[:, None] == run)
    sums = np.eye(2)[:, span]
    expected = mean + covariance @ sums.T @ np.linalg.solve(sums @ covariance @ sums.T, totals - sums @ mean)
    weights = covariances_with_total(np.stack([spread] * 2), rows, span, 0.7)
    assert reconciled(mean, weights, span, totals, -np.inf, np.inf) == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_any_possible_total_is_met_within_the_bounds(seed):
    rng = np.random.default_rng(seed)
    span = np.sort(rng.integers(5, size=40))
    totals = np.bincount(span, minlength=5) * rng.choice([0, 0.01, 0.5, 0.99, 1], 5)
    values = reconciled(rng.normal(0.5, 1, 40), rng.lognormal(0, 3, (2, 40)), span, totals, 0, 1)
    assert np.bincount(span, values, 5) == pytest.approx(totals, abs=1e-9)
    assert ((values >= 0) & (values <= 1)).all()


def test_a_register_follows_its_load_and_states_its_error():
    truth, hidden = meter(1000)["register"], outages(1000)
    result = gw.reconstruct(gappy(truth), "gaussian")
    error, straight = ((each - truth)[hidden].abs().mean() for each in (result.data, gappy(truth).interpolate()))
    assert error < 0.3 * straight
    assert 0.6 < result.expected_mae / error < 1.6
    assert result.linear_mae == pytest.approx(straight, rel=0.2)
    lower, upper = result.interval(0.9)
    assert 0.8 < truth.between(lower, upper)[hidden].mean() <= 1
    assert all(each.is_monotonic_increasing for each in (result.data, lower, upper, *result.draws(2)))


def test_a_register_that_is_seldom_read_gets_straight_lines_and_no_claim():
    truth = meter(481)["register"]
    read = truth.where(np.arange(481) % 24 == 0)
    result = gw.reconstruct(read)
    assert result.data.to_numpy() == pytest.approx(read.interpolate().to_numpy())
    assert np.isnan(result.expected_mae)
    assert "unchecked" in result.cautions[0]
    assert truth.between(*result.interval(0.9)).all()
    assert gw.forecast(read, 24, "seasonal-naive").iloc[-1] == pytest.approx(truth.iloc[-1] + 72, abs=8)


@pytest.mark.parametrize("method", ["linear", "gaussian"])
@pytest.mark.parametrize(
    ("rows", "reading"), [([46], 5050), ([46], 0), ([43, 44, 45, 46], 0), ([61, 62, 63], 0), ([46], 9000), ([61], 9000)]
)
def test_a_faulty_reading_beside_a_gap_is_kept_and_not_followed(method, rows, reading):
    truth = meter()["register"].rename("x")
    read = gappy(truth)
    read.iloc[rows] = reading
    filled = gw.fill(read, method)
    assert (filled.iloc[rows] == reading).all()
    assert (filled - truth)[outages()].abs().max() < 20
    assert filled.drop(read.index[rows]).is_monotonic_increasing


@pytest.mark.parametrize(
    ("cycle", "shift"), [("D", "0h"), ("D", "6h"), ("W", "0h"), ("M", "0h"), ("M", "14D")], ids=lambda text: text
)
def test_resets_follow_the_local_calendar(cycle, shift):
    kwh = load(2600, tz="Europe/Berlin", start="2024-01-10")
    period = (kwh.index.tz_localize(None) - pd.Timedelta(shift)).to_period(cycle)
    truth = kwh.groupby(period).cumsum().round(2)
    resets = np.flatnonzero(truth.diff() < 0)
    hidden = np.abs(np.arange(2600) - resets[-1]) < 9
    filled = gw.fill(truth.mask(hidden), "gaussian")
    assert np.flatnonzero(filled.diff() < 0).tolist() == resets.tolist()
    assert (filled - truth).abs().max() < 5
    causal = gw.Imputer("gaussian", causal=True).fit_transform(truth.mask(hidden))
    assert causal.iloc[resets[-1]] < 8 < causal.iloc[resets[-1] - 1]


@pytest.mark.parametrize("limit", [10_000, 65_536])
def test_a_rollover_loses_nothing(limit):
    table = meter()
    table["register"] = ((table["register"] - table["register"].iloc[115] + limit + 0.5) % limit).round(2)
    filled = gw.fill(gappy(table), "linear")
    assert filled["kwh"].sum() == pytest.approx(table["kwh"].sum())
    assert (filled["register"].diff() % limit)[1:].to_numpy() == pytest.approx(filled["kwh"][1:].to_numpy(), abs=1e-6)


@pytest.mark.parametrize("begins", [0, 3000, 900_000])
def test_a_replaced_meter_tells_nothing_of_the_gap_s_total(begins):
    table = meter()
    table.iloc[115:, 1] += begins - table["register"].iloc[114]
    result = gw.reconstruct(gappy(table), "gaussian")
    assert (result.data - table)["kwh"].abs().max() < 3
    assert result.data["register"].diff().abs().nlargest(2).iloc[1] < 10
    assert result.aggregate()["value"].tolist() == pytest.approx([table["kwh"].sum()] * 2, rel=0.01)


@pytest.mark.parametrize(("factor", "lag"), [(1, 0), (1, 1), (1000, 0), (0.5, 1)])
def test_intervals_add_up_to_their_register_unasked(factor, lag):
    kwh = load()
    table = pd.DataFrame(
        {"a": kwh, "b": factor * (5000 + kwh.shift(lag, fill_value=0).cumsum()), "c": kwh + load(seed=1)}
    )
    holes = table.mask(np.random.default_rng(0).random(table.shape) < 0.2).pipe(gappy)
    result = gw.reconstruct(holes, "gaussian")
    for each in result.data, *result.draws(2):
        assert each["b"].diff()[1:].to_numpy() == pytest.approx(factor * each["a"].shift(lag)[1:].to_numpy(), abs=1e-6)
        assert each["a"].min() >= 0
    assert any("adds up to 'b'" in note for note in result.notes)
    assert gw.reconstruct(holes, "linear", totals="none").kinds["b"].intervals is None


def test_a_register_follows_exactly_from_complete_intervals():
    table = meter()
    result = gw.reconstruct(table.assign(register=table["register"].where(np.arange(480) % 24 == 20)))
    pd.testing.assert_frame_equal(result.data, table)
    assert result.expected_mae == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("size", "totals"), [(1, None), (0.1, {"kwh": "register"})])
def test_a_coarse_register_does_not_coarsen_its_intervals(size, totals):
    table = (size * meter()).round(3)
    table["register"] //= 1
    hidden = np.arange(480) % 10 == 5
    result = gw.reconstruct(table.assign(kwh=table["kwh"].mask(hidden)), "linear", totals=totals)
    assert result.kinds["register"].intervals
    assert (result.data - table)["kwh"][hidden].abs().mean() < 0.7 * size


def test_a_forecast_keeps_a_register_and_its_intervals_together():
    table = meter()
    both = pd.concat([table, gw.forecast(table, 24, "seasonal-naive")])
    assert both["register"].diff()[1:].to_numpy() == pytest.approx(both["kwh"][1:].to_numpy())


def test_a_register_s_forecast_counts_on_from_its_last_fill():
    register = meter()["register"].mask(np.arange(480) >= 450)
    result = gw.reconstruct(register, "gaussian", horizon=12)
    lower, upper = result.interval()
    assert result.data.diff()[1:].between(0, 8).all()
    assert (upper - lower).iloc[480] >= (upper - lower).iloc[479] > 0


def test_fills_and_draws_meet_the_bills_and_are_the_surer_for_it():
    kwh = load(tz="Europe/Berlin", start="2024-03-20")
    bills, hidden = daily_bills(kwh), outages()
    free, bound = (gw.reconstruct(gappy(kwh), "linear", totals=each, bounds=(0, 7)) for each in (None, bills))
    for each in bound.data, *bound.draws(2):
        assert each.resample("D").sum()[:-1].to_numpy() == pytest.approx(bills["kwh"][:-1].to_numpy())
        assert each[hidden].between(0, 7).all()
    errors, widths = [], []
    for result in free, bound:
        lower, upper = result.interval(0.9)
        errors.append((result.data - kwh).abs().sum())
        widths.append((upper - lower).sum())
    assert errors[1] < 0.8 * errors[0]
    assert widths[1] < 0.8 * widths[0]
    assert "Not used, as the data does not cover the whole period: 1 total of 'kwh'." in bound.notes


def test_bills_by_group_count_absent_rows_and_keep_whole_numbers(tmp_path):
    sites = {site: (100 * load(96, seed)).round().astype(int) for seed, site in enumerate("pq")}
    bills = pd.concat(daily_bills(kwh).assign(site=site) for site, kwh in sites.items())
    table = pd.concat(sites, names=["site", "time"]).reset_index()
    lacking = table[~outages(192, 5, 40)]
    filled = gw.fill(lacking, "linear", by="site", totals=bills, insert_rows=True)
    assert filled.groupby(["site", filled["time"].dt.date])["kwh"].sum().tolist() == bills["kwh"].tolist()
    holes = table.assign(kwh=table["kwh"].astype("Int64").mask(outages(192, 5, 40)))
    gw.Imputer("linear", by="site", totals=bills).fit(holes).save(tmp_path / "model")
    assert gw.Imputer.load(tmp_path / "model").transform(holes)["kwh"].tolist() == filled["kwh"].tolist()


def test_a_saved_model_keeps_a_pair_until_another_table_contradicts_it(tmp_path):
    gw.Imputer("gaussian").fit(meter()).save(tmp_path / "model")
    imputer, table = gw.Imputer.load(tmp_path / "model"), meter(seed=1)
    assert imputer.transform(gappy(table))["kwh"].sum() == pytest.approx(table["kwh"].sum())
    result = imputer.reconstruct(gappy(table.assign(register=3 * table["register"])))
    assert result.data["kwh"].sum() == pytest.approx(table["kwh"].sum(), rel=0.02)
    assert any("contradicts" in note for note in result.notes)


BILLS = daily_bills(load())


@pytest.mark.parametrize(
    ("totals", "message"),
    [
        (BILLS[2:3].assign(kwh=1), "from 2024-01-03 00:00:00 to 2024-01-04 00:00:00 is 1, but they add up to"),
        (BILLS[:1].assign(kwh=100), "and none is missing"),
        (pd.concat([BILLS, BILLS[:1].assign(kwh=5)]), "overlaps"),
        (BILLS.assign(end=BILLS["start"]), "does not end after"),
        (BILLS.drop(columns="end"), "lacks the column 'end'"),
        (BILLS.rename(columns={"kwh": "gas"}), "No column of totals"),
        (BILLS.assign(start=1, end=2), "must be a time like"),
        (BILLS.rename(columns={"kwh": "register"}), "contradicts the readings of 'register'"),
        ({"start": ["2024-01-01", "2024-02-01"], "end": ["2024-01-31", "2024-02-29"], "kwh": [1, 2]}, "add a day"),
        ({"kwh": "other"}, "contradicts the readings of 'kwh': the rise of 'other'"),
        ({"kwh": "regster"}, "Did you mean 'register'"),
        ({"kwh": "kwh"}, "twice"),
        ("register", "is neither"),
    ],
)
def test_totals_that_cannot_be_right_are_refused(totals, message):
    table = gappy(meter().assign(other=load(seed=1).sample(frac=1, random_state=0).cumsum().to_numpy()))
    with pytest.raises(gw.GapweaveError, match=message):
        gw.fill(table, "linear", totals=totals)


def test_a_causal_fill_has_no_totals():
    with pytest.raises(gw.OptionError, match="known only after"):
        gw.Imputer("locf", causal=True, totals={"kwh": "register"}).fit(meter())


def billed_meter(overcharge):
    times = pd.date_range("2024-01-01", periods=21 * 24, freq="h")
    kwh = pd.Series(np.random.default_rng(0).gamma(2, 1, len(times)), times).round(2)
    truth = pd.DataFrame({"kwh": kwh, "register": (900 + kwh.cumsum()).round(2)})
    weeks = kwh.resample("7D").sum()[:2] + overcharge
    bills = pd.DataFrame({"start": weeks.index, "end": weeks.index + pd.Timedelta("7D"), "kwh": weeks.to_numpy()})
    gappy = truth.copy()
    gappy.iloc[np.r_[30:50, 100:110, 160:180, 250:260, 330:335, 400:420]] = np.nan
    gappy.iloc[70:75, 0] = np.nan
    return kwh, gappy, weeks, bills


@pytest.mark.parametrize("overcharge", [[12, 0], [0, 12], [-12, 0], [0, -12], [100, -100]])
def test_bills_that_contradict_the_register_are_refused(overcharge):
    _, gappy, _, bills = billed_meter(overcharge)
    with pytest.raises(
        gw.DataError, match=r"contradicts the (register 'register'|readings).*: the total from 2024-01-0"
    ):
        gw.fill(gappy, "linear", totals=bills)


@pytest.mark.parametrize("overcharge", [0, 3])
def test_a_column_with_bills_and_a_register_meets_both_or_if_they_differ_slightly_the_bills(overcharge):
    kwh, gappy, weeks, bills = billed_meter(overcharge)
    result = gw.reconstruct(gappy, "linear", totals=bills)
    assert any("differs by less than 2%" in note for note in result.notes) == bool(overcharge)
    for filled in result.data, next(iter(result.draws(1))):
        assert filled["kwh"].resample("7D").sum()[:2].tolist() == pytest.approx(weeks.tolist())
        assert filled["kwh"].iloc[400:420].sum() == pytest.approx(kwh.iloc[400:420].sum())
        if not overcharge:
            assert filled["register"].diff()[1:].tolist() == pytest.approx(filled["kwh"][1:].tolist(), abs=0.011)


@pytest.mark.parametrize(
    "later", [slice(0, 480), slice(480, 600), slice(520, 600)], ids=["same", "next", "after a pause"]
)
def test_a_fitted_register_with_no_reading_is_counted_on_from_the_fit(later, tmp_path):
    truth = meter(600)
    gw.Imputer("linear").fit(truth[:480]).save(tmp_path / "model")
    result = gw.Imputer.load(tmp_path / "model").reconstruct(truth[later].assign(register=_))
    assert result.data["register"].diff()[1:].tolist() == pytest.approx(truth["kwh"][later][1:].tolist())
    assert result.data["register"].tolist() == pytest.approx(
        truth["register"][later].tolist(), abs=12 if later.start else 1e-6
    )
    assert any("counted on from the fitted readings" in note for note in result.notes)


def test_an_unread_register_follows_its_resets_but_gets_no_level_in_a_new_group():
    kwh = load()
    daily = pd.DataFrame({"kwh": kwh, "today": kwh.groupby(kwh.index.date).cumsum().round(2)})
    filled = gw.Imputer("linear").fit(daily).transform(daily.assign(today=_))
    assert filled["today"].tolist() == pytest.approx(daily["today"].tolist())
    imputer = gw.Imputer("linear", by="site", groups="pooled").fit(meter().assign(site="a"))
    filled = imputer.transform(pd.concat([meter().assign(site=site, register=_) for site in "ab"]))
    assert filled["register"].notna().groupby(filled["site"]).mean().tolist() == [1, 0]


def test_totals_may_name_the_variables_of_a_long_table():
    kwh = pd.Series([1.0, 4, 2, 5, 3, 1, 2, 6], pd.date_range("2024-01-01", periods=8, name="day"))
    wide = pd.DataFrame({"kwh": kwh.mask(kwh == 5), "dial": kwh.cumsum()})
    filled = gw.fill(wide.reset_index().melt("day"), "linear", totals={"kwh": "dial"})
    assert filled["value"][:8].tolist() == kwh.tolist()


def test_suspect_readings_do_not_hide_that_a_column_adds_up_to_a_register():
    table, peaks = meter(), np.isin(np.arange(480), [30, 80, 200, 330]) * 40.0
    table["kwh"] += peaks
    table["register"] = (table["register"] + peaks.cumsum()).round(2).where(table.index.hour == 23)
    result = gw.reconstruct(table.assign(kwh=gappy(table, length=4)["kwh"]), "linear", screen="keep")
    assert any("4 suspect readings" in note for note in result.notes)
    assert result.data["kwh"].sum() == pytest.approx(table["kwh"].sum())
