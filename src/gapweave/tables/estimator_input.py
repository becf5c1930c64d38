"""The checks that scikit-learn expects of a transformer's input, in its words where it has them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from gapweave.core.errors import DataError
from gapweave.tables.containers import is_xarray
from gapweave.tables.schema import Schema
from gapweave.tables.table import Table
from gapweave.tables.wording import listed


def checked(X: Any) -> Any:
    """Return the data, with anything that is only like an array turned into one."""
    if isinstance(X, pd.DataFrame) or (type(X) is np.ndarray and X.dtype == float and X.ndim and X.size):
        return X
    like_array = isinstance(X, list | tuple) or hasattr(X, "__array__") or issparse(X)
    if (
        not like_array
        or is_xarray(X)
        or isinstance(X, np.ma.MaskedArray)
        or hasattr(X, "columns")
        or hasattr(X, "to_frame")
    ):
        return X
    try:
        kind = None if isinstance(X, np.ndarray) or issparse(X) else float
        return check_array(X, dtype=kind, ensure_all_finite=False, ensure_2d=False, allow_nd=True, estimator="Imputer")
    except (ValueError, TypeError) as error:
        raise DataError(str(error)) from error


def refuse_other_width(X: Any, width: int) -> None:
    if isinstance(X, np.ndarray) and (found := X.shape[-1] if X.ndim > 1 else 1) != width:
        hint = " Reshape your data to (time, column)." if X.ndim == 1 else ""
        raise DataError(f"X has {found} features, but Imputer is expecting {width} features as input.{hint}")
    if isinstance(X, pd.Series) and width > 1:
        raise DataError("A Series is one column. Pass one row as a DataFrame, such as table.iloc[[-1]].")


def refuse_other_order(table: Table, schema: Schema) -> None:
    """The next steps of a pipeline, and ``set_output``, take the columns by position."""
    moved, width = schema.positions_in(table), schema.width
    if table.width == width and not schema.wide_names and any(moved.get(at, at) != at for at in range(width)):
        raise DataError(
            f"The columns must be in the same order as at the fit: {listed(map(repr, schema.names[:width]))}."
        )
