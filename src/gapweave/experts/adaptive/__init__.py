"""Online aggregation of simple rules, for streams."""
