"""Each network against its equations, written out for one window and one direction at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from gapweave.methods.neural.brits import BritsNetwork
from gapweave.methods.neural.mirnn import HeldOutMirnn, PublishedMirnn
from gapweave.methods.neural.mrnn import MrnnNetwork
from gapweave.methods.neural.saits import SaitsNetwork
from gapweave.methods.neural.windows import WindowBatch

STEPS, WINDOWS, COLUMNS, HIDDEN = 5, 2, 3, 4
BRITS = BritsNetwork(COLUMNS, HIDDEN)
PUBLISHED = PublishedMirnn(COLUMNS, HIDDEN)
HELD_OUT = HeldOutMirnn(COLUMNS, HIDDEN)
MRNN = MrnnNetwork(COLUMNS, HIDDEN, lowest=np.array([-2.0, -1.0, -3.0]), span=np.array([4.0, 5.0, 4.0]))
SAITS = SaitsNetwork(COLUMNS, HIDDEN, window=STEPS, layers=2, heads=2, feed_forward=3, dropout=0.25)
OFF_DIAGONAL = 1 - np.eye(COLUMNS)


def name_of(network):
    return type(network).__name__


@pytest.fixture
def batch():
    rng = np.random.default_rng(1)
    values, curve = rng.normal(size=(2, STEPS, WINDOWS, COLUMNS))
    values[rng.random(values.shape) < 0.4] = np.nan
    times = np.array([[0, 1, 2, 3, 4], [0, 0.5, 2, 2.25, 6]]).T
    return WindowBatch(values, times, values, curve)


def random_weights(network):
    """No weight keeps a special starting value, behind which a mistake could hide."""
    rng = np.random.default_rng(2)
    return {name: torch.tensor(rng.normal(0, 0.6, start.shape)) for name, start in network.initial_weights(rng).items()}


def readings(batch):
    """For each direction and window: the values, mask, time gaps and curve, in reading order."""
    for direction, window in np.ndindex(2, WINDOWS):
        order = slice(None, None, -1 if direction else 1)
        values, times = batch.values[order, window], batch.times[order, window]
        mask = 1.0 - np.isnan(values)
        gaps = np.zeros_like(mask)
        for step in range(1, STEPS):
            gaps[step] = abs(times[step] - times[step - 1]) + (1 - mask[step - 1]) * gaps[step - 1]
        yield direction, window, (np.nan_to_num(values), mask, gaps, batch.curve[order, window])


def torch_cell(cell, from_input, input_bias, from_state, state_bias):
    parts = {"weight_ih": from_input, "bias_ih": input_bias, "weight_hh": from_state, "bias_hh": state_bias}
    cell.double().load_state_dict({name: torch.tensor(part) for name, part in parts.items()})
    return cell.requires_grad_(False)


def recurrent_oracle(network, weights, batch):
    """(stage, direction, step, window, column), with torch's own cells."""
    result = np.zeros((4, 2, STEPS, WINDOWS, COLUMNS))
    for direction, window, rows in readings(batch):
        w = {name: (part[direction].squeeze(0) if part.ndim == 3 else part).numpy() for name, part in weights.items()}
        cell_weights = np.vstack([w["cell_values"], w["cell_mask"]]).T, w["cell_mask_bias"], w["cell_state"].T
        if network is BRITS:
            order = np.arange(4 * HIDDEN).reshape(4, -1)[[0, 1, 3, 2]].ravel()
            parts = *(part[order] for part in cell_weights), np.zeros(4 * HIDDEN)
            cell = torch_cell(torch.nn.LSTMCell(2 * COLUMNS, HIDDEN), *parts)
        else:
            cell = torch_cell(torch.nn.GRUCell(2 * COLUMNS, HIDDEN), *cell_weights, w["cell_state_bias"])
        state, memory = np.zeros(HIDDEN), torch.zeros(HIDDEN).double()
        for step, (x, m, gap, curve) in enumerate(zip(*rows, strict=True)):
            decayed = state * np.exp(-np.maximum(0, gap @ w["state_decay"] + w["state_decay_bias"]))
            history = second = (decayed if network is BRITS else state) @ w["history"] + w["history_bias"]
            if network is PUBLISHED:
                second = curve @ w["curve"] + np.where(m, x, history) @ w["row"] + w["curve_bias"]
            if network is HELD_OUT:
                distance = np.maximum(gap, 1) + STEPS * (rows[1][:step].sum(axis=0) == 0)
                share = expit(w["curve_share"] * np.log(distance) + w["curve_share_bias"])
                second = history + (1 - m) * share * (curve - history)
            feature = np.where(m, x, second) @ (w["feature"] * OFF_DIAGONAL) + w["feature_bias"]
            column_decay = np.exp(-np.maximum(0, gap * w["column_decay"] + w["column_decay_bias"]))
            beta = expit(np.append(column_decay, m) @ w["share"] + w["share_bias"])
            final = beta * feature + (1 - beta) * (second if network is HELD_OUT else history)
            row, decayed = torch.tensor(np.append(np.where(m, x, final), m)), torch.tensor(decayed)
            state, memory = cell(row, (decayed, memory)) if network is BRITS else (cell(row, decayed), memory)
            state = state.numpy()
            result[:, direction, step, window] = history, second, feature, final
    return result if network is PUBLISHED else result[[0, 2, 3]]


@pytest.mark.parametrize("network", [BRITS, PUBLISHED, HELD_OUT], ids=name_of)
def test_recurrent_stages_follow_the_equations(network, batch):
    weights = random_weights(network)
    stages = torch.stack(network.estimates(weights, batch))
    np.testing.assert_allclose(stages, recurrent_oracle(network, weights, batch), atol=1e-10)


@pytest.mark.parametrize("network", [BRITS, PUBLISHED], ids=name_of)
def test_published_losses_and_fills_follow_the_equations(network, batch):
    weights = random_weights(network)
    stages = recurrent_oracle(network, weights, batch)
    stages[:, 1] = stages[:, 1, ::-1].copy()
    missing = np.isnan(batch.values)
    errors = (np.nansum(np.abs(stages - batch.values), axis=(3, 4)) / ((~missing).sum(axis=(1, 2)) + 1e-5)).sum()
    forward, backward = stages[-1]
    if network is BRITS:
        expected = errors + 0.1 * np.mean(missing * np.abs(forward - backward))
    else:
        completed = [np.where(missing, estimate, batch.values) for estimate in (forward, backward)]
        expected = errors / STEPS + np.mean(np.abs(completed[0] - completed[1]))
    assert network.loss(weights, batch, None).item() == pytest.approx(expected)
    np.testing.assert_allclose(network.estimate(weights, batch), (forward + backward) / 2)


def test_held_out_directions_are_weighted_as_in_linear_interpolation(batch):
    values = np.ones_like(batch.values)
    values[1:4] = np.nan
    batch = replace(batch, values=values)
    weights = random_weights(HELD_OUT) | {"distance_power": torch.ones(COLUMNS).double()}
    forward, backward = HELD_OUT.estimates(weights, batch)[-1][:, :, 0].numpy()
    share = np.array([[0.25], [0.5], [0.75]])
    expected = (1 - share) * forward[1:4] + share * backward[::-1][1:4]
    np.testing.assert_allclose(HELD_OUT.estimate(weights, batch)[1:4, 0], expected)


def test_held_out_ignores_the_curve_where_it_was_fitted(batch):
    weights = random_weights(HELD_OUT)
    missing, before = np.isnan(batch.values), HELD_OUT.estimate(weights, batch)
    assert torch.equal(HELD_OUT.estimate(weights, replace(batch, curve=batch.curve + ~missing)), before)
    assert (HELD_OUT.estimate(weights, replace(batch, curve=batch.curve + missing)) != before)[missing].all()


def test_published_mirnn_without_its_curve_passes_the_first_completion_on(batch):
    weights = random_weights(PUBLISHED)
    weights["curve"][:] = weights["curve_bias"][:] = 0
    weights["row"][:] = torch.eye(COLUMNS)
    history, with_curve, *_ = (stage[0] for stage in PUBLISHED.estimates(weights, batch))
    np.testing.assert_allclose(with_curve, np.where(np.isnan(batch.values), history, batch.values))


@pytest.mark.parametrize("network", [BRITS, HELD_OUT, MRNN], ids=name_of)
def test_no_cell_informs_its_own_estimate(network, batch):
    weights = random_weights(network)
    before = network.estimate(weights, batch)
    for cell in map(tuple, np.argwhere(~np.isnan(batch.values))):
        values = batch.values.copy()
        values[cell] += 1
        after = network.estimate(weights, replace(batch, values=values))
        assert after[cell] == before[cell]
        assert not torch.equal(after, before)


def test_mrnn_interpolates_with_a_gru_for_each_column_and_direction(batch):
    weights = random_weights(MRNN)
    w = {name: part.numpy() for name, part in weights.items()}
    logits = np.zeros(batch.values.shape) + w["within_bias"] + np.log(-MRNN.lowest / (MRNN.lowest + MRNN.span))
    for direction, window, (x, m, gaps, _) in readings(batch):
        for column in range(COLUMNS):
            gru = direction * COLUMNS + column
            from_input, bias = w["cell_input"][gru], w["cell_state_bias"][gru, :, 0]
            cell = torch_cell(
                torch.nn.GRUCell(3, HIDDEN), from_input[:, :3], from_input[:, 3], w["cell_state"][gru], bias
            )
            state, row = None, np.zeros(3)
            for step in range(STEPS):
                state = cell(torch.tensor(row), state)
                logits[~step if direction else step, window, column] += w["within"][gru, 0] @ state.numpy()
                row = np.array([x[step, column], m[step, column], gaps[step, column] / STEPS])
    np.testing.assert_allclose(MRNN.estimates(weights, batch)[0], MRNN.lowest + MRNN.span * expit(logits), atol=1e-10)


def test_mrnn_second_stage_starts_near_its_first(batch):
    weights = {name: torch.tensor(part) for name, part in MRNN.initial_weights(np.random.default_rng(0)).items()}
    within, across = MRNN.estimates(weights, batch)
    assert (across - within).abs().max() < 0.1 * within.abs().max()


def test_saits_follows_the_equations(batch):
    weights = random_weights(SAITS)
    w = {name: part.numpy() for name, part in weights.items()}
    angles = np.arange(STEPS)[:, None] / np.array([1, 100])
    position = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(STEPS, HIDDEN)

    def linear(name, *inputs):
        return np.hstack(inputs) @ w[name] + w[f"{name}_bias"]

    def norm(name, e):
        return (e - e.mean(1, keepdims=True)) / np.sqrt(e.var(1, keepdims=True) + 1e-6) * w[name] + w[f"{name}_bias"]

    def block(name, x, m):
        e = linear(f"{name}.embed", x, m) + position
        for layer in (f"{name}.0", f"{name}.1"):
            rows = norm(f"{layer}.attention_norm", e)
            q, k, v = (np.stack(np.hsplit(rows @ w[f"{layer}.{part}"], 2)) for part in ("query", "key", "value"))
            attention = softmax(np.where(np.eye(STEPS), -np.inf, q @ k.mT / np.sqrt(2)), axis=-1)
            e = e + np.hstack(attention @ v) @ w[f"{layer}.merge"]
            e = e + linear(f"{layer}.contract", linear(f"{layer}.expand", norm(f"{layer}.feed_norm", e)).clip(0))
        return e, attention.mean(axis=0)

    for _, window, (x, m, *_) in list(readings(batch))[:WINDOWS]:
        first = linear("first.out", block("first", x, m)[0])
        encoded, attention = block("second", np.where(m, x, first), m)
        second = linear("second.out", linear("second.reduce", encoded).clip(0))
        eta = expit(linear("share", m, attention))
        np.testing.assert_allclose(SAITS.estimate(weights, batch)[:, window], eta * first + (1 - eta) * second)


def test_saits_attention_is_torchs_without_the_diagonal():
    weights, rows = random_weights(SAITS), torch.tensor(np.random.default_rng(0).normal(size=(STEPS, 1, HIDDEN)))
    output, shares = SAITS.attend(weights, "first.0", rows)
    parts = ((rows[:, 0] @ weights[f"first.0.{part}"]).view(STEPS, 2, 2) for part in ("query", "key", "value"))
    heads = torch.nn.functional.scaled_dot_product_attention(
        *(part.transpose(0, 1) for part in parts), attn_mask=~torch.eye(STEPS, dtype=torch.bool)
    )
    np.testing.assert_allclose(output[:, 0], torch.hstack(list(heads)) @ weights["first.0.merge"])
    np.testing.assert_allclose(shares.sum(-1), 1)
    assert not shares.diagonal(dim1=-2, dim2=-1).any()


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = SAITS.dropped(torch.ones(200, 201), np.random.default_rng(0))
    assert (dropped == 0).double().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("network", [BRITS, PUBLISHED, HELD_OUT, MRNN, SAITS], ids=name_of)
def test_gradients_match_finite_differences(network, batch):
    rng = np.random.default_rng(3)
    if network is HELD_OUT:
        batch = replace(batch, targets=np.where(np.isnan(batch.values), 0.5, np.nan))
    weights = {name: weight.requires_grad_() for name, weight in random_weights(network).items()}

    def loss(name, change):
        changed = weights | {name: weights[name] + change}
        if network is MRNN and name.startswith(("cell", "within")):
            # Its first stage learns from that stage's error alone.
            return network.estimates(changed, batch)[0].square().sum()
        return network.loss(changed, batch, np.random.default_rng(0))

    for name, weight in weights.items():
        change = torch.tensor(rng.normal(0, 1e-6, weight.shape))
        (gradient,) = torch.autograd.grad(loss(name, 0), weight)
        with torch.no_grad():
            expected = (loss(name, change) - loss(name, -change)).item() / 2
        assert gradient.any(), name
        assert (gradient * change).sum().item() == pytest.approx(expected, rel=1e-4, abs=1e-13), name
