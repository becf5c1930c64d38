"""What every causal model promises, whatever the rows and however they arrive."""

import copy
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import linked_series, scattered

from gapweave.core import batches
from gapweave.core.calendar import Calendar
from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Panel
from gapweave.core.past import Past
from gapweave.core.stream import Stream
from gapweave.methods.registry import FILLERS

CAUSAL = ("locf", "gaussian", "weave")
MODELS = [(name, "median", True) for name in CAUSAL]
MODELS += [("gaussian", "mean", True), ("weave", "mean", True), ("weave", "median", False)]
every_model = pytest.mark.parametrize("form", MODELS, ids=str)


def series(times, seed):
    wave = 3 * np.sin(2 * np.pi * times / 12)[:, None]
    return np.exp((linked_series(len(times), 3, seed) + wave) / 5)


def fit(name, panel, estimate="median"):
    return FILLERS.resolve(name).causal_form(estimate).fit(panel, np.random.default_rng(0))


@cache
def fitted(name, estimate, regular):
    times = np.arange(800.0) if regular else np.cumsum(np.random.default_rng(0).uniform(0.2, 1.8, 800))
    return fit(name, Panel.of_series(series(times, 0), times, Calendar((12.0,))).hiding(scattered((800, 3))), estimate)


@st.composite
def live_panels(draw):
    """Groups with gaps, skipped steps, rows off the grid and failed readings."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    sizes = draw(st.lists(st.integers(1, 40), min_size=1, max_size=3))
    times = np.concatenate([np.cumsum(rng.choice([1, 3, 0.4], size, p=[0.9, 0.05, 0.05])) - 7 for size in sizes])
    values = series(times, rng)
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.1]))] = 900
    values[rng.random(values.shape) < draw(st.sampled_from([0.1, 0.5, 0.9]))] = np.nan
    return Panel(values, times, np.append(0, np.cumsum(sizes)))


def advanced(model, series, stream):
    return model.advance(series, Past(series.offsets, stream, np.zeros(1, int)))


def rows_of(panel, chosen):
    """Those rows as a panel, and the groups that they belong to."""
    slots, sizes = np.unique(panel.group_of_row[chosen], return_counts=True)
    return Panel(panel.values[chosen], panel.times[chosen], np.append(0, np.cumsum(sizes))), slots


@every_model
@given(live_panels(), st.floats(-7, 30))
def test_later_rows_change_no_fill(form, panel, now):
    model, earlier = fitted(*form), panel.times <= now
    whole = model.fill(panel)
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(whole[panel.observed], panel.values[panel.observed])
    np.testing.assert_array_equal(model.fill(rows_of(panel, earlier)[0]), whole[earlier])


@every_model
@settings(max_examples=15)
@given(live_panels(), st.integers(0, 2**16))
def test_any_batches_give_the_whole_pass(form, panel, seed):
    model, stream, filled = fitted(*form), Stream(), np.empty_like(panel.values)
    rng = np.random.default_rng(seed)
    batch = np.concatenate([np.sort(rng.integers(8, size=size)) for size in panel.sizes])
    for number in range(8):
        part, slots = rows_of(panel, batch == number)
        filled[batch == number] = model.advance(part, Past(part.offsets, stream, 5 * (2 - slots)))
    np.testing.assert_array_equal(filled, model.fill(panel))


@every_model
@settings(max_examples=5)
@given(live_panels())
def test_groups_and_the_inner_batches_do_not_touch_each_other(form, panel):
    model = fitted(*form)
    apart = np.concatenate([model.fill(panel.stretch(span)) for span in panel.spans()])
    with pytest.MonkeyPatch.context() as patch:
        for name, small in {"_BATCH_CELLS": 1, "_FEWEST_BATCH_ROWS": 7, "_SERIES_AT_ONCE": 6}.items():
            patch.setattr(batches, name, small)
        np.testing.assert_array_equal(model.fill(panel), apart)


@pytest.mark.parametrize("name", CAUSAL)
def test_absent_rows_are_gaps(name):
    model, panel = fitted(name, "median", True), Panel.of_series(series(np.arange(60.0), 1))
    present = ~np.isin(np.arange(60), [9, *range(20, 35)])
    panel = panel.hiding(scattered((60, 3), 0.4) | ~present[:, None])
    np.testing.assert_array_equal(model.fill(rows_of(panel, present)[0]), model.fill(panel)[present])


@every_model
def test_the_state_does_not_grow_and_outlasts_silence_and_absurd_readings(form):
    model, stream = fitted(*form), Stream()
    panel = Panel.of_series(series(np.arange(300.0), 1)).hiding(scattered((300, 3), 0.3))
    panel.values[100:110, :2], panel.times[200:] = 1e200, panel.times[200:] + 1e9
    advanced(model, panel.stretch(slice(1)), stream)
    shapes = {name: part.shape for name, part in stream.parts.items()}
    assert np.isfinite(advanced(model, panel.stretch(slice(1, None)), stream)).all()
    assert {name: part.shape for name, part in stream.parts.items()} == shapes


def test_a_row_out_of_order_is_refused_and_changes_nothing():
    model, stream, panel = fitted("gaussian", "median", True), Stream(), Panel.of_series(series(np.arange(9.0), 1))
    advanced(model, panel, stream)
    before = copy.deepcopy(stream)
    with pytest.raises(DataError, match="later than those already seen"):
        advanced(model, panel.stretch(slice(8, 9)), stream)
    np.testing.assert_equal(stream.parts, before.parts)


def test_the_stream_of_another_model_is_refused():
    stream = Stream({"last": np.zeros((1, 7))})
    with pytest.raises(DataError, match="does not belong"):
        advanced(fitted("locf", "median", True), Panel.of_series(np.ones((2, 3))), stream)


def test_locf_starts_from_the_fitted_mean():
    model = fit("locf", Panel.of_series(np.array([1.0, 3.0])))
    assert model.fill(Panel.of_series(np.array([np.nan, 7, np.nan]))).ravel().tolist() == [2, 7, 7]


@pytest.mark.parametrize("name", ["gaussian", "weave"])
@settings(max_examples=12)
@given(live_panels())
def test_any_clean_panel_can_be_fitted(name, panel):
    panel.values[0], panel.values[-1] = 1, 2
    if panel.rows > 1:
        assert np.isfinite(fit(name, panel).fill(panel)).all()


def test_too_little_data_falls_back_on_locf_and_says_so():
    assert "carried forward" in fit("weave", Panel.of_series(np.arange(5.0))).notes[0]


@pytest.mark.parametrize("name", ["linear", "mean", "spline"])
def test_other_methods_refuse(name):
    with pytest.raises(OptionError, match=f"{name} looks at later rows.*weave, gaussian or locf"):
        FILLERS.resolve(name).causal_form()
