"""The networks beside PyPOTS: windows trained per second, and the error after the same training.

    python benchmarks/networks.py [--data FOLDER] [--epochs N]

Needs the extras ``neural`` and ``bench``. Both libraries run in one process on the air-quality data, with the same
sizes, batches, epochs and constant learning rate. Only the epochs are timed, not what either does before the first.
"""

import argparse
import contextlib
import logging
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from gapweave.core.panel import Floats, Panel
from gapweave.core.scaling import Scaler
from gapweave.experiments.cases import CASES
from gapweave.methods.neural.base import NeuralMethod
from gapweave.methods.neural.methods import Brits, MRnn, Saits

# PyPOTS prints a banner when it is imported.
with contextlib.redirect_stdout(sys.stderr):
    from pypots import imputation, optim

WINDOW, BATCH = 36, 32


def saits_pair(width: int, epochs: int) -> tuple[Saits, type, dict[str, float]]:
    sizes = {"n_layers": 2, "d_model": width, "n_heads": 4, "d_k": width // 4, "d_v": width // 4, "d_ffn": 128}
    method = Saits(hidden=width, dropout=0.1, epochs=epochs, learning_rate=1e-3)
    return method, imputation.SAITS, sizes | {"dropout": method.dropout}


# Each method, and its PyPOTS class with the same sizes.
PAIRS = {
    "`brits`": (Brits(hidden=64, epochs=20, learning_rate=1e-3), imputation.BRITS, {"rnn_hidden_size": 64}),
    "`m-rnn`": (MRnn(epochs=4, learning_rate=1e-2, held_out=0), imputation.MRNN, {"rnn_hidden_size": 10}),
    "`saits`, default width": saits_pair(64, epochs=12),
    "`saits`, authors' width": saits_pair(256, epochs=8),
}


def ours(method: NeuralMethod, panel: Panel) -> Floats:
    return method.fit(panel, np.random.default_rng(0)).fill(panel)


def theirs(method: NeuralMethod, panel: Panel, peer: type, sizes: dict[str, float]) -> Floats:
    scaler = Scaler.standard(panel.values)
    if isinstance(method, MRnn):
        lowest = np.nanmin(panel.values, axis=0)
        scaler = Scaler(lowest, np.nanmax(panel.values, axis=0) - lowest)
    windows = {"X": scaler.apply(panel.values).reshape(-1, WINDOW, panel.columns)}
    torch.manual_seed(0)
    training = {"batch_size": BATCH, "epochs": method.epochs, "optimizer": optim.Adam(method.learning_rate)}
    model = peer(n_steps=WINDOW, n_features=panel.columns, **sizes, **training, device="cpu", verbose=False)
    model.fit(windows)
    return scaler.undo(model.impute(windows).reshape(panel.values.shape))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder that holds the data sets (default: download them)")
    parser.add_argument("--epochs", type=int, help="train this long, for a fuller comparison of the errors")
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    case = CASES["air-quality"][1](options.data)
    windows = case.panel.rows // WINDOW
    panel = case.panel.stretch(slice(0, windows * WINDOW))
    scored = case.scored[: panel.rows]
    updates_per_epoch = -(-windows // BATCH)
    updated_at: list[float] = []
    register_optimizer_step_post_hook(lambda *_: updated_at.append(time.perf_counter()))

    def measure(fills: Floats) -> tuple[float, float]:
        """Windows a second in the median epoch of the run that gave these fills, and their error."""
        seconds = np.median(np.diff(updated_at[::updates_per_epoch]))
        updated_at.clear()
        return windows / seconds, np.abs(fills[scored] - case.truth[: scored.sum()]).mean()

    print(f"{windows} windows of {WINDOW} x {panel.columns}, {torch.get_num_threads()} thread(s)\n")
    print("| Method | Epochs | Windows/s | PyPOTS | Ratio | MAE | PyPOTS |\n|---|---|---|---|---|---|---|")
    for name, (method, *peer) in PAIRS.items():
        epochs = max(options.epochs or method.epochs, 2)
        method = replace(
            method, window=WINDOW, batch=BATCH, epochs=epochs, max_updates=None, patience=None, anneal=False
        )
        speed, error = measure(ours(method, panel))
        peer_speed, peer_error = measure(theirs(method, panel, *peer))
        speeds = f"{speed:.0f} | {peer_speed:.0f} | {speed / peer_speed:.2f}"
        print(f"| {name} | {epochs} | {speeds} | {error:.1f} | {peer_error:.1f} |", flush=True)


if __name__ == "__main__":
    main()
