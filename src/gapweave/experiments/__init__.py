"""The data sets, experiments, tables and figures of the RBF paper and the thesis chapter."""
