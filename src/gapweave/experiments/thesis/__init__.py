"""The thesis chapter's experiment: fill a series, forecast it, and combine the forecasts."""
