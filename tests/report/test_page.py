import base64
import html
import json
import re
import zlib
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from pictured import NAMES, gauges, hourly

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
    first = np.cumsum(spans["at"])
    return (
        np.cumsum(
            np.bincount(times[first], None, rows + 1) - np.bincount(times[first + spans["reach"]] + 1, None, rows + 1)
        )[:-1]
        > 0
    )


def test_every_kind_of_data_has_a_page_without_stray_values(any_result):
    page = any_result.to_html(level=None)
    text = re.sub("<[^>]*>", " ", page[page.index("<body>") : page.index("<script")])
    assert not {"nan", "nan%", "inf", "None"} & set(re.split(r"[\s,;]", text))
    assert len(drawings(page)["order"]) >= 1


def test_a_million_rows_fit_in_10_mb_with_every_gap():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(1_000_000) < 0.3, np.nan, rng.standard_normal(1_000_000))
    page = gw.reconstruct(values, "linear").to_html()
    assert len(page.encode()) < 10_000_000
    assert (marked_rows(page, len(values)) == np.isnan(values)).all()


def test_a_page_that_is_too_large_is_thinned_until_it_fits(monkeypatch):
    values = np.random.default_rng(0).standard_normal(40_000)
    values[::7] = np.nan
    monkeypatch.setattr(pages, "MOST_BYTES", 95_000)
    page = gw.reconstruct(values, "linear").to_html(level=None)
    assert len(page.encode()) <= 95_000
    assert marked_rows(page, len(values))[::7].all()


def test_where_groups_do_not_fit_the_worst_or_the_chosen_are_charted_and_listed(monkeypatch):
    result = gw.reconstruct(gauges(9), "linear", by="gauge")
    assert drawings(result.to_html(groups=["gauge 8", "gauge 1"], level=None))["groups"] == ["gauge 1", "gauge 8"]
    monkeypatch.setattr(pages, "MOST_POINTS", 900)
    monkeypatch.setattr(pages, "MOST_SERIES_LISTED", 2)
    page = result.to_html(level=None)
    assert "gauge 7" in drawings(page)["groups"]
    assert set(re.findall('href="#series">(gauge .*?)<', page)) == set(drawings(page)["groups"])
    assert "3 of the 9 groups" in page
    assert "Another 7 series" in page
    assert len(drawings(page)["maps"][0]["labels"]) == 9


def test_the_totals_and_their_intervals_are_those_of_aggregate():
    result = gw.reconstruct(hourly(), "linear")
    cells = re.search(r"<th>2025-03-05</th>(.*?)</tr>", result.to_html(), re.DOTALL)[1]
    total = result.aggregate("day").iloc[4]
    assert list(map(float, re.findall(r"[\d.]+", cells)[3:6])) == pytest.approx(
        [total["value"], total["lower"], total["upper"]], abs=0.06
    )


def test_the_methods_paragraph_says_that_a_new_step_came_after_the_fill():
    text = paragraph(gw.reconstruct(hourly(), "linear", step="6h").to_html(level=None))
    assert "240 rows, at a time step of 1 hour" in text
    assert "then resampled to a time step of 6h" in text


def test_the_ranking_does_not_depend_on_units():
    table = gauges(9)
    rescaled = table.assign(flow=table["flow"] * np.where(table["gauge"] == "gauge 7", 1e-4, 1))
    for each in table, rescaled:
        assert drawings(gw.reconstruct(each, "linear", by="gauge").to_html(level=None))["order"][0] == 7


@pytest.mark.parametrize("long", [False, True])
def test_the_methods_paragraph_tells_what_the_data_held_from_what_was_done_to_it(long):
    table = hourly().drop(pd.date_range("2025-03-09", periods=3, freq="h"))
    table.iloc[150, 1] = 60
    keywords = {"insert_rows": True, "valid": {"damp": (0, 50)}}
    if long:
        table = table.reset_index(names="time").melt("time", var_name="parameter")
        keywords |= {"variable": "parameter", "mask": {"value": np.arange(474) < 10}}
    else:
        keywords |= {"mask": {"warmth": np.arange(237) < 10}}
    text = paragraph(gw.reconstruct(table, "linear", **keywords).to_html(level=None))
    for part in (
        f"2 variables over {len(table)} rows, at a time step of 1 hour, with 18 missing values.",
        f"{6 if long else 3} further rows that the data lacked, which we counted as 6 missing values.",
        "9 readings that we masked and 1 reading outside the valid limits.",
        "In all, 34 missing values made up 7.1%",
    ):
        assert part in text


def test_the_report_of_a_file_says_how_it_was_read_and_rounds_as_the_output_does(tmp_path):
    source, output, report = (tmp_path / name for name in ("in.csv", "out.csv", "report.html"))
    hourly().round(1).to_csv(source, sep=";", decimal=",", index_label="time")
    gw.fill_file(source, output, method="linear", estimate="mean", report=report)
    page, written = report.read_text(encoding="utf-8"), gw.read(output)
    assert re.search(r'id="reading">\s*<li>The file has 240 rows and 3 columns \(.*comma', page)
    column = drawings(page)["columns"][0]
    line = column["lines"]["filled"]
    assert column["decimals"] == 1
    assert (np.cumsum(line["values"]) / 10).tolist() == written["warmth"].iloc[np.cumsum(line["at"])].tolist()


def test_the_methods_paragraph_states_what_was_done():
    result = gw.reconstruct(hourly().drop(pd.Timestamp("2025-03-09")), "locf", max_gap=3, seed=4)
    text, error = paragraph(result.to_html()), result.by_column.loc["damp"]
    for part in (
        "2 variables over 239 rows, at a time step of 1 hour, with 18 missing values",
        "20 missing values made up 4.2% of the values and lay in 9 gaps",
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
