"""Choosing and adding experts, and the gaps of validation."""

from dataclasses import dataclass

import numpy as np
import pytest
from panels import linked_series, scattered

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.core.practice import class_of_gap
from gapweave.ensemble.blend import Blend
from gapweave.ensemble.causal import CausalFillTask
from gapweave.ensemble.expert import Expert
from gapweave.ensemble.features import Features
from gapweave.ensemble.filling import FillTask
from gapweave.ensemble.fitting import fit_ensemble
from gapweave.ensemble.forecasting import ForecastTask
from gapweave.ensemble.masks import validation_gaps


@dataclass(frozen=True)
class PhaseMeans(Expert):
    means: np.ndarray

    @classmethod
    def fit(cls, training):
        phase = training.panel.times % 5
        return cls(np.array([np.nanmean(training.panel.values[phase == each], axis=0) for each in range(5)]))

    def fill(self, query):
        query.estimates["phase means"] = self.means[query.panel.times[query.rows].astype(int) % 5, query.columns]

    fill_causally = forecast = fill


@pytest.mark.parametrize(
    "task", [FillTask(), CausalFillTask(), ForecastTask(horizon=4)], ids=lambda task: task.query.task
)
def test_one_expert_serves_every_task_that_it_declares(task):
    rng = np.random.default_rng(0)
    values = np.tile(rng.standard_normal((5, 2)), (40, 1)) + rng.normal(0, 0.01, (200, 2))
    practice = fit_ensemble(
        Panel.of_series(values).hiding(scattered(values.shape)), task, {"own": PhaseMeans}, rng
    ).practice
    assert np.abs(practice.fill - practice.truth).mean() < 0.05 * np.abs(practice.linear - practice.truth).mean()


def test_experts_are_chosen_by_name():
    values = linked_series(200, 2)
    panel = Panel.of_series(values).hiding(scattered(values.shape))
    model = gw.methods.Weave(experts=["var", "smoothers", "regression"], without="var").fit(
        panel, np.random.default_rng(0)
    )
    assert list(model.ensemble.experts[0]) == ["regression", "smoothers"]
    with pytest.raises(gw.OptionError, match="Did you mean 'analogues'"):
        gw.methods.Weave(without=["analogs"])


def test_a_causal_fill_uses_exact_relations():
    parts = linked_series(300, 2) + np.random.default_rng(2).standard_normal((300, 2))
    truth = np.column_stack([parts, parts.sum(axis=1)])
    hidden = scattered((300, 1)) & [False, False, True]
    filled = gw.Imputer(causal=True).fit(truth[:200]).transform(np.where(hidden, np.nan, truth))
    np.testing.assert_allclose(filled, truth, atol=1e-4)


def test_a_driver_fails_in_validation_as_it_does_in_the_real_gaps():
    values = np.zeros((2000, 3))
    values[100:120, 0] = values[90:130, 1] = values[500:900, 2] = np.nan
    wanted = np.array([True, False, False])
    hidden, _ = validation_gaps(Panel.of_series(values), wanted, 0.2, np.random.default_rng(0), every_column=False)
    assert hidden[:, 0].mean() == pytest.approx(0.2, abs=0.06)
    assert hidden[hidden[:, 0], 1].mean() > 0.8
    assert not hidden[:, 2].any()


def test_copies_of_a_gap_at_the_end_have_no_reading_after_them():
    values = np.zeros((3000, 1))
    values[-30:] = np.nan
    hidden, offsets = validation_gaps(Panel.of_series(values), np.array([True]), 0.15, np.random.default_rng(0), False)
    assert len(offsets) > 6
    assert hidden[offsets[1:-1, None] - np.arange(1, 31)].all()


@pytest.mark.parametrize(("together", "least", "most"), [(1, 0.6, 1), (40, 0, 0.2)])
def test_one_long_outage_of_many_columns_hardly_moves_the_blend(together, least, most):
    is_long = np.arange(20_800) < 800
    noise, cell = np.random.default_rng(0).normal(size=len(is_long)), np.arange(len(is_long))
    estimates = {"sound": np.where(is_long, noise, 0), "lucky": np.where(is_long, 0, noise)}
    gap_class = class_of_gap(np.where(is_long, 20, 1), np.ones_like(is_long))
    features = Features(cell // 40, cell % 40, gap_class, estimates, {}, {}, {}, {})
    blend = Blend.fit(features, 0 * noise, np.ones_like(noise), together)
    assert least < blend.weights[-1, 1] < most
