import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pictured import NAMES, hourly, stations

import gapweave as gw


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn(panel, label):
    (line,) = (line for line in panel.lines if line.get_label() == label)
    return pd.Series(line.get_ydata(), line.get_xdata()).dropna()


def titles(figure):
    return [panel.get_title("left") for panel in figure.axes]


def test_lines_and_bands_hold_the_results_own_values(result):
    (panel,) = result.plot("warmth", level=0.8).axes
    values, made = result.data["warmth"], result.was_filled["warmth"]
    assert drawn(panel, "observed").to_dict() == values[~made].to_dict()
    assert values[made & ~result.is_future].to_dict().items() <= drawn(panel, "filled").to_dict().items()
    assert drawn(panel, "forecast").to_dict() == values[-13:].to_dict()
    heights = {y for band in panel.collections for path in band.get_paths() for y in path.vertices[:, 1]}
    assert all(set(end["warmth"][made]) <= heights for end in result.interval(0.8))
    legend = [text.get_text() for text in panel.figure.legends[0].texts]
    assert legend == ["observed", "filled", "forecast", "80% interval", "80% interval of the forecast"]


def test_without_a_level_there_is_no_band(result):
    assert not result.plot(level=None).axes[0].collections


def test_an_end_date_includes_its_day(result):
    times = drawn(result.plot("damp", start="2025-03-04", end="2025-03-05").axes[0], "observed").index
    assert (times[0], times[-1]) == (pd.Timestamp("2025-03-04"), pd.Timestamp("2025-03-05 23:00"))


def test_zoned_times_are_drawn_and_chosen_by_the_wall_clock():
    result = gw.reconstruct(hourly().tz_localize("Asia/Tokyo"), "linear")
    figure = result.plot("damp", start=pd.Timestamp("2025-03-04", tz="UTC"), level=None)
    assert drawn(figure.axes[0], "observed").index[0] == pd.Timestamp("2025-03-04 09:00")


@pytest.mark.parametrize(
    ("index", "start", "first"),
    [(pd.RangeIndex(240), 60, 60), (pd.timedelta_range(0, periods=240, freq="h"), "72h", 3)],
)
def test_windows_without_dates(index, start, first):
    figure = gw.reconstruct(hourly().set_axis(index), "linear").plot("damp", start=start, level=None)
    assert drawn(figure.axes[0], "observed").index[0] == first


def test_groups_are_chosen_by_label():
    result = gw.reconstruct(stations("abc").assign(site="x"), "linear", by=["station", "site"])
    figure = result.plot("damp", groups=["c", ("a", "x")], level=None)
    assert titles(figure) == ["c / x · damp", "a / x · damp"]
    assert [round(drawn(panel, "observed").mean(), -2) for panel in figure.axes] == [200, 0]
    with pytest.raises(gw.OptionError, match="The groups are: a / x, b / x, c / x"):
        result.plot(groups="d")


def test_of_many_columns_those_with_fills_are_drawn():
    table = hourly(names=[f"c{number}" for number in range(30)]).iloc[:, ::-1]
    figure = gw.reconstruct(table, "linear").plot(level=None)
    assert (len(figure.axes), titles(figure)[-1]) == (12, "c0")
    assert "12 of 30" in figure.get_supxlabel()


def test_given_axes_are_drawn_on(result):
    figure, panels = plt.subplots(2)
    assert result.plot(ax=panels) is figure
    assert titles(figure) == ["warmth", "damp"]


def test_a_direction_is_not_drawn_across_the_circle():
    result = gw.reconstruct(pd.Series([340, 350, np.nan, 20, 30], name="wind"), "linear", circular="wind")
    assert all(not (np.abs(np.diff(line.get_ydata())) > 180).any() for line in result.plot().axes[0].lines)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"columns": "warmht"}, "Did you mean 'warmth'"),
        ({"columns": []}, "one or more of the measured columns"),
        ({"groups": "a"}, "has no groups"),
        ({"start": "soon"}, "takes a date"),
        ({"end": 100}, "takes a date"),
        ({"start": "2030"}, "runs from 2025-03-01"),
        ({"level": 90}, "between 0 and 1"),
    ],
)
def test_bad_choices_are_explained(result, keywords, message):
    with pytest.raises(gw.OptionError, match=message):
        result.plot(**keywords)
    assert not plt.get_fignums()


def test_names_are_not_read_as_mathematics(oddly_named):
    figure = oddly_named.plot([NAMES[2], NAMES[3]], groups=NAMES[0])
    figure.canvas.draw()
    assert titles(figure) == [f"{NAMES[0]} · {NAMES[2]}", f"{NAMES[0]} · a\\x1b[2J"]


def test_every_kind_of_data_is_drawn(any_result):
    _, panel = plt.subplots()
    any_result.plot(ax=panel)
    x, y = panel.transAxes.inverted().transform(panel.transData.transform(panel.lines[0].get_xydata())).T
    assert all(0 <= np.nanmin(each) <= np.nanmax(each) <= 1 for each in (x, y))
