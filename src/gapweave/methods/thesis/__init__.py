"""The eight fill methods of the thesis chapter. Each reads one column at a time."""
