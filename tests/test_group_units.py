"""Pooled groups are modelled in their own units, and a group with no readings stays empty."""

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.pipeline.grouping import Series
from gapweave.pipeline.units import GroupUnits

POOLED = {"by": "site", "groups": "pooled"}


def sites(sizes, rows=150, seed=0, level=10):
    rng = np.random.default_rng(seed)
    shape = len(sizes), rows
    flow = level + np.sin(np.arange(rows) / 4 + rng.uniform(0, 6, (len(sizes), 1))) + rng.normal(0, 0.2, shape)
    truth = pd.DataFrame({"site": np.repeat(np.arange(len(sizes)), rows), "flow": (flow.T * sizes).T.ravel()})
    return truth, truth.assign(flow=truth["flow"].mask(rng.random(len(truth)) < 0.15))


def units_of(values, groups):
    panel = Panel(values, np.arange(len(values), dtype=float), np.linspace(0, len(values), groups + 1).astype(int))
    series = Series(panel, panel.offsets, [(str(at),) for at in range(groups)])
    return GroupUnits.fit(series, np.ones(panel.columns, dtype=bool), forecasts=False, exact=False).of_rows(series)


@pytest.mark.parametrize("method", ["gaussian", "knn"])
def test_rescaling_one_long_group_rescales_its_fills_and_their_uncertainty(method):
    gappy = sites(np.ones(5))[1]
    factor = np.where(gappy["site"] == 2, 1e4, 1)
    plain, scaled = (gw.reconstruct(each, method, **POOLED) for each in (gappy, gappy.assign(flow=gappy.flow * factor)))
    for part in (lambda r: r.data, lambda r: r.interval()[0], lambda r: r.interval()[1]):
        np.testing.assert_allclose(part(scaled)["flow"], part(plain)["flow"] * factor, rtol=1e-4)


@pytest.mark.parametrize(("rows", "causal"), [(150, False), (40, False), (150, True)])
def test_small_groups_are_filled_as_well_as_large_ones(rows, causal):
    sizes = np.logspace(0, 5, 24)
    truth, gappy = sites(sizes, rows)
    filled = gw.Imputer("gaussian", causal=causal, **POOLED).fit_transform(gappy)
    errors = ((filled["flow"] - truth["flow"]).abs() / sizes[truth["site"]])[gappy["flow"].isna()]
    assert errors[truth["site"] < 8].mean() < 1.3 * errors[truth["site"] >= 16].mean() < 0.7


def test_a_stream_gives_a_new_group_units_from_its_past_alone():
    imputer = gw.Imputer("gaussian", causal=True, **POOLED).fit(sites(np.logspace(0, 3, 6))[1])
    truth, new = (each.assign(site=99) for each in sites(np.array([1e6]), seed=1))
    whole = imputer.transform(new)
    pd.testing.assert_frame_equal(pd.concat([imputer.update(new[:7]), imputer.update(new[7:])]), whole)
    assert (whole["flow"] - truth["flow"])[new["flow"].isna()][3:].abs().mean() < 0.6e6


def test_short_groups_that_are_alike_keep_their_levels_unless_one_is_far_off():
    rng = np.random.default_rng(0)
    values = (rng.lognormal(4, 0.5, (200, 1)) * rng.lognormal(0, 0.1, (200, 6))).reshape(-1, 1)
    assert units_of(values, 200) is None
    values[:6] *= 1e5
    assert np.flatnonzero(units_of(values, 200).scale != 1).tolist() == list(range(6))


def test_zeros_sums_and_products_survive():
    rng = np.random.default_rng(0)
    a, b, price, amount = rng.lognormal(0, 0.1, (4, 1200)) * np.repeat(10 ** rng.uniform(0, 3, (4, 8)), 150, axis=1)
    values = np.column_stack([a, b, a + b, price, amount, price * amount, a * (rng.random(1200) < 0.3)])
    seen = units_of(values, 8).apply(values)
    np.testing.assert_allclose(seen[:, 0] + seen[:, 1], seen[:, 2])
    np.testing.assert_allclose(seen[:, 3] * seen[:, 4], seen[:, 5], rtol=1e-6)
    np.testing.assert_array_equal(seen[:, 6] == 0, values[:, 6] == 0)
    assert seen[:, 3].max() < 10 * seen[:, 3].min()


@pytest.mark.parametrize("method", ["linear", "locf"])
def test_simple_rules_keep_every_digit(method):
    gappy = sites(np.array([0.3, 70, 9000]))[1]
    apart = gw.fill(gappy, method, by="site", groups="separate")
    pd.testing.assert_frame_equal(gw.fill(gappy, method, **POOLED), apart, check_exact=method == "locf", rtol=1e-14)


def test_a_saved_model_keeps_the_units(tmp_path):
    gappy = sites(np.logspace(0, 4, 5))[1]
    imputer = gw.Imputer("gaussian", **POOLED).fit(gappy)
    imputer.save(tmp_path / "model")
    loaded = gw.Imputer.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.transform(gappy), imputer.transform(gappy))
    silent = loaded.transform(pd.DataFrame({"site": [0, 0, 4, 4, 7, 7], "flow": np.nan}))["flow"]
    assert silent.tolist() == pytest.approx([10, 10, 1e5, 1e5, np.nan, np.nan], rel=0.15, nan_ok=True)


def test_a_group_with_no_readings_stays_empty_and_is_counted():
    gappy = sites(np.ones(3), 20)[1]
    gappy.loc[gappy["site"] == 1, "flow"] = np.nan
    result = gw.reconstruct(gappy, "linear", by="site")
    assert result.left == {"in a group with no readings at all": 20}
    assert result.data["flow"].isna().tolist() == (gappy["site"] == 1).tolist()
    assert gw.forecast(gappy, 1, "seasonal-naive", by="site")["flow"].isna().tolist() == [False, True, False]
    cube = gappy["flow"].to_numpy().reshape(3, 20, 1)
    assert np.isnan(gw.fill(cube, "linear")).any(axis=(1, 2)).tolist() == [False, True, False]
    assert not np.isnan(gw.Imputer("linear").fit(cube).transform(cube[1:2])).any()


def test_a_group_that_is_split_at_a_long_empty_span_has_one_set_of_units():
    gappy = sites(np.array([1, 1000]))[1]
    gappy["step"] = np.tile(np.r_[:75, 10**6 : 10**6 + 75], 2)
    filled = gw.fill(gappy, "mean", time="step", **POOLED)
    assert (filled["flow"] / 1000.0 ** filled["site"]).between(8, 12).all()
