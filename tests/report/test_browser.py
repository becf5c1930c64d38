"""The page in headless Chromium. Every test also fails on a script error or a request for anything else."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from pictured import NAMES, stations
from playwright.sync_api import expect, sync_playwright

import gapweave as gw

WHOLE = "2025-03-01 00:00 to 2025-03-11 11:00"
INKED_COLUMNS = """(canvas, [red, green, blue]) => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const near = (i) => data[i + 3] > 60 && [red, green, blue].every((part, at) => Math.abs(data[i + at] - part) < 8);
  const found = new Set();
  for (let i = 0; i < data.length; i += 4) if (near(i)) found.add((i / 4) % canvas.width);
  return found.size;
}"""
OBSERVED, FILLED = [0x30, 0x36, 0x3D], [0x1A, 0x6F, 0xD4]


@pytest.fixture(scope="session")
def tab():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need chromium on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        # A zone far from UTC shows whether the page shifts the data's times.
        yield browser.new_page(viewport={"width": 1000, "height": 700}, timezone_id="America/Denver")
        browser.close()


@pytest.fixture
def open_table(tab, tmp_path):
    path, complaints, requests = tmp_path / "report.html", [], []
    listeners = {
        "pageerror": lambda error: complaints.append(error.stack),
        "console": lambda message: complaints.append(message.text),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(result, **keywords):
        result.to_html(path, **keywords)
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-drawn]")
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert requests == [path.as_uri()]


def place(canvas, across, down=0.4):
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    box = canvas.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, canvas, start, stop):
    page.mouse.move(*place(canvas, start))
    page.mouse.down()
    page.mouse.move(*place(canvas, stop))
    page.mouse.up()


def window(page):
    return [pd.Timestamp(end) for end in page.inner_text("#window").split(" to ")]


def titles(page):
    return page.locator("#charts figcaption b").all_text_contents()


def test_every_kind_of_data_is_drawn(open_table, any_result):
    page = open_table(any_result)
    assert page.locator("#charts canvas").first.evaluate(INKED_COLUMNS, OBSERVED) > 0
    assert not {"nan", "NaN", "undefined", "None"} & set(page.inner_text("body").split())


def test_dragging_zooms_in_and_a_double_click_goes_back(open_table, result):
    page = open_table(result)
    chart = page.locator("#charts canvas").first
    assert page.inner_text("#window") == WHOLE
    before = chart.evaluate(INKED_COLUMNS, FILLED)
    drag(page, chart, 0.42, 0.52)
    start, end = window(page)
    assert pd.Timestamp("2025-03-04 20:00") < start < result.data.index[100]
    assert result.data.index[111] < end < pd.Timestamp("2025-03-06 12:00")
    assert chart.evaluate(INKED_COLUMNS, FILLED) > 4 * before
    chart.dblclick()
    assert page.inner_text("#window") == WHOLE


def test_the_buttons_move_the_window(open_table, result):
    page = open_table(result)
    page.click("#zoom-in")
    start, end = window(page)
    assert end - start == pd.Timedelta("83h")
    page.click("#later")
    assert window(page) == [start + pd.Timedelta("63h"), end + pd.Timedelta("63h")]
    page.click("#whole")
    assert page.inner_text("#window") == WHOLE
    for _ in range(3):
        page.get_by_label("Next gap").first.click()
    assert np.mean(np.array(window(page), dtype="M8[h]").astype(int)) == result.data.index[55].timestamp() / 3600


def test_the_pointer_reads_off_the_fill_and_its_interval(open_table, result):
    page = open_table(result)
    page.get_by_text("Longest gap").first.click()
    page.mouse.move(*place(page.locator("#charts canvas").first, 0.5))
    time, value, interval, gap = page.inner_text("#tip").splitlines()
    shown = [value.removeprefix("filled: "), *interval.removeprefix("90% interval: ").split(" to ")]
    own = [table.loc[time, "warmth"] for table in (result.data, *result.interval(0.9))]
    assert list(map(float, shown)) == pytest.approx(own, abs=1e-3)
    assert gap == "in a gap of 12 rows"


def test_a_click_on_the_map_leads_to_that_series_and_time(open_table):
    page = open_table(gw.reconstruct(stations("abcdefghijk"), "linear", by="station"))
    page.click("#chart-pages >> text=Next")
    assert titles(page)[:4] == ["f · warmth", "f · damp", "g · warmth", "g · damp"]
    page.mouse.click(*place(page.locator("#maps canvas"), 0.52, 0.185))
    assert titles(page) == ["b · damp"]
    start, end = window(page)
    assert start <= pd.Timestamp("2025-03-02 06:00") <= end < start + pd.Timedelta("6h")
    page.select_option("#group", label="All groups")
    assert titles(page) == [f"{station} · damp" for station in "abcdefghijk"]


def test_one_missing_cell_in_a_long_series_shows_in_the_map_and_the_chart(open_table):
    values = np.sin(np.arange(60_000) / 500)
    values[41_234] = np.nan
    page = open_table(gw.reconstruct(values, "linear"))
    assert all(page.locator(f"#{part} canvas").evaluate(INKED_COLUMNS, FILLED) for part in ("maps", "charts"))


def test_the_accuracy_table_and_the_practice_fills_are_the_results(open_table, result):
    page = open_table(result)
    shown = [row.split("\t") for row in page.locator("#accuracy tbody tr + tr").all_inner_texts()]
    assert [(row[0].split()[0], int(row[1])) for row in shown] == list(
        result.accuracy[["gap_length", "cells"]].itertuples(index=False)
    )
    errors = result.accuracy[["expected_mae", "expected_bias", "linear_mae", "linear_bias"]].to_numpy()
    assert np.array([row[3:7] for row in shown], dtype=float) == pytest.approx(errors, abs=0.006)
    page.click("#accuracy label >> text=damp")
    expect(page.locator("#accuracy tbody tr").last).to_be_hidden()

    cells = result.practice[result.practice["column"] == "warmth"]
    caption = page.locator("#scatters figcaption").first.inner_text()
    assert f"error {(cells.fill - cells.truth).abs().mean():.3g}," in caption
    assert page.locator("#scatters canvas").first.evaluate(INKED_COLUMNS, FILLED) > 20


def test_names_stay_text(open_table, oddly_named):
    page = open_table(oddly_named, title=NAMES[1])
    page.mouse.move(*place(page.locator("#maps canvas"), 0.5, 0.2))
    assert NAMES[0] in page.inner_text("#tip")
    assert page.title() == page.inner_text("h1") == NAMES[1]
    assert titles(page)[:2] == [f"{NAMES[0]} · {NAMES[2]}", f"{NAMES[0]} · a\\x1b[2J"]
    assert all(NAMES[0] in page.inner_text(part) for part in ("#notes", "#accuracy"))
    assert NAMES[2] in page.inner_text("#paragraph")
    assert page.evaluate("[window.hit ?? 0, document.images.length, document.scripts.length]") == [0, 0, 2]
