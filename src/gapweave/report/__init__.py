"""Pictures of the gaps and their fills: a Matplotlib figure, a terminal drawing and an HTML page."""
