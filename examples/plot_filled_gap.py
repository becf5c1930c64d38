"""Draw the README's picture: the weather station's longest temperature gap, filled.

Usage: python examples/plot_filled_gap.py docs/filled-gap.png
"""

import sys

import matplotlib.pyplot as plt
from weather_station import weather, with_outages

import gapweave as gw

truth = weather()
gappy = with_outages(truth)
gap = slice("2025-05-25 13:00", "2025-05-26 22:00")

figure, axes = plt.subplots(figsize=(9, 3), layout="constrained")
gw.reconstruct(gappy).plot("temperature_c", start="2025-05-24", end="2025-05-27", ax=axes)
axes.plot(truth.loc[gap, "temperature_c"], ":", color="black", label="hidden truth")
axes.plot(gappy["temperature_c"].interpolate()[gap], "--", color="0.55", label="linear")
axes.legend(loc="upper center", ncols=5, frameon=False, fontsize="small")
axes.margins(y=0.15)
axes.xaxis.get_offset_text().set_visible(False)
figure.savefig(sys.argv[1], dpi=110)
