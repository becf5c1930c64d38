"""Every model that a released version wrote still opens, and still gives its fills. make.py writes the files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gapweave as gw

MODELS = sorted(Path(__file__).parent.glob("*/*.gapweave"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_gives_its_fills(path):
    try:
        imputer = gw.Imputer.load(path)
    except gw.MissingExtraError as error:
        pytest.skip(str(error))
    both = pd.read_csv(path.with_suffix(".csv"))
    expected = both.filter(like="filled ").rename(columns=lambda name: name.removeprefix("filled "))
    table = both.drop(columns=both.filter(like="filled ")).astype(dict.fromkeys(expected, float))
    filled = imputer.update(table) if imputer.causal else imputer.transform(table)
    # Networks work in single precision, whose rounding differs from one processor to another.
    np.testing.assert_allclose(filled[expected.columns], expected, rtol=1e-4, atol=2e-3)


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_the_files_of_each_release_are_there(version):
    assert {"weave", "weave-pooled", "weave-stream"} <= {path.stem for path in MODELS if path.parent.name == version}
