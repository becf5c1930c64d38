import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw
from gapweave.report.overview import gap_maps, length_bins
from gapweave.report.record import State
from gapweave.report.thinning import Trace


@st.composite
def gappy_groups(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    values = rng.standard_normal((draw(st.integers(1, 3)), draw(st.integers(20, 400)), 1))
    values[:, 1:][rng.random(values[:, 1:].shape) < draw(st.sampled_from([0.01, 0.2, 0.8]))] = np.nan
    values[0, 5:15] = np.nan
    return values


def record_of(values):
    result = gw.reconstruct(values, "linear", max_gap=8)
    return result._record(None), result.data.ravel()


@given(gappy_groups(), st.sampled_from([30, 200, 10_000]))
def test_thinning_keeps_every_gap_and_extreme_and_invents_no_point(values, most):
    record, filled = record_of(values)
    trace, missing = Trace.of(record, 0, np.arange(values.size), most), np.isnan(values.ravel())

    for state, cells in (State.FILLED, missing & ~np.isnan(filled)), (State.EMPTY, np.isnan(filled)):
        spans, covered = trace.spans[state], np.zeros(values.size, dtype=bool)
        for first, last, count in zip(spans.first, spans.last, spans.cells, strict=True):
            covered[first : last + 1] = True
            assert cells[first : last + 1].sum() == count
            assert first // values.shape[1] == last // values.shape[1]
        assert covered[cells].all()
        assert most < 10_000 or (covered == cells).all()

    readings = trace.lines[State.OBSERVED]
    assert (readings.values == values.ravel()[readings.rows]).all()
    for group, own in enumerate(values):
        assert {np.nanmin(own), np.nanmax(own)} <= set(readings.values[readings.rows // len(own) == group])
    assert sum(len(line.rows) for line in trace.lines.values()) <= 1.5 * most + 4 * len(values)


@given(gappy_groups(), st.sampled_from([30, 10_000]))
def test_no_line_runs_from_one_group_to_the_next_and_no_fill_across_a_reading(values, most):
    record, _ = record_of(values)
    for state, line in Trace.of(record, 0, np.arange(values.size), most).lines.items():
        for before, row in zip(line.rows[:-1][~line.starts[1:]], line.rows[1:][~line.starts[1:]], strict=True):
            assert before // values.shape[1] == row // values.shape[1]
            assert state == State.OBSERVED or np.isnan(values.ravel()[before + 1 : row]).all()


@given(gappy_groups(), st.sampled_from([7, 50, 900]))
def test_a_map_marks_every_gap_and_little_else(values, slices):
    record, _ = record_of(values)
    (gaps,) = gap_maps(record, slices, 10, 10)
    for lane, share, missing in zip(gaps.missing, gaps.shares, np.isnan(values[..., 0]), strict=True):
        rows = np.flatnonzero(missing)
        assert (lane[rows * slices // len(missing)] > 0).all()
        touched = {
            at for row in rows for at in range(row * slices // len(missing), (row + 1) * slices // len(missing) + 1)
        }
        assert set(np.flatnonzero(lane)) <= touched
        assert share == missing.mean()


def test_gaps_are_counted_in_the_accuracy_tables_classes():
    values = np.concatenate([[1.0, *[np.nan] * length] for length in (1, 1, 2, 3, 4, 5, 9, 16)] + [[2.0]])
    result = gw.reconstruct(values, "linear")
    classes = [(each.name, each.gaps, each.cells) for each in length_bins(result._record(None))]
    assert classes == [("1", 2, 2), ("2", 1, 2), ("3-4", 2, 7), ("5-8", 1, 5), ("9-16", 2, 25)]
    assert [name for name, _, _ in classes] == list(result.accuracy["gap_length"].unique())
