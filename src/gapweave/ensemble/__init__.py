"""The stacked ensemble behind the default method. It knows the tasks and the expert interface, but no expert.

``fitting.py`` holds the steps in order: fit the experts, select among them, validate, stack, and calibrate.
"""
