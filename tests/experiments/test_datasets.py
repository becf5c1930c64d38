import hashlib
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pooch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gapweave.core.errors import DataError
from gapweave.core.geometry import Runs
from gapweave.experiments import cases, datasets


def run_lengths(hidden):
    return Runs.of(hidden, np.array([0, len(hidden)])).length


@pytest.fixture
def publisher(data, tmp_path, monkeypatch):
    """Serve the invented ETT file in place of the network, and record each request."""
    requests, file = [], data / "ett/ETTh1.csv"

    def download(url, output, _):
        requests.append(url)
        shutil.copy(file, output)

    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *_, **__: download)
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setattr(datasets, "ETT", replace(datasets.ETT, sha256=hashlib.sha256(file.read_bytes()).hexdigest()))
    return requests


def test_a_download_is_checked_and_cached(publisher):
    assert datasets.ett().shape == (400, 3)
    assert datasets.ett().attrs["caveat"] == ""
    assert publisher == [datasets.ETT.url]


def test_a_download_with_another_checksum_is_refused(publisher, data):
    (data / "ett/ETTh1.csv").write_text("changed")
    with pytest.raises(DataError, match="checksum"):
        datasets.ett()


def test_a_failed_download_suggests_a_folder(publisher, data):
    (data / "ett/ETTh1.csv").unlink()
    with pytest.raises(DataError, match="--data"):
        datasets.ett()


def test_the_archive_and_its_unpacked_form_read_alike(data, tmp_path):
    with zipfile.ZipFile(tmp_path / "STMVL-Release.zip", "w") as archive:
        for file in (data / "aqi36").iterdir():
            archive.write(file, f"Code/STMVL/SampleData/{file.name}")
        archive.extractall(tmp_path / "unpacked")
    for folder in tmp_path, tmp_path / "unpacked", data / "aqi36":
        for table, expected in zip(datasets.air_quality(folder), datasets.air_quality(data), strict=True):
            pd.testing.assert_frame_equal(table, expected)


def test_other_data_than_the_publishers_is_marked(data):
    table = datasets.activity(data)
    assert table.attrs["caveat"] == "not the publisher's file"
    table.to_csv(data / "reconstructed.csv.gz")
    (data / "activity/ConfLongDemo_JSI.txt").unlink()
    assert datasets.activity(data).attrs["caveat"] == "reconstructed"
    pd.testing.assert_frame_equal(datasets.activity(data), table)


@pytest.mark.parametrize("content", [None, "", "<html>Not found</html>", "date,a\n2016-07-01,high\n"])
def test_an_absent_or_wrong_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "ETTh1.csv").write_text(content)
    with pytest.raises(DataError, match=r"ETTh1\.csv"):
        datasets.ett(tmp_path)


@pytest.mark.parametrize("name", cases.CASES)
def test_no_scored_value_is_shown_to_a_method(data, name):
    case = cases.CASES[name][1](data)
    assert case.scored.any()
    assert np.isnan(case.panel.values[case.scored]).all()
    assert np.isfinite(case.truth).all()
    assert case.panel.regular


def test_each_sequence_and_tag_is_a_series(data):
    assert cases.CASES["activity-30"][1](data).panel.sizes.tolist() == [40] * 4


@given(st.integers(0, 1000))
def test_the_ett_gaps_have_their_stated_shapes(seed):
    rng, shape = np.random.default_rng(seed), (8760, 2)
    short, uniform, long = (gaps(shape, rng) for gaps in (cases.short_gaps, cases.uniform_gaps, cases.long_gaps))
    assert [short.mean(), uniform.mean(), long.mean()] == pytest.approx([0.2] * 3, abs=0.015)
    assert run_lengths(short).max() <= 8
    assert set(run_lengths(uniform)) == set(range(1, 9))
    runs = run_lengths(long)[run_lengths(long) > 12]
    assert 50 <= runs.min() <= runs.max() <= 80
    assert runs.sum() / long.size == pytest.approx(0.105, abs=0.005)


def test_lorenz96_matches_an_accurate_solver_at_time_one():
    np.testing.assert_allclose(cases.lorenz96()[20], [11.26978, 12.84337, -0.72505, -0.98923, 3.37483], atol=1e-3)
