"""The method of analogues, for nonlinear series: what happened wherever the series looked the same."""
