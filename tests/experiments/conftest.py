"""Small invented files, laid out as the publishers' are."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "data"
    for name in "aqi36", "ett", "activity":
        (folder / name).mkdir(parents=True)
    hours = pd.date_range("2014-05-01", periods=400, freq="h", name="datetime")
    truth = pd.DataFrame(60 + 30 * np.sin(np.arange(400)[:, None] / 9 + np.arange(3)), hours, ["001", "002", "003"])
    truth.to_csv(folder / "ett/ETTh1.csv")
    truth = truth.round().mask(rng.random(truth.shape) < 0.05)
    truth.to_csv(folder / "aqi36/pm25_ground.txt", date_format="%Y/%m/%d %H:%M:%S")
    gappy = truth.mask(rng.random(truth.shape) < 0.2)
    gappy.to_csv(folder / "aqi36/pm25_missing.txt", date_format="%Y/%m/%d %H:%M:%S")
    lines = [
        f"{sequence},{tag},{633790226051280329 + step},27.05.2009 14:03:25:127,{x},{y},{z},walking\n"
        for sequence in ("A01", "A02")
        for step in range(40)
        for tag in ("010-000-024-033", "020-000-033-111")
        for x, y, z in [2 + np.sin(step / 5 + np.arange(3))]
    ]
    (folder / "activity/ConfLongDemo_JSI.txt").write_text("".join(lines))
    return folder
