import pytest

import gapweave as gw


@pytest.fixture
def panels_seen():
    """Fill some data, and return the panels that the method was fitted to."""

    def fill(data, **options):
        panels = []

        class Spy(gw.methods.Linear):
            def fit(self, panel, rng):
                panels.append(panel)
                return super().fit(panel, rng)

        gw.fill(data, Spy(), **options)
        return panels

    return fill
