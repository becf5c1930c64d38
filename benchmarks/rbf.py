"""The speed of MIM-RBFNN: a training step against the dense autograd form.

    python benchmarks/rbf.py [--data FOLDER]

Needs the extra ``neural``. Both forms run in one process, on the same cores and the same bases.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from gapweave.core.panel import Panel
from gapweave.core.scaling import Scaler
from gapweave.core.threads import MOST_THREADS, thread_pool
from gapweave.experiments.cases import CASES
from gapweave.methods.rbf.method import MimRbfnn
from gapweave.methods.rbf.stages import Fit

DENSE_STAGE_INTERVAL = 10


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def dense_step(fit: Fit, bases: np.ndarray, dtype: torch.dtype) -> float:
    """The best time of three steps that form the rows x bases matrix and differentiate through it."""
    times, residual, mask = (torch.tensor(part, dtype=dtype) for part in (fit.times, fit.residual, fit.observed))
    parameters = [torch.tensor(part, dtype=dtype, requires_grad=True) for part in (*bases[:, :2].T, bases[:, 2:])]
    centres, widths, weights = parameters
    optimiser = torch.optim.SGD(parameters, lr=1e-6)

    def step() -> None:
        optimiser.zero_grad()
        heights = torch.exp(-(((times[:, None] - centres) / widths) ** 2))
        (mask * (heights @ weights - residual)).square().sum().backward()
        optimiser.step()

    return min(seconds(step) for _ in range(3))


def compare_steps(panel: Panel, stages: int) -> None:
    """Our cost depends on the widths, which shrink as the fit goes on, so it is averaged over all the stages."""
    method = MimRbfnn(plateau=0)
    scaled = panel.with_values(Scaler.standard(panel.values).apply(panel.values))
    fit = Fit.begin(scaled, method, np.random.default_rng(0))
    ours, dense = [], {torch.float64: [], torch.float32: []}
    with thread_pool() as pool:
        for stage in range(stages):
            rows = fit.worst_rows(np.abs(fit.residual).sum(axis=1), method.bases_a_stage(panel.sizes))
            if stage % DENSE_STAGE_INTERVAL == 0:
                for dtype, times in dense.items():
                    times.append(dense_step(fit, fit.starting_bases(rows), dtype))
            ours.append(seconds(partial(fit.train, fit.starting_bases(rows), fit.clusters(rows), pool)) / method.steps)
            fit.add_stage(rows, pool)
    print("| A step on air quality | ms | Times ours |\n|---|---|---|")
    print(f"| Ours, float64, mean of {stages} stages | {1e3 * np.mean(ours):.3f} | 1 |")
    print(f"| Ours, slowest stage | {1e3 * max(ours):.3f} | {max(ours) / np.mean(ours):.1f} |")
    for dtype, times in dense.items():
        print(f"| Dense autograd, {dtype} | {1e3 * np.mean(times):.1f} | {np.mean(times) / np.mean(ours):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder that holds the data sets; by default they are downloaded")
    panel = CASES["air-quality"][1](parser.parse_args().data).panel
    torch.set_num_threads(min(torch.get_num_threads(), MOST_THREADS))
    stages = MimRbfnn().fit(panel, np.random.default_rng(0)).function.stages.max()
    compare_steps(panel, stages)


if __name__ == "__main__":
    main()
