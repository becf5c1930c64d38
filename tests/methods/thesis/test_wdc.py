import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.methods.thesis.wdc import Wdc


def brute_force(values, row, reach):
    known = np.flatnonzero(~np.isnan(values))
    start, stop = known[known < row].max(initial=-1) + 1, known[known > row].min(initial=len(values))
    estimates = []
    for margin in 2, 4, 8, 16:
        begin, end = max(start - margin, 0), min(stop + margin, len(values))
        query, donors = values[begin:end], []
        for shift in range(max(-reach, -begin), min(reach, len(values) - end) + 1):
            differences = values[begin + shift : end + shift] - query
            differences = differences[~np.isnan(differences)]
            if len(differences) >= max(2, 0.75 * (~np.isnan(query)).sum()) and not np.isnan(values[row + shift]):
                donors.append((differences.var(ddof=1), shift, values[row + shift] - differences.mean()))
        if donors:
            estimates.append(np.mean([value for *_, value in sorted(donors)[:3]]))
    return np.mean(estimates) if estimates else np.interp(row, known, values[known])


@given(st.integers(0, 10_000), st.sampled_from([0.1, 0.5]), st.sampled_from([3, 1000]))
def test_the_fills_match_a_brute_force_search(seed, share, reach):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(50) < share, np.nan, rng.normal(size=50))
    panel, missing = Panel.of_series(values), np.flatnonzero(np.isnan(values))
    filled = Wdc(reach=reach).fit(panel, rng).fill(panel)[missing, 0]
    np.testing.assert_allclose(filled, [brute_force(values, row, reach) for row in missing], atol=1e-9)


def test_a_cycle_on_a_trend_is_recovered():
    truth = np.tile(np.random.default_rng(0).normal(size=17), 12) + 0.1 * np.arange(204)
    values = truth.copy()
    values[100:106] = np.nan
    np.testing.assert_allclose(gw.fill(values, "wdc"), truth, atol=1e-10)


def test_the_lack_of_a_donor_is_reported_only_where_there_is_none():
    def notes(rows):
        values = np.sin(np.arange(rows))
        values[20:70] = np.nan
        return Wdc().fit(Panel.of_series(values), np.random.default_rng(0)).notes

    assert "linear interpolation" in notes(90)[0]
    assert notes(300) == ()
