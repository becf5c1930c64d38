"""Where the forecast task finds the move to the fitted level."""

from gapweave.pipeline.adaptation.levels import moved

__all__ = ["moved"]
