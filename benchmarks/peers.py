"""The peers' fills, each at the settings that docs/benchmarks.md states."""

import contextlib
import logging
import sys
import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

# PyPOTS prints a banner when it is imported.
with contextlib.redirect_stdout(sys.stderr):
    import torch
    from pypots import imputation

logging.disable(logging.WARNING)
SAITS_SIZES = {"n_layers": 2, "d_model": 128, "n_heads": 4, "d_k": 32, "d_v": 32, "d_ffn": 128}


def iterative_imputer(values):
    with warnings.catch_warnings(action="ignore"):
        return IterativeImputer(random_state=0).fit_transform(values)


def pypots_windows(model, windows, epochs, **sizes):
    """Fill a (window, row, column) array, standardised by column."""
    mean, deviation = np.nanmean(windows, axis=(0, 1)), np.nanstd(windows, axis=(0, 1))
    data = {"X": (windows - mean) / deviation}
    torch.manual_seed(0)
    network = model(*windows.shape[1:], **sizes, batch_size=32, epochs=epochs, device="cpu", verbose=False)
    network.fit(data)
    return network.impute(data) * deviation + mean


def brits(values, window=36, stride=12):
    """Overlapping windows, with their fills averaged."""
    starts = np.unique(np.append(np.arange(0, len(values) - window, stride), len(values) - window))
    windows = sliding_window_view(values, window, axis=0)[starts].transpose(0, 2, 1)
    fills = pypots_windows(imputation.BRITS, windows, epochs=100, rnn_hidden_size=64)
    rows = (starts[:, None] + np.arange(window)).ravel()
    total = np.zeros_like(values)
    np.add.at(total, rows, fills.reshape(len(rows), -1))
    return total / np.bincount(rows)[:, None]


def saits(records, epochs):
    return pypots_windows(imputation.SAITS, records, epochs, **SAITS_SIZES)
