"""Measuring any method on the data that it is asked to fill."""
