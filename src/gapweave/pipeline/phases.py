"""Where a fitted table finds the span of its rows."""

from gapweave.pipeline.adaptation.phases import FittedSpan

__all__ = ["FittedSpan"]
