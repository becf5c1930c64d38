"""Draw the README's picture: the weather station's longest temperature gap, filled.

Usage: python examples/plot_filled_gap.py docs/filled-gap.png
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.dates import DateFormatter, DayLocator
from weather_station import weather, with_outages

import gapweave as gw

COLUMN = "temperature_c"

truth = weather()
gappy = with_outages(truth)
longest = gw.gaps(gappy, columns=COLUMN).sort_values("length").iloc[-1]
shown = slice(longest.start - pd.Timedelta("36h"), longest.end + pd.Timedelta("36h"))
gap = slice(longest.start - pd.Timedelta("1h"), longest.end + pd.Timedelta("1h"))

figure, axes = plt.subplots(figsize=(9, 2.7), layout="constrained")
axes.axvspan(gap.start, gap.stop, color="0.95")
axes.plot(gappy.loc[shown, COLUMN], color="0.15", label="observed")
axes.plot(truth.loc[gap, COLUMN], color="0.6", label="hidden truth")
axes.plot(gw.fill(gappy, method="linear").loc[gap, COLUMN], "--", color="#d9822b", label="linear")
axes.plot(gw.fill(gappy).loc[gap, COLUMN], "o-", color="#1f6fc5", markersize=3, linewidth=1, label="gapweave")
axes.xaxis.set(major_locator=DayLocator(), major_formatter=DateFormatter("%d %b"))
axes.set_ylabel("Temperature (°C)")
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside upper center", ncols=4, frameon=False)
figure.savefig(sys.argv[1], dpi=110)
