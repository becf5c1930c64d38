"""Intervals, draws, means and the accuracy table, against simulations whose truth is known."""

import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import gapweave as gw


def autoregressive(rng, shape, persistence):
    return signal.lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], rng.standard_normal(shape), axis=0)


def runs(rng, shape, share, longest):
    hidden = np.zeros(shape, bool)
    for column in hidden.reshape(len(hidden), -1).T:
        while column.mean() < share:
            start = rng.integers(1, len(column) - longest - 1)
            column[start : start + rng.integers(1, longest + 1)] = True
    return hidden


@cache
def correlated(method):
    """Three columns that share a part, and are four times as restless in their second half."""
    rng = np.random.default_rng(0)
    truth = autoregressive(rng, (4000, 1), 0.9) + 0.6 * autoregressive(rng, (4000, 3), 0.8)
    truth[2000:] *= 4
    hidden = runs(rng, truth.shape, 0.25, 8)
    return truth, hidden, gw.reconstruct(np.where(hidden, np.nan, truth), method)


@pytest.mark.parametrize("method", ["weave", "gaussian", "linear", "mean"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_as_stated_in_calm_and_in_restless_stretches(method, level):
    truth, hidden, result = correlated(method)
    lower, upper = result.interval(level)
    inside = (lower <= truth) & (truth <= upper)
    for half in (slice(2000), slice(2000, None)):
        assert inside[half][hidden[half]].mean() == pytest.approx(level, abs=0.06)
    np.testing.assert_array_equal(lower[~hidden], truth[~hidden])
    np.testing.assert_array_equal(upper[~hidden], truth[~hidden])


@pytest.mark.parametrize("method", ["weave", "linear"])
def test_a_random_walks_intervals_are_those_of_a_brownian_bridge(method):
    rng = np.random.default_rng(1)
    walk, hidden = rng.standard_normal(6000).cumsum(), np.zeros((200, 30), bool)
    hidden[:, 10:19] = True
    lower, upper = gw.reconstruct(np.where(hidden.ravel(), np.nan, walk), method).interval(0.9)
    step = np.arange(1, 10)
    exact = 2 * stats.norm.ppf(0.95) * np.sqrt(step * (10 - step) / 10)
    np.testing.assert_allclose((upper - lower)[hidden.ravel()].reshape(-1, 9).mean(axis=0), exact, rtol=0.2)


@pytest.mark.parametrize("method", ["weave", "linear"])
def test_intervals_keep_widening_past_the_last_reading(method):
    walk = np.random.default_rng(2).standard_normal(1500).cumsum()
    walk[-60:] = np.nan
    lower, upper = gw.reconstruct(walk, method).interval(0.9)
    width = upper - lower
    assert width[-1] > 1.2 * width[-45] > 2 * width[-60]


@pytest.mark.parametrize("method", ["weave", "gaussian"])
def test_draws_keep_variance_autocorrelation_and_cross_correlation(method):
    truth, hidden, result = correlated(method)

    def figures(values):
        changes = np.diff(values, axis=0)
        return [*values.std(axis=0), *changes.std(axis=0), np.corrcoef(changes.T)[0, 1], np.corrcoef(values.T)[1, 2]]

    draws = result.draws(4)
    np.testing.assert_allclose(np.mean([figures(draw) for draw in draws], axis=0), figures(truth), rtol=0.05)
    assert np.diff(result.data, axis=0).std() < 0.96 * np.diff(truth, axis=0).std()
    assert ((draws[0] != draws[1]) == hidden).all()
    np.testing.assert_array_equal(result.draws(1)[0], draws[0])


def test_an_interval_for_the_mean_pooled_by_rubins_rules_has_its_coverage():
    """The complete-data variance of each mean is known. Half the rows are out, so the draws' share of it matters."""
    rows, persistence, draws, covered, covered_by_one_fill = 300, 0.5, 10, [], []
    within = (1 + persistence) / (1 - persistence) / rows
    for seed in range(8):
        rng = np.random.default_rng(seed)
        truth = autoregressive(rng, (rows, 16), persistence)
        result = gw.reconstruct(np.where(runs(rng, truth.shape, 0.5, 20), np.nan, truth), gw.methods.Gaussian(rounds=0))
        means = np.array([draw.mean(axis=0) for draw in result.draws(draws)])
        between = (1 + 1 / draws) * means.var(axis=0, ddof=1)
        reach = stats.t.ppf(0.95, (draws - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
        covered.append(np.abs(means.mean(axis=0)) < reach)
        covered_by_one_fill.append(np.abs(result.data.mean(axis=0)) < stats.norm.ppf(0.95) * np.sqrt(within))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)
    assert np.mean(covered_by_one_fill) < 0.84


def rain(rng, rows):
    return np.maximum(autoregressive(rng, rows, 0.7) - 0.8, 0) ** 1.5 * rng.gamma(4, 1, rows)


@pytest.mark.parametrize("method", ["weave", "linear"])
def test_the_mean_is_unbiased_on_rain_and_so_are_draws(method):
    rng = np.random.default_rng(0)
    truth = rain(rng, 30_000)
    # The gaps are placed at random, so the readings' mean is also the mean to expect in them.
    hidden = runs(rng, truth.shape, 0.3, 6)
    result = gw.reconstruct(np.where(hidden, np.nan, truth), method, estimate="mean")
    for values, noise in ((result.data, 0.08), (np.mean(result.draws(16), axis=0), 0.12)):
        assert values[hidden].mean() == pytest.approx(truth[~hidden].mean(), rel=noise)
        assert values.min() >= 0
    (caution,) = result.cautions
    low, high = map(int, re.findall(r"[-+]\d+", caution))
    assert -20 < low < -2
    assert 2 < high < 20


def test_the_default_says_how_far_it_undercounts_rain():
    rng = np.random.default_rng(0)
    truth = rain(rng, 6000)
    result = gw.reconstruct(pd.Series(truth, name="rain").mask(runs(rng, truth.shape, 0.3, 6)))
    assert result.by_column["total_bias"]["rain"] == pytest.approx(result.data.sum() / truth.sum() - 1, abs=0.08)
    assert re.search(r"'rain' \d\d% too low", result.cautions[0])


def test_rounding_does_not_lose_the_mean_of_rare_counts():
    rng = np.random.default_rng(0)
    counts, hidden = rng.poisson(0.2, 5000), rng.random(5000) < 0.4
    filled = gw.fill(pd.Series(counts, dtype="Int64").mask(hidden), "gaussian", estimate="mean")
    assert filled.dtype == "Int64"
    assert filled[hidden].mean() == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize("method", ["weave", "linear"])
def test_the_accuracy_table_foretells_the_error_of_each_length_of_gap(method):
    truth, hidden, result = correlated(method)
    table = result.accuracy
    assert table["checked"].all()
    assert table.groupby("column")["cells"].sum().tolist() == hidden.sum(axis=0).tolist()
    lengths = np.zeros(truth.shape)
    for gap in gw.gaps(np.where(hidden, np.nan, truth)).itertuples():
        lengths[gap.start : gap.end + 1, gap.column] = gap.length
    errors = {
        "expected_mae": result.data - truth,
        "linear_mae": gw.fill(np.where(hidden, np.nan, truth), "linear") - truth,
    }
    for label, cells in (("3-4", (lengths > 2) & (lengths < 5)), ("5-8", (lengths > 4) & (lengths < 9))):
        rows = table[table["gap_length"] == label]
        assert rows["cells"].sum() == cells.sum()
        for name, error in errors.items():
            assert np.average(rows[name], weights=rows["cells"]) == pytest.approx(np.abs(error)[cells].mean(), rel=0.2)


def test_the_accuracy_table_shows_the_bias_of_carrying_a_rising_value_forward():
    rng = np.random.default_rng(0)
    line = np.arange(2000) + rng.standard_normal(2000)
    line[5::10] = np.nan
    row = gw.reconstruct(line, "locf").accuracy.iloc[0]
    assert (row["expected_bias"], row["linear_bias"]) == pytest.approx((-1, 0), abs=0.35)


@pytest.mark.parametrize("method", ["weave", "linear"])
def test_a_gap_longer_than_any_practice_is_unchecked_and_its_interval_stays_sane(method):
    rng = np.random.default_rng(0)
    truth = autoregressive(rng, 2000, 0.8)
    gappy = truth.copy()
    gappy[500:1500] = gappy[100] = np.nan
    result = gw.reconstruct(gappy, method)
    assert result.accuracy.set_index("gap_length")["checked"].to_dict() == {"1": True, "513-1024": False}
    lower, upper = result.interval(0.9)
    assert ((lower <= truth) & (truth <= upper))[500:1500].mean() > 0.8
    assert (upper - lower).max() < 12


def test_the_interval_of_a_direction_covers_across_north():
    rng = np.random.default_rng(0)
    truth, hidden = 40 * autoregressive(rng, 3000, 0.9) % 360, runs(rng, (3000,), 0.2, 5)
    result = gw.reconstruct(pd.Series(truth, name="wind_dir").mask(hidden))
    lower, upper = result.interval(0.9)
    assert ((truth - lower) % 360 <= upper - lower)[hidden].mean() == pytest.approx(0.9, abs=0.05)
    miss = np.abs((result.data - truth + 180) % 360 - 180)[hidden].mean()
    assert result.expected_mae == pytest.approx(miss, rel=0.25)


@settings(max_examples=10)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 60),
    method=st.sampled_from(["weave", "linear", "gaussian"]),
    estimate=st.sampled_from(["median", "mean"]),
)
def test_intervals_nest_and_hold_the_fill_and_all_is_possible(seed, rows, method, estimate):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "share": rng.random(rows),
            "switch": rng.random(rows) < 0.3,
            "meter": rng.exponential(1, rows).cumsum(),
            "site": rng.choice(["a", "b"], rows),
        }
    ).astype({"switch": "Int64"})
    numbers = ["share", "switch", "meter"]
    table[numbers] = table[numbers].mask(rng.random((rows, 3)) < 0.3)
    options = {"bounds": {"share": (0, 1)}, "cumulative": "meter", "max_gap": 3, "estimate": estimate}
    result = gw.reconstruct(table, method, **options)
    (wide_low, wide_high), (low, high), draws = result.interval(0.92), result.interval(0.5), result.draws(2)
    ladder = np.stack(
        [each[numbers].to_numpy(float, na_value=np.nan) for each in (wide_low, low, result.data, high, wide_high)]
    )
    assert not (np.diff(ladder, axis=0) < -1e-12).any()
    for each in (wide_low, wide_high, *draws):
        pd.testing.assert_frame_equal(each.isna(), result.data.isna())
        pd.testing.assert_frame_equal(each.mask(result.was_filled), table)
        assert each["share"].dropna().between(0, 1).all()
        assert each["meter"].dropna().is_monotonic_increasing


@pytest.mark.parametrize("level", [0, 1, 90, "0.9", float("nan")])
def test_a_level_outside_0_to_1_is_refused(level):
    with pytest.raises(gw.OptionError, match="between 0 and 1"):
        correlated("linear")[2].interval(level)


@pytest.mark.parametrize("written", [str, "datetime64[us]"])
def test_a_result_can_be_sent_to_another_process(written):
    times = pd.Series(pd.date_range("2024-01-01", periods=60, freq="h")).astype(written)
    table = pd.DataFrame({"time": times, "a": np.sin(np.arange(60))}).drop(index=[7, 30])
    result = gw.reconstruct(table, "linear", insert_rows=True)
    received = pickle.loads(pickle.dumps(result))
    assert received.data.equals(result.data)
    assert received.draws(1)[0].equals(result.draws(1)[0])


def test_a_gap_after_a_shower_gets_no_wild_mean_or_interval():
    rng = np.random.default_rng(0)
    truth, hidden = 3 * np.maximum(autoregressive(rng, 30_000, 0.9) - 1.5, 0), np.repeat(rng.random(5000) < 0.3, 6)
    result = gw.reconstruct(np.where(hidden, np.nan, truth), estimate="mean")
    assert np.square(result.data - truth)[hidden].mean() < truth[hidden].var()
    assert result.interval(0.9)[1].max() < 3 * truth.max()
