"""Groups, limits on gaps, and the account of a fill."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw

_ = np.nan


def stations(count, rows, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 1)).cumsum(axis=0) + rng.normal(size=(rows, count))
    values[1:-1][rng.random((rows - 2, count)) < 0.2] = _
    return pd.DataFrame(values, pd.date_range("2021-01-01", periods=rows, freq="h", name="t")).rename_axis(columns="id")


def long(wide):
    return wide.melt(ignore_index=False, value_name="v").reset_index()


def test_linked_groups_are_the_wide_table(panels_seen):
    wide = stations(3, 100)
    (panel,), (expected,) = panels_seen(long(wide).sample(frac=1, random_state=0), by="id"), panels_seen(wide)
    for part in ("values", "times", "offsets"):
        np.testing.assert_array_equal(getattr(panel, part), getattr(expected, part))


@pytest.mark.parametrize(
    ("count", "rows", "dated", "name", "shapes"),
    [
        (3, 100, True, "linked", [(100, 3)]),
        (50, 9, True, "pooled", [(450, 1)]),
        (2, 300, False, "separate", [(300, 1)] * 2),
    ],
)
def test_the_grouping_is_chosen_and_noted(panels_seen, count, rows, dated, name, shapes):
    frame = long(stations(count, rows)).drop(columns=[] if dated else "t")
    assert [panel.values.shape for panel in panels_seen(frame, by="id")] == shapes
    assert any(name in note for note in gw.reconstruct(frame, "linear", by="id").notes)


@given(st.integers(0, 1000), st.sampled_from(["linked", "pooled", "separate"]))
def test_ragged_shuffled_groups_agree_with_pandas(seed, groups):
    frame = long(stations(4, 30, seed))
    frame = frame[frame.index % 30 >= 3 * frame["id"]]
    expected = frame.groupby("id")["v"].transform(lambda v: v.interpolate(limit_direction="both"))
    result = gw.fill(frame.sample(frac=1, random_state=seed), "linear", by="id", groups=groups)
    pd.testing.assert_series_equal(result["v"].sort_index(), expected)


@pytest.mark.parametrize("order", [["id", "t"], ["t", "id"]])
def test_rows_are_inserted_in_order_and_within_each_groups_own_span_and_step(order):
    times = {"a": pd.date_range("2021-01-01", periods=300, freq="h"), "b": pd.date_range("2021-01-03", periods=9)}
    whole = pd.concat(
        pd.DataFrame({"id": id_, "t": t, "v": -np.arange(len(t), dtype=float)}) for id_, t in times.items()
    )
    whole = whole.sort_values(order)
    gappy = whole.drop(index=4)
    result = gw.fill(gappy, "linear", by="id", insert_rows=True, max_gap=1)
    pd.testing.assert_frame_equal(result, whole.reset_index(drop=True))


def test_a_column_that_a_group_lacks():
    frame = pd.DataFrame({"id": list("AABB"), "v": [_, _, 1, 2], "w": [1, 2, 3, 4]})
    for groups in ("linked", "pooled"):
        assert gw.fill(frame, "linear", by="id", groups=groups)["v"].tolist() == [1.5, 1.5, 1, 2]
    result = gw.reconstruct(frame, "linear", by="id", groups="separate")
    assert result.left == {"in a group with no readings of the column": 2}


def test_what_never_changes_within_a_group_is_copied_exactly():
    frame = long(stations(40, 10)).assign(height=lambda frame: frame["id"] * 1.7)
    gappy = frame.assign(height=frame["height"].mask(frame["v"].isna()))
    assert gw.fill(gappy, "knn", by="id")["height"].tolist() == frame["height"].tolist()


def test_gaps_lists_each_gap_with_its_group():
    frame = pd.DataFrame({"id": list("aaaabb"), "step": [0, 1, 3, 4, 0, 1], "v": [1, _, 4, -9999, _, 2]})
    assert gw.gaps(frame, by="id").to_numpy().tolist() == [
        ["a", "v", 1, 2, 2, 1],
        ["a", "v", 4, 4, 1, 0],
        ["b", "v", 0, 0, 1, 0],
    ]
    assert list(gw.gaps(np.ones(3))) == ["column", "start", "end", "length", "absent_rows"]


@pytest.mark.parametrize("limit", [2, "2", "2h", "120min", pd.Timedelta(hours=2)])
def test_absent_rows_count_towards_max_gap(limit):
    series = pd.Series([0, _, 3, _, 7], pd.to_datetime([0, 1, 3, 4, 7], unit="h"))
    assert gw.fill(series, "linear", max_gap=limit).tolist() == pytest.approx([0, 1, 3, _, 7], nan_ok=True)


def test_invented_columns_and_unchecked_gaps_are_named():
    frame = stations(2, 100).rename(columns={0: "sparse", 1: "good"})
    frame["sparse"] = np.where(np.arange(100) < 10, frame["good"].interpolate(), _)
    notes = " ".join(gw.reconstruct(frame, "linear").notes)
    assert "'sparse' is 90% invented" in notes
    assert "too long to check, so their error may be more than expected: 'sparse' (90 rows)." in notes


def test_the_expected_error_is_near_the_true_one_and_in_each_columns_units():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(5000, 3)).cumsum(axis=0) * [1, 100, 15]
    truth = pd.DataFrame(walks, columns=["small", "large", "angle"]).assign(angle=walks[:, 2] % 360)
    result = gw.reconstruct(truth.mask(rng.random(truth.shape) < 0.1), "linear", circular="angle")
    errors = (result.data - truth).assign(angle=lambda miss: (miss["angle"] + 180) % 360 - 180).abs()[result.was_filled]
    assert result.by_column["expected_mae"].tolist() == pytest.approx(errors.mean().tolist(), rel=0.2)
    assert result.expected_mae == pytest.approx(np.nanmean(errors), rel=0.2)
    assert result.by_column["filled"].tolist() == result.was_filled.sum().tolist()


def test_fill_does_not_pay_for_the_expected_error(panels_seen):
    assert len(panels_seen(stations(2, 200))) == 1


def test_the_note_on_groups_holds_for_a_table_with_fewer_than_the_fit():
    table = long(stations(30, 12))
    few = table[table["id"] < 25]
    (note,) = gw.reconstruct(few, "linear", by="id").notes
    assert "pooled" in note
    assert gw.Imputer("linear", by="id").fit(table).reconstruct(few).notes == [note]


def test_labels_that_look_alike_but_code_an_accent_differently_are_noted():
    table = pd.DataFrame({"site": ["S\u00fcd"] * 3 + ["Su\u0308d"] * 3, "x": [1.0, None, 3, 4, None, 6]})
    assert any("taken for different groups" in note for note in gw.reconstruct(table, "linear", by="site").notes)
