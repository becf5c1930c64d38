import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.experiments.thesis.protocol import EIGHT
from gapweave.methods.registry import FILLERS


def waves(seed, rows=600):
    rng = np.random.default_rng(seed)
    truth = np.sin(np.arange(rows) / 5 + seed) + rng.normal(0, 0.15, rows)
    return truth, Panel.of_series(np.where(rng.random(rows) < 0.2, np.nan, truth))


@pytest.mark.parametrize("name", EIGHT)
def test_a_model_halves_the_error_of_the_mean_on_a_series_that_it_never_saw(name):
    truth, panel = waves(1)
    filled = FILLERS.method_class(name)().fit(waves(0)[1], np.random.default_rng(0)).fill(panel)[:, 0]
    hidden = ~panel.observed[:, 0]
    assert np.abs(filled - truth)[hidden].mean() < 0.5 * np.abs(truth)[hidden].mean()


@pytest.mark.parametrize("name", EIGHT)
def test_no_group_reads_another(name):
    """Forecasters rely on it when they fill many overlapping pasts at once."""
    first, second = waves(0)[1], waves(1)[1]
    model = FILLERS.method_class(name)().fit(first, np.random.default_rng(0))
    usual, changed = (model.fill(Panel.joined([first, second.with_values(k * second.values)])) for k in (1, -3))
    np.testing.assert_allclose(usual[: first.rows], changed[: first.rows], atol=1e-12)


@pytest.mark.parametrize("name", EIGHT)
@settings(max_examples=8)
@given(st.lists(st.lists(st.sampled_from([np.nan, np.nan, 0.0, 1.0, 2.5]), min_size=1, max_size=30), max_size=3))
def test_sparse_tied_and_ragged_groups_get_finite_fills(name, groups):
    panel = Panel.joined([Panel.of_series(np.array(group)) for group in (*groups, [0.0], [1.0], [np.nan])])
    assert np.isfinite(FILLERS.method_class(name)().fit(panel, np.random.default_rng(0)).fill(panel)).all()


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("spline", "smooth", 1.5),
        ("em-random", "window", 1),
        ("em-average", "draws", -1),
        ("regem-average", "least_residual", "low"),
        ("k-segments", "noise", 0),
        ("ocsfcm", "fuzziness", 1),
        ("wdc", "margins", ()),
    ],
)
def test_a_bad_setting_is_named(name, setting, value):
    with pytest.raises(gw.OptionError, match=setting):
        FILLERS.method_class(name)(**{setting: value})
