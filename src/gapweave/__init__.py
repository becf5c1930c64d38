"""Fill the gaps in time series, and forecast through them.

Start with ``fill``, or with ``reconstruct`` for intervals and notes too. The examples in the docstrings assume
``import gapweave as gw``, ``import numpy as np`` and ``import pandas as pd``.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gapweave import methods
    from gapweave.api import fill, forecast, gaps, reconstruct, screen
    from gapweave.core.errors import DataError, GapweaveError, MissingExtraError, OptionError
    from gapweave.core.panel import Panel
    from gapweave.imputer import Imputer
    from gapweave.io.files import fill_file, read
    from gapweave.methods.base import Method, Model
    from gapweave.pipeline.comparison import compare
    from gapweave.pipeline.curves import ContinuousFunction, continuous
    from gapweave.result import Reconstruction

__all__ = [
    "ContinuousFunction",
    "DataError",
    "GapweaveError",
    "Imputer",
    "Method",
    "MissingExtraError",
    "Model",
    "OptionError",
    "Panel",
    "Reconstruction",
    "compare",
    "continuous",
    "fill",
    "fill_file",
    "forecast",
    "gaps",
    "methods",
    "read",
    "reconstruct",
    "screen",
]

# Names load on first use, so that importing the package, and with it the command line, is quick.
_MODULE_OF = {
    **dict.fromkeys(("fill", "forecast", "gaps", "reconstruct", "screen"), "api"),
    **dict.fromkeys(("DataError", "GapweaveError", "MissingExtraError", "OptionError"), "core.errors"),
    **dict.fromkeys(("continuous", "ContinuousFunction"), "pipeline.curves"),
    **dict.fromkeys(("fill_file", "read"), "io.files"),
    **dict.fromkeys(("Method", "Model"), "methods.base"),
    "Panel": "core.panel",
    "compare": "pipeline.comparison",
    "Imputer": "imputer",
    "Reconstruction": "result",
}


def __getattr__(name: str) -> Any:
    if name == "methods":
        return import_module("gapweave.methods")
    if name == "__version__":
        return import_module("importlib.metadata").version("gapweave")
    if name not in _MODULE_OF:
        raise AttributeError(f"gapweave has no {name!r}. It has: {', '.join(__all__)}.")
    return getattr(import_module(f"gapweave.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
