"""The networks trained on a GPU, beside the same on the CPU: python benchmarks/devices.py [--device cuda]

Needs the extra ``neural``. Every fit is in a process of its own, on one CPU thread.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from inputs import SHAPES

from gapweave.core.panel import Panel
from gapweave.methods.registry import FILLERS

NETWORKS = {
    "`mirnn-cf`": ("mirnn-cf", {}),
    "`mirnn-cf`, published": ("mirnn-cf", {"variant": "published"}),
    "`brits`": ("brits", {}),
    "`m-rnn`": ("m-rnn", {}),
    "`saits`": ("saits", {}),
    "`saits`, the authors' size": ("saits", {"hidden": 256, "dropout": 0.1, "batch": 128, "learning_rate": 1e-3}),
}
PANEL = Panel.of_series(SHAPES["usual"].gappy(0).to_numpy())
TRUTH = SHAPES["usual"].truth(0).to_numpy()


def fit(name, settings, device):
    import torch

    torch.set_num_threads(1)
    method = FILLERS.method_class(name)
    method(**settings, device=device, max_updates=1).fit(PANEL, np.random.default_rng(0))
    start = time.perf_counter()
    model = method(**settings, device=device).fit(PANEL, np.random.default_rng(0))
    return model, time.perf_counter() - start


def fills(model):
    return model.fill(PANEL)[~PANEL.observed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    spawn = get_context("spawn")
    # One fit at a time on the device, since they would otherwise slow each other.
    with (
        ProcessPoolExecutor(max(os.cpu_count() // 2, 1), spawn, max_tasks_per_child=1) as cores,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as accelerator,
    ):
        runs = {
            label: [cores.submit(fit, *network, "cpu"), *(accelerator.submit(fit, *network, device) for _ in range(2))]
            for label, network in NETWORKS.items()
        }
        print(f"| Method | MAE, cpu | MAE, {device} | Seconds, cpu | Seconds, {device} | A second fit differs by |")
        print("|---" * 6 + "|")
        for label, fits in runs.items():
            models, seconds = zip(*(each.result() for each in fits), strict=True)
            on_cpu, first, second = map(fills, models)
            errors = " | ".join(f"{np.abs(each - TRUTH[~PANEL.observed]).mean():.3f}" for each in (on_cpu, first))
            repeat = np.abs(first - second).max()
            print(f"| {label} | {errors} | {seconds[0]:.0f} | {seconds[1]:.0f} | {repeat:.2g} |", flush=True)


if __name__ == "__main__":
    main()
