"""The route of every table through a method: ``fit`` gives a ``Fitted``, whose ``predict`` gives a ``Prediction``.

Filling, causal filling and forecasting are three tasks on that route. Each transforms the columns, divides the groups
among models, and turns the models' estimates back into possible values.
"""
