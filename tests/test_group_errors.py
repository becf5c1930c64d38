"""Errors are stated for each group, in its own units."""

import json

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.cli.summary import lines
from gapweave.core import blocks
from gapweave.core.panel import Panel
from gapweave.io.summary import Summary

SIZES = {"brook": 0.1, "river": 30, "stream": 2}


def gauges():
    rng = np.random.default_rng(0)
    flow = 20 + np.sin(np.arange(1800) / 4) + rng.normal(0, 0.2, 1800)
    keys = {"gauge": np.repeat(list(SIZES), 600), "time": np.tile(pd.date_range("2024", periods=600, freq="h"), 3)}
    truth = pd.DataFrame(keys).assign(flow=flow * np.repeat(list(SIZES.values()), 600))
    return truth, truth.assign(flow=truth["flow"].mask(rng.random(1800) < 0.2))


@pytest.mark.parametrize("groups", ["linked", "pooled", "separate"])
def test_each_group_s_error_is_near_its_true_one(groups):
    truth, gappy = gauges()
    result = gw.reconstruct(gappy, "linear", by="gauge", groups=groups)
    true = (result.data["flow"] - truth["flow"]).abs()[gappy["flow"].isna()].groupby(truth["gauge"])
    stated = result.by_group.set_index("gauge")
    assert stated["expected_mae"].to_dict() == pytest.approx(true.mean().to_dict(), rel=0.25)
    assert stated["filled"].to_dict() == true.size().to_dict() == dict(result.accuracy.groupby("gauge")["cells"].sum())
    assert list(result.accuracy) == ["gauge", *result.pooled_accuracy]
    pooled = result.pooled_accuracy
    assert np.average(pooled["expected_mae"], weights=pooled["cells"]) == pytest.approx(result.expected_mae)
    for gauge, cells in result.practice.groupby("gauge"):
        assert cells["truth"].round(6).isin(truth["flow"][truth["gauge"] == gauge].round(6)).all()


def test_practice_of_a_group_that_only_the_fit_has_seen_has_no_label():
    gappy = gauges()[1]
    imputer = gw.Imputer("linear", by="gauge", groups="pooled", estimate="mean").fit(gappy)
    practice = imputer.reconstruct(gappy[gappy["gauge"] == "river"]).practice
    assert practice["gauge"].notna().equals(practice["truth"] > 300)


def test_the_rows_of_a_sample_are_known():
    panel = Panel(np.arange(1000.0)[:, None], np.arange(1000.0), np.arange(0, 1001, 100))
    np.testing.assert_array_equal(blocks.sample(panel, 300).values[:, 0], blocks.sampled_rows(panel, 300))


def test_the_summary_has_no_figure_that_mixes_units():
    gappy = gauges()[1]
    result = gw.reconstruct(gappy, "locf", by="gauge")
    told = Summary(result, gappy.shape, "", len(gappy), result.was_filled.sum(), [])
    said, errors = "\n".join(lines(told)), json.loads(json.dumps(told.errors()))
    assert f"error: {errors['share_of_linear_mae'] - 1:.0%} " in said
    assert "brook flow" in said
    assert [each["gauge"] for each in errors["groups"]] == list(SIZES)
