"""What a fill or a forecast returns."""

from gapweave.result.filled_rows import FilledRows
from gapweave.result.reconstruction import Reconstruction
from gapweave.result.resampled import Resampled

__all__ = ["FilledRows", "Reconstruction", "Resampled"]
