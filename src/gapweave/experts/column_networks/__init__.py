"""One small network for each column, for tables of many short records."""
