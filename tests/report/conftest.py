import matplotlib
import numpy as np
import pandas as pd
import pytest
from pictured import NAMES, hourly, stations

import gapweave as gw

matplotlib.use("Agg")


def irregular():
    table = hourly()
    return table.set_axis(table.index + pd.to_timedelta(np.random.default_rng(0).uniform(0, 50, 240), unit="min"))


def in_polars():
    import polars

    return polars.from_pandas(hourly().reset_index(names="time"))


def mistyped_year():
    table = hourly()
    return table.rename({table.index[-1]: pd.Timestamp("2052-03-10 23:00")})


SHAPES = {
    "one series": (lambda: hourly()["warmth"].rename(None), {}),
    "row order": (lambda: hourly().reset_index(drop=True), {}),
    "array": (lambda: hourly().to_numpy(), {}),
    "array of groups": (lambda: hourly().to_numpy().reshape(4, 60, 2), {}),
    "polars": (in_polars, {}),
    "irregular": (irregular, {}),
    "newest first": (lambda: hourly()[::-1], {}),
    "absent rows": (lambda: hourly().dropna(), {}),
    "clock change": (
        lambda: hourly().set_axis(pd.date_range("2025-10-22", periods=240, freq="h", tz="Europe/Rome")),
        {},
    ),
    "months": (lambda: hourly().set_axis(pd.period_range("1950-01", periods=240, freq="M")), {}),
    "durations": (lambda: hourly().set_axis(pd.timedelta_range(0, periods=240, freq="20ms")), {}),
    "decimal times": (lambda: hourly().assign(time=np.arange(240) / 10).reset_index(drop=True), {"time": "time"}),
    "mistyped year": (mistyped_year, {}),
    "repeated names": (lambda: hourly(names=("a", "a")), {}),
    "many columns": (lambda: hourly(60, range(305)), {}),
    "many groups": (lambda: np.tile(hourly()[:12].to_numpy(), (2000, 1, 1)), {}),
    "nothing to fill": (lambda: hourly().fillna(10.0), {}),
    "one row": (lambda: hourly()[:1], {}),
    "tiny": (lambda: np.array([5, np.nan]), {}),
    "empty and constant": (lambda: hourly().assign(empty=np.nan, level=[np.nan] + [0.0] * 239), {}),
    "huge and minute": (lambda: hourly() * [1e30, 1e-30], {}),
    "direction": (lambda: hourly() * 60 % 360, {"circular": "warmth"}),
    "states": (lambda: hourly().assign(mode=np.repeat(["on", "off", None, "on"], 60)), {"categorical": "mode"}),
    "register": (lambda: hourly().cumsum(), {"cumulative": "damp"}),
    "suspects": (hourly, {"valid": {"damp": (8, 12)}}),
    "some left": (hourly, {"max_gap": 3, "columns": "warmth"}),
    "forecast": (lambda: stations("ab"), {"by": "station", "horizon": 6}),
}


@pytest.fixture(scope="session", params=SHAPES)
def any_result(request):
    make, keywords = SHAPES[request.param]
    return gw.reconstruct(make(), "linear", **keywords)


@pytest.fixture(scope="session")
def result():
    return gw.reconstruct(hourly(), "gaussian", horizon=12)


@pytest.fixture(scope="session")
def oddly_named():
    table = stations(NAMES[:2]).rename(columns={"warmth": NAMES[2], "damp": NAMES[3]}).assign(**{NAMES[0]: np.nan})
    return gw.reconstruct(table, "linear", by="station")
