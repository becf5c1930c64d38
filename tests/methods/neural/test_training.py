import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from gapweave.core.errors import MissingExtraError, OptionError
from gapweave.core.panel import Panel
from gapweave.core.progress import listening
from gapweave.methods.neural.brits import BritsNetwork
from gapweave.methods.neural.methods import Brits, MirnnCf, MRnn, Saits
from gapweave.methods.neural.training import train
from gapweave.methods.neural.windows import Examples
from gapweave.methods.rbf.method import MimRbfnn, RbfModel

SMALL = {"window": 8, "hidden": 8, "epochs": 2}
METHODS = {
    "brits": Brits(**SMALL),
    "held-out": MirnnCf(**SMALL, rounds=2),
    "published": MirnnCf(**SMALL, variant="published"),
    "m-rnn": MRnn(**SMALL),
    "saits": Saits(**SMALL, layers=1, heads=2, feed_forward=8, dropout=0.1),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def waves(rows=200):
    rng = np.random.default_rng(0)
    truth = 50 + 10 * np.sin(np.arange(rows)[:, None] / 6 + [0, 0.5, 1]) + rng.normal(0, 0.3, (rows, 3))
    return Panel.of_series(truth).hiding(rng.random(truth.shape) < 0.2), truth


def fit(method, panel, seed=0):
    return method.fit(panel, np.random.default_rng(seed))


@every_method
def test_learns_far_more_than_the_mean_and_knows_its_error(method):
    panel, truth = waves()
    model = fit(replace(method, epochs=120, learning_rate=0.02), panel)
    error = np.abs(model.fill(panel) - truth)[~panel.observed].mean()
    assert error < 0.25 * np.abs(truth - 50).mean()
    practice = model.calibration.practice
    assert 0.5 < np.abs(practice.fill - practice.truth).mean() / error < 3


@every_method
def test_all_randomness_comes_from_the_given_generator(method):
    panel, _ = waves(60)
    before = torch.get_rng_state()
    first, again, other = (fit(method, panel, seed).fill(panel) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


@every_method
@pytest.mark.parametrize("sizes", [[3], [1, 1, 1], [1, 20, 3]])
def test_groups_may_be_shorter_than_a_window(method, sizes):
    values = np.random.default_rng(0).normal(size=(sum(sizes), 2))
    values[0, 0] = values[-1, 1] = np.nan
    panel = Panel.joined([Panel.of_series(group) for group in np.split(values, np.cumsum(sizes)[:-1])])
    model = fit(method, panel)
    assert np.isfinite(model.fill(panel)).all()
    assert np.isfinite(model.fill(Panel.of_series(np.full((30, 2), np.nan)))).all()
    assert "too few observations" in model.notes[0]


@every_method
def test_one_groups_fill_does_not_depend_on_the_next(method):
    panel, _ = waves(60)
    model, first = fit(method, panel), panel.stretch(slice(0, 5))
    together = model.fill(Panel.joined([first, panel.stretch(slice(20, 60))]))
    np.testing.assert_allclose(together[:5], model.fill(first), rtol=1e-4)


def test_training_moves_the_decays_and_keeps_the_diagonal_zero():
    panel, _ = waves(60)
    short, long = (fit(replace(METHODS["published"], epochs=epochs), panel).inner.trained.weights for epochs in (1, 5))
    assert not np.diagonal(long["feature"], axis1=1, axis2=2).any()
    assert all(not np.array_equal(short[name], long[name]) for name in ("state_decay", "column_decay"))


@pytest.mark.parametrize("variant", ["held-out", "published"])
def test_cells_that_score_the_network_reach_neither_it_nor_its_curve(variant, monkeypatch):
    seen = {}

    def spy(network, window, training_sets, validation, settings, rng):
        seen.update(training_sets=training_sets, validation=validation)
        return train(network, window, training_sets, validation, settings, rng)

    monkeypatch.setattr("gapweave.methods.neural.training.train", spy)
    monkeypatch.setattr(RbfModel, "curve", lambda _, panel: panel.observed.astype(float))
    fit(METHODS[variant], waves()[0])
    set_aside = ~np.isnan(seen["validation"].targets)
    assert set_aside.any()
    assert not seen["validation"].curve[set_aside].any()
    for examples in seen["training_sets"]:
        asked = ~np.isnan(examples.targets)
        np.testing.assert_array_equal(examples.curve, examples.inputs.observed)
        assert not ((examples.inputs.observed | asked) & set_aside).any()
        assert (examples.inputs.observed & asked).any() == (variant == "published")


@pytest.mark.parametrize("held_out", [0, 0.2])
def test_mrnn_is_scored_on_cells_that_it_is_not_given(held_out):
    panel, _ = waves(2000)
    for examples in MRnn(held_out=held_out).training_sets(panel, ~panel.observed, np.random.default_rng(0)):
        np.testing.assert_array_equal(examples.targets, panel.values)
        assert 1 - examples.inputs.observed.sum() / panel.observed.sum() == pytest.approx(held_out, abs=0.05)


def test_the_reference_function_is_fitted_to_the_raw_values():
    panel, rbf = waves(60)[0], MimRbfnn.reference(steps=5, tolerance=0.5)
    model = fit(MirnnCf(**SMALL, variant="published", rbf=rbf, patience=None), panel)
    curve = model.inner.continuous.curve(panel.with_values(model.scaler.apply(panel.values)))
    np.testing.assert_allclose(model.scaler.undo(curve), fit(rbf, panel).fill(panel), atol=1e-6)


def test_early_stopping_returns_the_best_weights():
    panel = Panel.of_series(np.ones((4, 1)))
    # The more the network learns to answer 1, the worse it answers this.
    validation = Examples(panel, -panel.values)

    def trained(epochs):
        settings = Brits(epochs=epochs, patience=1, anneal=False, learning_rate=1e-3)
        return train(BritsNetwork(1, 2), 4, [Examples.of(panel)], validation, settings, np.random.default_rng(0))

    stopped, at_first_check = trained(1000), trained(50)
    assert (stopped.updates, stopped.stopped_early, at_first_check.stopped_early) == (100, True, False)
    np.testing.assert_equal(stopped.weights, at_first_check.weights)


@pytest.mark.parametrize(("max_updates", "expected"), [(None, 10), (7, 7)])
def test_progress_counts_the_bounded_updates(max_updates, expected):
    reports = []
    with listening(lambda *report: reports.append(report)):
        model = fit(Brits(**SMALL, batch=5, patience=None, max_updates=max_updates), waves()[0])
    assert reports == [("Training", done, expected) for done in range(expected + 1)]
    assert model.calibration is None


def test_trains_inside_a_users_no_grad_block():
    panel, _ = waves(40)
    with torch.no_grad():
        inside = fit(METHODS["brits"], panel).fill(panel)
    np.testing.assert_array_equal(inside, fit(METHODS["brits"], panel).fill(panel))


@pytest.mark.parametrize(
    ("method", "setting", "value"),
    [
        (Brits, "window", 1),
        (Brits, "epochs", 2.5),
        (Brits, "patience", 0),
        (Brits, "batch", True),
        (MRnn, "learning_rate", float("nan")),
        (MRnn, "device", 0),
        (MRnn, "held_out", 0.9),
        (MirnnCf, "variant", "best"),
        (MirnnCf, "rbf", "mim-rbfnn"),
        (Saits, "hidden", 30),
        (Saits, "dropout", 1),
    ],
)
def test_a_bad_setting_is_named(method, setting, value):
    with pytest.raises(OptionError, match=f"setting {setting} .*not {value!r}"):
        method(**{setting: value})


@pytest.mark.parametrize("device", ["abacus", "cuda:99", "meta"])
def test_an_unusable_device_is_named(device):
    with pytest.raises(OptionError, match=device):
        fit(Brits(device=device), waves(20)[0])


@every_method
def test_without_torch_the_error_gives_the_install_command(method, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[neural\]"'):
        fit(method, waves(20)[0])


def test_settings_do_not_import_torch():
    code = "import sys, gapweave as gw; gw.methods.MirnnCf(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("method", [Brits(), MirnnCf(), MirnnCf(variant="published"), MRnn(), Saits(dropout=0.1)])
def test_every_tensor_follows_the_weights_to_their_device(method):
    """The device "meta" computes nothing but, like a GPU, refuses tensors that were left on the CPU."""
    rng = np.random.default_rng(0)
    panel = Panel.of_series(rng.normal(size=(8, 2)))
    network = method.network(panel, 4)
    weights = {
        name: torch.tensor(array, dtype=torch.float32, device="meta", requires_grad=True)
        for name, array in network.initial_weights(rng).items()
    }
    batch = Examples(panel, panel.values, curve=panel.values).batch(np.arange(8).reshape(2, 4).T)
    network.loss(weights, batch, rng).backward()
    assert all(weight.grad.is_meta for weight in weights.values())
    assert network.estimate(weights, batch).is_meta
