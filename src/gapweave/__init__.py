"""Fill the gaps in time series."""
