"""Causal fills of the Beijing air-quality data, beside cafe-impute and statsmodels. Needs the extra ``bench``.

python benchmarks/causal.py [--data FOLDER] [--years 10]

Each method is fitted on the first half, runs over the whole table, and is scored on the second half. Single rows are
then timed, in a new stream, in one that has seen the table so many times, and as arrays with a model fitted to an
array. cafe-impute learns as it goes, and has no way to continue a stream.
"""

import argparse
import time
from pathlib import Path

import cafe
import numpy as np
import pandas as pd
from statsmodels.tsa.api import VAR
from statsmodels.tsa.statespace.mlemodel import MLEModel

import gapweave as gw
from gapweave.experiments.datasets import air_quality

TIMED_ROWS = 200


class TwoLagFilter:
    """statsmodels' Kalman filter for a VAR(2), fitted to the interpolated table."""

    def fit(self, table):
        self.mean, width = table.mean().to_numpy(), table.shape[1]
        fitted = VAR(table.interpolate(limit_direction="both").to_numpy() - self.mean).fit(2, trend="n")
        self.matrices = {
            "design": np.eye(width, 2 * width),
            "selection": np.eye(2 * width, width),
            "transition": np.vstack([np.hstack(fitted.coefs), np.eye(width, 2 * width)]),
            "state_cov": fitted.sigma_u,
        }
        self.state = self.start = np.zeros(2 * width), np.eye(2 * width) * table.var().mean()
        return self

    def transform(self, table):
        return self._filter(table, self.start)[0]

    def update(self, table):
        filled, self.state = self._filter(table, self.state)
        return filled

    def _filter(self, table, state):
        width = table.shape[1]
        model = MLEModel(np.asarray(table) - self.mean, 2 * width, k_posdef=width, **self.matrices)
        model.initialize_known(*state)
        result = model.ssm.filter()
        following = result.predicted_state[:, -1].copy(), result.predicted_state_cov[..., -1].copy()
        return result.filtered_state[:width].T + self.mean, following


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def row_times(imputer, table, years):
    """The median milliseconds of a one-row update, in the first year of a stream and after so many."""
    medians, span = [], table.index[-1] - table.index[0] + pd.Timedelta("1h")
    for year in range(years + 1):
        rows = table.set_axis(table.index + year * span)
        if year in (0, years):
            seconds = [timed(imputer.update, rows.iloc[[row]])[1] for row in range(TIMED_ROWS)]
            medians.append(f"{1000 * np.median(seconds):.2f}")
            rows = rows.iloc[TIMED_ROWS:]
        imputer.update(rows)
    return medians


def array_row_time(imputer, table, half):
    """The same for rows of an array."""
    rows = table.to_numpy()
    imputer = imputer if isinstance(imputer, TwoLagFilter) else imputer.fit(rows[:half])
    return f"{1000 * np.median([timed(imputer.update, rows[[row]])[1] for row in range(TIMED_ROWS)]):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the data set (default: download it)")
    parser.add_argument("--years", type=int, default=10, help="how old the late stream is")
    options = parser.parse_args()
    gappy, truth = air_quality(options.data)
    half, scored = len(gappy) // 2, (gappy.isna() & truth.notna()).to_numpy(copy=True)
    scored[:half] = False

    def error(filled):
        return f"{np.abs(np.asarray(filled) - truth.to_numpy())[scored].mean():.2f}"

    # The first run of all compiles the loops.
    gw.Imputer(causal=True).fit_transform(gappy.iloc[:200, :3])
    imputers = {f"`{name}`": gw.Imputer(method=name, causal=True) for name in ("weave", "gaussian", "locf")}
    imputers["statsmodels, two-lag Kalman filter"] = TwoLagFilter()
    print("| Method | MAE | Fit, s | Whole pass, s | One row, early, ms | Late, ms | Of an array, ms |")
    print("|---" * 7 + "|")
    for name, imputer in imputers.items():
        fit_seconds = timed(imputer.fit, gappy.iloc[:half])[1]
        filled, seconds = timed(imputer.transform, gappy)
        early, late = row_times(imputer, gappy, max(options.years, 1))
        times = f"{fit_seconds:.2f} | {seconds:.2f} | {early} | {late} | {array_row_time(imputer, gappy, half)}"
        print(f"| {name} | {error(filled)} | {times} |", flush=True)
    mean, deviation = gappy.iloc[:half].mean().to_numpy(), gappy.iloc[:half].std().to_numpy()
    filled, seconds = timed(cafe.impute, (gappy.to_numpy() - mean) / deviation)
    print(f"| cafe-impute | {error(filled * deviation + mean)} | | {seconds:.2f} | | | |")


if __name__ == "__main__":
    main()
