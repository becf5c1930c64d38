"""Small made-up exports whose times are written in unusual ways. Dropped lines must come back, and no others."""

import numpy as np
import pandas as pd
from command_line import filled


def without(lines, dropped):
    return "".join(f"{line}\n" for number, line in enumerate(lines) if number not in dropped).encode()


def test_a_surveillance_table_by_season_and_week():
    """Influenza is reported from week 40 to week 20, in weeks that begin on Sunday. 2014 has 53 of those."""
    weeks = [(year, week) for year in (2013, 2014, 2015, 2016) for week in range(1, 53 + (year == 2014))]
    lines = ["PERCENTAGE OF VISITS FOR INFLUENZA-LIKE ILLNESS", "REGION TYPE,REGION,YEAR,WEEK,ILITOTAL"]
    for region in "East", "West":
        for count, (year, week) in enumerate(weeks):
            if week >= 40 or week <= 20:
                lines.append(f"Census Regions,{region},{year},{week},{5000 - 3 * count}")
    dropped = {7, lines.index("Census Regions,West,2014,53,4688")}
    assert filled(without(lines, dropped), "--by", "REGION").decode().splitlines() == lines


def test_a_power_market_table_with_quarter_hours_as_periods():
    """A date, a period of the day with an en dash, and empty lines for the hour that the clocks skipped."""
    starts = pd.date_range("2024-03-30 18:00", "2024-03-31 08:00", freq="15min")
    skipped = (starts.day == 31) & (starts.hour == 2)
    lines = ["Delivery day;Delivery period (CET/CEST);Price (EUR/MWh)"]
    for start, is_skipped, price in zip(starts, skipped, 90 - 0.25 * np.cumsum(~skipped), strict=True):
        period = f"{start:%H:%M} \u2013 {start + pd.Timedelta('15min'):%H:%M}"
        lines.append(f"{start:%d.%m.%Y};{period};{'' if is_skipped else f'{price:.2f}'.replace('.', ',')}")
    assert filled(without(lines, {10, 24, 25, 32, 37})).decode().splitlines() == lines


def test_a_plate_reader_run_that_lasts_for_days():
    """Kinetic readings by elapsed time, with no date."""
    lines = ["Time\tT 600\tA1\tA2"]
    for step in range(150):
        hours, minutes = divmod(9 + 20 * step, 60)
        lines.append(f"{hours}:{minutes:02}:10\t37.0\t{0.9 - 0.002 * step:.3f}\t{0.8 - 0.004 * step:.3f}")
    assert filled(without(lines, {72, 73, 74, 120})).decode().splitlines() == lines


def test_a_typical_meteorological_year_with_hours_to_24():
    """A line about the station, the date and the hour's end in two columns, and a February from a leap year."""
    lines = ['999001,"MADE-UP FIELD",XX,-5.0,40.000,-75.000,10', "Date (MM/DD/YYYY),Time (HH:MM),Pressure (mbar)"]
    for count, start in enumerate(pd.date_range("2001-01-25", "2001-04-04 23:00", freq="h")):
        year = [1988, 1996, 1979, 2003][start.month - 1]
        lines.append(f"{start:%m/%d}/{year},{start.hour + 1:02}:00,{1100 - count / 10:.1f}")
    last_of_february = next(number for number, line in enumerate(lines) if line.startswith("02/28/1996,24:00"))
    assert filled(without(lines, {50, last_of_february, last_of_february + 1})).decode().splitlines() == lines
