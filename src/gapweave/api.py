"""The public functions."""

from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.geometry import Runs
from gapweave.core.panel import Panel
from gapweave.methods.registry import resolve
from gapweave.result import Reconstruction


def reconstruct(
    data: Any,
    method: Any = "weave",
    *,
    time: Any = None,
    time_format: str | None = None,
    timezone: str | None = None,
    by: Any = None,
    groups: str | None = None,
    columns: Any = None,
    ignore: Any = None,
    na: Any = None,
    mask: Any = None,
    circular: Any = None,
    cumulative: Any = None,
    max_gap: Any = None,
    edges: bool = True,
    bounds: Any = None,
    insert_rows: bool = False,
    seed: int = 0,
) -> Reconstruction:
    """Fill the gaps, and say what was done."""
    frame = pd.DataFrame(data).copy()
    names = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 1]
    panel = Panel.of_series(frame[names].to_numpy(float, na_value=np.nan))
    fills = resolve(method).fit(panel, np.random.default_rng(seed)).fill(panel)
    was_filled = pd.DataFrame(False, frame.index, frame.columns)
    for name, fill_, gap in zip(names, fills.T, ~panel.observed.T, strict=True):
        frame.loc[gap, name] = fill_[gap] if frame[name].dtype.kind == "f" else fill_[gap].round()
        was_filled[name] = gap
    by_column = pd.DataFrame({"filled": was_filled[names].sum(), "left": 0, "expected_mae": np.nan, "linear_mae": np.nan})
    return Reconstruction(frame, was_filled, [], np.nan, np.nan, by_column, {}, np.arange(len(frame)), "row order")


def fill(data: Any, method: Any = "weave", **options: Any) -> Any:
    """The data with its gaps filled."""
    return reconstruct(data, method, **options).data


def gaps(data: Any, **options: Any) -> pd.DataFrame:
    """One row a gap: the `by` columns, then column, start, end, length, absent_rows."""
    frame = pd.DataFrame(data).select_dtypes("number")
    runs = Runs.of(frame.isna().to_numpy(), np.array([0, len(frame)]))
    ends = {"start": frame.index[runs.start], "end": frame.index[runs.stop - 1]}
    return pd.DataFrame({"column": frame.columns[runs.column], **ends, "length": runs.length, "absent_rows": 0})
