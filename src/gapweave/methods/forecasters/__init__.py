"""Forecasts from series with gaps."""
