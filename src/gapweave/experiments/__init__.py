"""The RBF paper's data sets, experiments, tables and figures."""
