"""The eight fillers of the thesis chapter. Each reads one column at a time."""
