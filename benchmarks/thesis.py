"""The speed of the thesis chapter's fillers: growth with the rows, and against statsmodels and csaps.

    python benchmarks/thesis.py [--cpu]

Needs the extra ``bench``. The series is a noisy daily cycle on a random walk, with a fifth of it hidden.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from csaps import csaps
from statsmodels.tsa.statespace.structural import UnobservedComponents

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.experiments.thesis.protocol import EIGHT

SIZES = (10_000, 100_000)
SECONDS_A_FIGURE = 1.5


def generated(rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    values = np.sin(np.arange(rows) * np.pi / 12) + np.cumsum(rng.normal(0, 0.05, rows)) + rng.normal(0, 0.2, rows)
    return np.where(rng.random(rows) < 0.2, np.nan, values)


def local_linear_trend(values: np.ndarray) -> np.ndarray:
    return UnobservedComponents(values, "local linear trend").fit(disp=False).smoothed_state[0]


def peer_spline(values: np.ndarray) -> np.ndarray:
    missing, filled = np.isnan(values), values.copy()
    filled[missing] = csaps(np.flatnonzero(~missing), values[~missing], np.flatnonzero(missing), smooth=0.99)
    return filled


def bare_spline(values: np.ndarray) -> np.ndarray:
    panel = Panel.of_series(values)
    return gw.methods.Spline().fit(panel, np.random.default_rng(0)).fill(panel)


def best_times(work: Callable[[np.ndarray], object], clock: Callable[[], float]) -> np.ndarray:
    """For each size, the best of as many runs as fit in the allowance, once imports and compilation are done."""
    work(generated(300))
    best = []
    for rows in SIZES:
        timer, times = timeit.Timer(partial(work, generated(rows)), timer=clock), []
        while sum(times) < SECONDS_A_FIGURE and len(times) < 20:
            times.append(timer.timeit(1))
        best.append(min(times))
    return np.array(best)


def report(title: str, peer: str, works: dict[str, Callable[[np.ndarray], object]], clock: Callable[[], float]) -> None:

    small, large = (f"{rows:,} rows" for rows in SIZES)
    print(f"| {title} | ms, {small} | ms, {large} | Growth | Over {peer}, {small} | {large} |\n{'|---' * 6}|")
    times = {name: best_times(work, clock) for name, work in works.items()}
    for name, (first, second) in times.items():
        ratios = " | ".join(f"{ratio:.2g}" for ratio in times[name] / times[peer])
        print(f"| {name} | {1e3 * first:,.1f} | {1e3 * second:,.1f} | {second / first:.1f} | {ratios} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a machine that is not quiet")
    clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    fills = {f"`{name}`": partial(gw.fill, method=name) for name in EIGHT}
    report("`gw.fill`", "statsmodels", {"statsmodels": local_linear_trend, **fills}, clock)
    splines = {"csaps": peer_spline, "`gw.fill`": fills["`spline`"], "The method alone": bare_spline}
    report("The smoothing spline", "csaps", splines, clock)


if __name__ == "__main__":
    main()
