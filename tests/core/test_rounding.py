import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gapweave.core.rounding import rounded

VALUES = st.lists(st.floats(-100, 100), min_size=1).map(np.array)


@given(VALUES, st.integers(0, 3))
def test_every_running_total_is_kept_to_half_a_decimal(values, decimals):
    found, unit = rounded(values, decimals, -np.inf, np.inf, keeping_total=True), 10.0**-decimals
    assert found.tolist() == [round(value, decimals) for value in found.tolist()]
    assert np.abs(np.cumsum(found - values)).max() <= unit / 2 + 1e-9
    assert (found[values == 0] == 0).all()


@given(VALUES, st.integers(0, 3), st.booleans())
def test_no_bound_is_crossed(values, decimals, keeping_total):
    found = rounded(values.clip(0.2501, 0.2607), decimals, 0.2501, 0.2607, keeping_total=keeping_total)
    assert ((found >= 0.2501) & (found <= 0.2607)).all()


def test_a_bound_that_has_the_decimals_can_be_reached():
    assert rounded(np.array([0.07, 0.29]), 2, 0.07, 0.29).tolist() == [0.07, 0.29]
