"""The page in Chromium and in Firefox. Every test also fails on a script error or a request for anything else."""

import re
import unicodedata
from functools import cache

import numpy as np
import pandas as pd
import pytest
from browsing import Tab
from pictured import NAMES, gauges, hourly
from selenium.webdriver import Keys

import gapweave as gw
from gapweave.report.palette import COLOURS, SUSPECT_COLOUR
from gapweave.report.record import State

WHOLE = "2025-03-01 00:00 to 2025-03-11 11:00"
LONGEST_GAP = "Gap from 2025-03-05 04:00 to 2025-03-05 15:00: 12 rows, 12 hours"
OBSERVED, FILLED, MARKED = COLOURS[State.OBSERVED], COLOURS[State.FILLED], "#f2c94c"
CHART, TITLES, READOUT = "#charts canvas", "#charts figcaption b", "#charts output"
SERIES_ROWS = "#accuracy tbody tr:first-child"
WORST = "gauge 40"

in_both = pytest.mark.parametrize("browser", ["chromium", "firefox"])


@pytest.fixture(scope="module")
def tab_of():
    tabs = {}
    yield lambda name: tabs.get(name) or tabs.setdefault(name, Tab(name))
    for tab in tabs.values():
        tab.driver.quit()


@pytest.fixture
def browser():
    return "chromium"


@cache
def html_of(result, **keywords):
    return result.to_html(**keywords)


@pytest.fixture
def opened(tab_of, browser, tmp_path):
    tab, path = tab_of(browser), tmp_path / "report.html"

    def open_report(result, width=1000, **keywords):
        path.write_text(html_of(result, **keywords), encoding="utf-8")
        tab.open(path, width)
        return tab

    yield open_report
    assert tab.run("return complaints") == []


@pytest.fixture(scope="module")
def rivers():
    return gw.reconstruct(gauges(42), "linear", by="gauge")


def window(tab):
    return [pd.Timestamp(end) for end in tab.text("#window").split(" to ")]


def fill_as_text(result, time):
    value, lower, upper = (f"{table.loc[time, 'warmth']:.2f}" for table in (result.data, *result.interval(0.9)))
    return [time, f"filled: {value}", f"90% interval: {lower} to {upper}"]


@pytest.mark.parametrize("any_result", ["durations", "nothing to fill", "one row", "huge and minute"], indirect=True)
def test_unusual_times_and_values_are_drawn(opened, any_result):
    tab = opened(any_result, level=None)
    assert tab.ink("#charts figure:last-child canvas", OBSERVED) + tab.ink(CHART, OBSERVED) > 0
    assert not {"nan", "NaN", "nan%", "undefined", "None", "null"} & set(re.split(r"[\s,;]", tab.text("body")))


def test_dragging_zooms_in_and_a_double_click_goes_back(opened, result):
    tab = opened(result)
    assert tab.text("#window") == WHOLE
    before = tab.ink(CHART, FILLED)
    tab.point(CHART, 0.42, 0.52, press=1)
    start, end = window(tab)
    assert pd.Timestamp("2025-03-04 20:00") < start < result.data.index[100]
    assert result.data.index[111] < end < pd.Timestamp("2025-03-06 12:00")
    assert tab.ink(CHART, FILLED) > 4 * before
    tab.point(CHART, 0.7, press=2)
    assert tab.text("#window") == WHOLE


def test_the_buttons_move_the_window(opened, result):
    tab = opened(result)
    tab.click("#zoom-in")
    start, end = window(tab)
    assert end - start == pd.Timedelta("83h")
    tab.click("#later")
    assert window(tab) == [start + pd.Timedelta("63h"), end + pd.Timedelta("63h")]
    tab.click("#whole")
    assert tab.text("#window") == WHOLE
    for _ in range(3):
        tab.click("[aria-label='Next gap']")
    assert tab.text(READOUT) == "Gap at 2025-03-03 07:00: 1 row, 1 hour"


def test_the_longest_gap_is_marked_and_the_mouse_reads_its_fills(opened, result):
    tab = opened(result)
    assert not tab.ink(CHART, MARKED)
    tab.click("[aria-label='Longest gap']")
    assert tab.text(READOUT) == LONGEST_GAP
    assert tab.ink(CHART, MARKED) == pytest.approx(12 / 60 * (tab.box(CHART)["width"] - 74), abs=3)
    tab.point(CHART, 0.5)
    time, *_, gap = lines = tab.text("#tip").splitlines()
    assert lines[:3] == fill_as_text(result, time)
    assert lines[3].startswith(f"quality {result.quality.loc[time, 'warmth']}")
    assert gap == "in a gap of 12 rows"


def test_a_gap_that_is_most_of_the_record_is_marked_too(opened):
    table = hourly().set_axis(pd.date_range("2025-10-22", periods=240, freq="h", tz="Europe/Rome"))
    table.iloc[20:220, 0] = np.nan
    tab = opened(gw.reconstruct(table, "linear"), level=None)
    tab.click("#longest a")
    assert tab.text(READOUT) == "Gap from 2025-10-22 20:00 to 2025-10-31 02:00: 200 rows, 8 days 8 hours"
    assert tab.rows("#longest tbody tr")[0][:4] == ["warmth", "200", "8 days 8 hours", "2025-10-22 20:00"]
    assert tab.ink(CHART, MARKED) > 0.7 * tab.box(CHART)["width"]


@in_both
def test_a_finger_reads_a_fill_and_zooms(opened, result):
    tab = opened(result, width=390)
    width = tab.box(CHART)["width"]
    # The tap lands a few pixels beside the single fill in row 55.
    tab.point(CHART, (62 + (width - 74) * 55.5 / 252 + 5) / width, press=1, pointer="touch")
    assert tab.text(READOUT).split("; ")[:3] == fill_as_text(result, "2025-03-03 07:00")
    tab.point(CHART, 0.4, 0.5, 0.6, press=1, pointer="touch")
    start, end = window(tab)
    assert start < result.data.index[100] < end < start + pd.Timedelta("3D")


@in_both
def test_the_keyboard_reads_values_and_its_focus_stays_in_sight(opened, result):
    tab = opened(result)
    tab.find("[aria-label='Forecast']").send_keys(Keys.TAB)
    assert tab.text(READOUT).split("; ")[:3] == fill_as_text(result, "2025-03-01 07:00")
    tab.press(Keys.RIGHT)
    assert tab.text(READOUT) == f"2025-03-01 08:00; observed: {result.data['warmth'].iloc[8]:.2f}"
    tab.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert tab.text(READOUT).split("; ")[:3] == fill_as_text(result, "2025-03-05 05:00")
    tab.press(Keys.END)
    assert tab.text(READOUT).startswith("2025-03-11 11:00; forecast")
    assert window(tab)[1] == result.data.index[-1]

    tab.run("scrollBy(0, arguments[0])", tab.box("[aria-label='Forecast']")["top"] - 5)
    tab.press(Keys.SHIFT, Keys.TAB)
    assert tab.box(":focus")["top"] >= tab.box("#toolbar")["bottom"]
    tab.find("#whole").send_keys(Keys.ENTER)
    assert (tab.text(":focus"), tab.text("#window")) == ("Show all", WHOLE)


@in_both
def test_print_starts_with_the_worst_cuts_nothing_off_and_says_what_it_leaves_out(opened, rivers):
    tab = opened(rivers, width=390, level=None)
    pages = tab.printed()
    text = "".join(unicodedata.normalize("NFKC", "".join(page.extract_text() for page in pages)).split())
    charted = re.findall(r"gauge(\d+)·flow", text)
    assert (charted[0], len(set(charted))) == ("40", 40)
    assert "Leftout:2of42" in text
    # Text beyond the edge of the paper is not in the PDF, so whole rows show that no column is cut off.
    for row in tab.rows(SERIES_ROWS)[::10] + tab.rows("#totals tbody tr:first-child")[::10]:
        assert "".join(row[1:]).replace(" ", "") in text
    assert len(tab.texts(TITLES)) == 10


def test_a_narrow_window_shows_names_beside_errors(opened, rivers):
    tab = opened(rivers, width=390, level=None)
    assert tab.run("return document.documentElement.scrollWidth <= innerWidth")
    name, error, last = (f"{SERIES_ROWS} > :{cell}" for cell in ("first-child", "nth-child(3)", "last-child"))
    assert 0 <= tab.box(name)["left"] < tab.box(error)["right"] <= 378
    tab.run("document.querySelector('#accuracy .frame').scroll(999, 200)")
    assert 0 <= tab.box(name)["left"] < tab.box(name)["right"] <= tab.box(last)["left"] < tab.box(last)["right"] <= 379


def test_the_worst_series_comes_first_and_each_row_leads_to_its_chart(opened, rivers):
    tab = opened(rivers, level=None)
    assert tab.rows("#worst tbody tr")[0][0].startswith(WORST)
    assert tab.rows("#longest tbody tr")[0] == [WORST, "30", "30 days", "2025-02-10", "2025-03-11"]
    assert tab.text(TITLES) == f"{WORST} · flow"
    link = "#accuracy tbody:last-child a"
    name = tab.text(link)
    tab.click(link)
    assert tab.text("figure:has(:focus) b") == f"{name} · flow"
    assert tab.box("#toolbar")["bottom"] <= tab.box("figure:has(:focus)")["top"] < 600


def test_tables_sort_and_their_headers_stay_in_view(opened, rivers):
    tab = opened(rivers, level=None)
    for column in 3, 2:
        for falling in True, False:
            tab.find(f"#accuracy thead th:nth-child({column}) button").send_keys(Keys.ENTER)
            shown = [float(re.sub("[%,]", "", row[column - 1])) for row in tab.rows(SERIES_ROWS)]
            assert shown == sorted(shown, reverse=falling)
    tab.find("#accuracy thead button").send_keys(Keys.ENTER)
    assert tab.texts("#accuracy tbody a") == [f"gauge {number}" for number in range(42)]
    tab.run("document.querySelector('#accuracy tbody:nth-of-type(30)').scrollIntoView()")
    assert tab.box("#accuracy thead")["top"] == pytest.approx(0, abs=1)


def test_a_chosen_group_has_its_own_error_practice_plot_totals_and_digits(opened, rivers):
    tab, name = opened(rivers, level=None), "gauge 5"
    tab.choose("#group", name)
    errors, practice = (table[table["gauge"] == name] for table in (rivers.accuracy, rivers.practice))
    (row,) = tab.rows(SERIES_ROWS)
    assert row[0] == name
    assert float(row[2]) == pytest.approx(np.average(errors["expected_mae"], weights=errors["cells"]), rel=0.01)
    assert tab.texts("#scatters figcaption span") == [
        f"error {(practice['fill'] - practice['truth']).abs().mean():.3g}; {len(practice)} cells"
    ]
    assert tab.ink("#scatters canvas", FILLED) > 10

    rows = tab.rows("#totals tbody tr")
    assert [row[0] for row in rows] == [name, "2025-01", "2025-02", "2025-03", "2025-04"]
    flow = rivers.data.query("gauge == @name").set_index("day")["flow"]
    assert [float(row[2]) for row in rows] == pytest.approx([flow.sum(), *flow.resample("MS").sum()], rel=0.005)

    tab.find(CHART).send_keys(Keys.HOME)
    assert float(tab.text(READOUT).split()[-1]) == pytest.approx(flow.iloc[0], rel=1e-4)
    tab.click("#accuracy .chosen button")
    assert len(tab.rows(SERIES_ROWS)) == 42


def test_every_lane_of_a_map_has_its_name_and_share_and_leads_to_its_series(opened):
    tab = opened(gw.reconstruct(gauges(62, 80), "linear", by="gauge"), level=None)
    written = tab.run("""const written = [];
      CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        if (this.canvas.closest("#maps")) written.push([text, y]);
      };
      dispatchEvent(new Event("resize"));
      return written;""")
    lanes = {text: at for at, (text, _) in enumerate(written) if text.startswith("gauge")}
    assert set(lanes) == {f"gauge {number}" for number in range(62)}
    assert written[lanes["gauge 60"] + 1][0] == "38%"
    assert np.abs(np.diff([written[at][1] for at in lanes.values()])).min() >= 12
    block = "#maps figure:last-child canvas"
    tab.point(block, 0.65, down=written[lanes["gauge 60"]][1] / tab.box(block)["height"], press=1)
    assert tab.texts(TITLES) == ["gauge 60 · flow"]
    start, end = window(tab)
    assert pd.Timestamp("2025-02-10") < start < end < pd.Timestamp("2025-03-11")


def test_one_missing_cell_in_a_long_series_shows_in_the_map_and_the_chart(opened):
    values = np.sin(np.arange(12_000) / 500)
    values[8_234] = np.nan
    tab = opened(gw.reconstruct(values, "linear"), level=None)
    assert tab.ink("#maps canvas", FILLED)
    assert tab.ink(CHART, FILLED)


def test_the_errors_by_length_of_gap_are_the_results(opened, result):
    tab = opened(result)
    shown = tab.rows("#accuracy tbody tr + tr")
    assert [(row[0].split()[2], int(row[6])) for row in shown] == list(
        result.accuracy[["gap_length", "cells"]].itertuples(index=False)
    )
    errors = result.accuracy[["expected_mae", "expected_bias", "linear_mae", "linear_bias"]].to_numpy()
    assert np.array([row[2:6] for row in shown], dtype=float) == pytest.approx(errors, abs=0.006)
    tab.click("#accuracy tbody:last-child input")
    assert len(tab.rows("#accuracy tbody tr + tr")) == len(shown) - 1


def test_suspects_are_listed_and_crossed_and_states_and_directions_have_no_bias(opened):
    table = hourly().assign(mode=np.tile(np.repeat(["eco", "boost"], 12), 10), bearing=lambda own: own["damp"] * 30)
    table.iloc[50:53, 2], table.iloc[150, 1] = None, 1e9
    result = gw.reconstruct(table, "linear", screen="keep", categorical="mode", circular="bearing")
    tab = opened(result, level=None)
    assert tab.rows("#suspects tbody tr") == [["damp", "spike", "1", "1 hour", *["2025-03-07 06:00"] * 2, "kept"]]
    tab.choose("#column", "damp")
    assert tab.ink(CHART, SUSPECT_COLOUR)
    tab.click("#suspects a")
    tab.press(Keys.RIGHT)
    assert tab.text("figure:has(:focus) output") == "2025-03-07 06:00; suspect (spike): 1,000,000,000.00"
    tab.choose("#column", "All columns")

    rows = {row[0]: row[2:4] for row in tab.rows(SERIES_ROWS)}
    assert rows["bearing"][1] == rows["mode"][1] == "" != rows["warmth"][1]
    wrong = float(rows["mode"][0].removesuffix("% wrong").lstrip("<"))
    assert wrong == pytest.approx(100 * result.by_column.loc["mode", "expected_mae"], abs=0.5)
    tab.choose("#column", "mode")
    tab.find(CHART).send_keys(Keys.HOME)
    assert tab.text(READOUT) == "2025-03-01 00:00; observed: eco"


def test_names_stay_text(opened, oddly_named):
    tab = opened(oddly_named, title=NAMES[1], level=None)
    tab.point("#maps canvas", 0.5, down=0.2)
    assert NAMES[0] in tab.text("#tip")
    assert tab.driver.title == tab.text("h1") == NAMES[1]
    assert {f"{NAMES[0]} · {NAMES[2]}", f"{NAMES[0]} · a\\x1b[2J"} <= set(tab.texts(TITLES))
    tab.choose("#group", NAMES[0])
    assert all(NAMES[0] in tab.text(part) for part in ("#attention", "#notes", "#accuracy", "#totals .chosen"))
    assert tab.run("return [window.hit ?? 0, document.images.length, document.scripts.length]") == [0, 0, 2]
