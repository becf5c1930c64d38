import base64
import html
import json
import re
import zlib
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from pictured import NAMES, hourly, stations

import gapweave as gw
from gapweave.core.text import figure
from gapweave.methods.simple import Linear
from gapweave.report import page as pages


def drawings(page):
    return json.loads(zlib.decompress(base64.b64decode(re.search('id="data">(.*?)<', page)[1])))


def paragraph(page):
    return html.unescape(re.search('id="paragraph">(.*?)</blockquote>', page)[1])


def marked_rows(page, rows):
    """Those under the first column's marks, for data in row order."""
    data = drawings(page)
    times, spans = np.cumsum(data["times"]) * 10 ** data["timePower"], data["columns"][0]["spans"]["filled"]
    first = np.cumsum(spans["first"])
    return (
        np.cumsum(
            np.bincount(times[first], None, rows + 1) - np.bincount(times[first + spans["reach"]] + 1, None, rows + 1)
        )[:-1]
        > 0
    )


def test_a_million_rows_fit_in_10_mb_with_every_gap():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(1_000_000) < 0.3, np.nan, rng.standard_normal(1_000_000))
    page = gw.reconstruct(values, "linear").to_html()
    assert len(page.encode()) < 10_000_000
    assert (marked_rows(page, len(values)) == np.isnan(values)).all()


def test_a_page_that_is_too_large_is_thinned_until_it_fits(monkeypatch):
    values = np.random.default_rng(0).standard_normal(40_000)
    values[::7] = np.nan
    monkeypatch.setattr(pages, "MOST_BYTES", 70_000)
    page = gw.reconstruct(values, "linear").to_html()
    assert len(page.encode()) <= 70_000
    assert marked_rows(page, len(values))[::7].all()


def test_groups_that_do_not_fit_are_spread_evenly_or_chosen(monkeypatch):
    result = gw.reconstruct(stations("abcdefghi"), "linear", by="station")
    assert drawings(result.to_html(groups=["h", "b"]))["groups"] == ["b", "h"]
    monkeypatch.setattr(pages, "MOST_POINTS", 900)
    page = result.to_html()
    assert drawings(page)["groups"] == ["a", "e", "i"]
    assert "3 of the 9 groups" in page
    assert len(drawings(page)["maps"][0]["labels"]) == 18


def test_the_methods_paragraph_states_what_was_done():
    result = gw.reconstruct(hourly().drop(pd.Timestamp("2025-03-09")), "locf", max_gap=3, seed=4)
    text, error = paragraph(result.to_html()), result.by_column.loc["damp"]
    for part in (
        "2 variables over 240 rows, with 20 missing values (4.2%) in 9 gaps",
        f"6 of them with the method “locf” of gapweave {version('gapweave')}",
        "12 in a gap longer than max_gap; 2 in rows that are absent",
        f"{figure(error.expected_mae)} for damp (linear interpolation: {figure(error.linear_mae)})",
        "max_gap=3",
        "seed=4",
    ):
        assert part in text


def test_the_gain_over_straight_lines_is_by_column_and_leaves_out_unchecked_gaps():
    table = hourly(600) * [1, 1000]
    table.iloc[200:, 0] = np.nan
    result = gw.reconstruct(table, "mean")
    checked = result.accuracy[result.accuracy["checked"]]
    assert result.accuracy["cells"].sum() - checked["cells"].sum() == 400
    ratios = [
        (own["cells"] @ own["expected_mae"] / (own["cells"] @ own["linear_mae"]), own["cells"].sum())
        for _, own in checked.groupby("column")
    ]
    page = result.to_html()
    assert f"<b>{sum(ratio * cells for ratio, cells in ratios) / 18 - 1:.0%} higher</b>" in page
    assert "The error of 400 values is unchecked" in paragraph(page)


def test_a_table_without_gaps_claims_no_fill():
    page = gw.reconstruct(hourly().fillna(10.0)).to_html()
    assert "no value was imputed" in paragraph(page)
    assert 'id="accuracy"' not in page


def test_the_file_is_the_page_and_a_failure_leaves_the_old_one(result, tmp_path):
    path = tmp_path / "report.html"
    result.to_html(str(path))
    with pytest.raises(gw.OptionError):
        result.to_html(path, groups="none such")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == result.to_html().encode()
    with pytest.raises(gw.GapweaveError, match="Cannot write"):
        result.to_html(tmp_path / "absent" / "report.html")


def test_the_notebook_summary_keeps_names_as_text(oddly_named):
    summary = oddly_named._repr_html_()
    assert "<script" not in summary
    assert "\x1b" not in summary + repr(oddly_named)
    assert NAMES[0] in html.unescape(summary)


def test_the_notebook_summary_has_errors_only_where_they_cost_no_fit(monkeypatch):
    result = gw.reconstruct(hourly(), "linear")
    with monkeypatch.context() as patch:
        patch.setattr(Linear, "fit", None)
        assert "18 cells filled" in result._repr_html_()
    error = figure(result.by_column.loc["warmth", "expected_mae"])
    assert f"<td>{error}</td>" in result._repr_html_()
