"""Structural time series models, averaged over the posterior of their variances. See docs/structural.md."""
