"""Find the readings that are wrong, and hide them before any method sees the table.

``step`` is the step of the pipeline. ``faults`` runs the tests that look both ways, which are in ``flat_runs``,
``extremes``, ``spikes`` and ``departures``. ``causal`` has those that look only back, and ``listing`` reports.
"""
