"""Small files in the layouts that publishers use. In each, «old→new» marks the only text that may change."""

import datetime as dt
import io

import openpyxl
import pandas as pd
import pytest
from command_line import fill, filled, run, sides

EUROSTAT = (
    "freq,unit,geo\\TIME_PERIOD\t2018 \t2019 \t2020 \t2021 \t2022 \r\n"
    "A,PC,AL\t: \t: \t: \t: \t: \r\n"
    "A,PC,BE\t6.0 \t«: →5.9»\t5.8 \t6.3 \t5.6 p\r\n"
    "A,PC,BG\t6.2 \t5.2 \t«: →5.0»\t«: →4.8»\t4.6 \r\n"
)
BUDGET = (
    "Haushalt 2024/25;;;;;;;\n;;;;;;;\n"
    "Posten;Okt;Nov;Dez;Jan;Feb;Mär;Summe\n"
    "Miete;2000,00;2000,00;«→2000,00»;2000,00;2000,00;2000,00;10000,00\n"
    "Nebenkosten;;;;;;;\n"
    "Strom;80,52;«→90,26»;100,00;110,10;95,00;85,00;470,62\n"
    "Gesamt;2080,52;2000,00;100,00;2110,10;2095,00;2085,00;10470,62\n"
)
INDICATORS = (
    "Series Name,Country Name,Country Code,1990 [YR1990],2000 [YR2000],2004 [YR2004],2005 [YR2005],2006 [YR2006]\n"
    "Population,Northland,NOR,41000000000,«..→51000000000»,55000000000,56000000000,57000000000\n"
    "Population,Southland,SOU,..,..,..,..,..\n"
    "Growth,Northland,NOR,0.1234567890123456,1.5,2.5,«..→3.25»,4\n"
    ",,,,,,,\n,,,,,,,\nData from database: Indicators,,,,,,,\nLast Updated: 01/02/2024,,,,,,,\n"
)
CROPS = (
    "Area Code,Area,Item,Unit,Y2018,Y2018F,Y2019,Y2019F,Y2020,Y2020F,Y2021,Y2021F\n"
    "2,Northland,Wheat,t,100,A,«→120»,M,140,E,150,A\n"
    "2,Northland,Rye,t,10,A,12,A,«→14»,M,16,A\n"
    "3,Southland,Wheat,t,900,A,800,A,700,A,650,A\n"
)
CASES = (
    "Province/State,Country/Region,Lat,Long,1/30/20,1/31/20,2/1/20,2/2/20\n"
    ",Northland,33.9,67.7,0,«→2»,4,9\nEast,Southland,,,10,20,«→25»,30\nWest,Southland,-4.5,20.1,5,5,6,8\n"
)
WEATHER_PREAMBLE = (
    "LOCATION,Northtown,-,NOR,TMYx,012340,59.9,10.7,1.0,94.0\n"
    "DESIGN CONDITIONS,1,Handbook,,Heating,1,-17.2,-14.5,-20.1,0.6,-16.8,-17.5,0.8,-14.0,Cooling,7,8.9,26.8,17.3\n"
    "TYPICAL/EXTREME PERIODS,2,Summer,Extreme,7/ 6,7/12,Winter,Extreme,1/20,1/26\n"
    "GROUND TEMPERATURES,1,.5,,,,-1.9,-2.6,-0.9,1.6,7.8,12.4,15.3,16.0,14.1,10.4,5.6,1.2\n"
    "HOLIDAYS/DAYLIGHT SAVINGS,No,0,0,0\n"
    'COMMENTS 1,"Made from hourly records, 1991 to 2020"\nCOMMENTS 2,\n'
    "DATA PERIODS,1,1,Data,Sunday, 1/ 1,12/31\n"
)
WEATHER = (
    "1999,1,1,1,60,?9?9?9?9E0?9,-3.5,-5.0,88,100100,180,2.1\n"
    "1999,1,1,2,60,?9?9?9?9E0?9,«→-3.0»,-4.8,86,100150,190,2.6\n"
    "1999,1,1,3,60,?9?9?9?9E0?9,-2.5,-4.1,85,«→100200»,170,3.1\n"
    "1999,1,1,4,60,?9?9?9?9E0?9,-2.4,-4.0,87,100250,160,2.0\n"
)
EXPORTS = {
    "statistical office, with colons for missing": EUROSTAT,
    "budget by month, with totals": BUDGET,
    "indicators, with uneven years and a footer": INDICATORS,
    "crops, with a flag after each year": CROPS,
    "cases by day": CASES,
    "titles above years": '"Source","Census",\n\n"Updated","2024-02-01",\n\n"Name","2001","2002","2003",\n'
    '"A","","","",\n"B","1.5",«""→"2.0"»,"2.5",\n',
    "an empty corner, newest first": ",2022,2021,2020\nrent,2010,«→2005»,2000\nfood,1,2,4\n",
    "units below the years": "site,2020,2021,2022\n,m3,m3,m3\na,1,«→2»,3\nb,5,7,8\nc,2,2,1\n",
    "years above months": ",2023,2023,2024,2024\nitem,Nov,Dec,Jan,Feb\na,1,«→2»,3,5\nb,50,70,80,60\n",
    "a month with no reading yet": "item,Jan,Feb,Mar\na,$1.50,$2.50,«→$2.50»\nb,$7.00,$9.00,«→$9.00»\n",
    "a fixed cost": "item,Jan,Feb,Mar,Apr,May\nrent,-1200,-1200,«→-1200»,-1200,-1200\na,31,32,35,36,38\nb,1,4,2,3,5\n",
    "a date beside each series": "item,updated,2020,2021,2022\na,2024-03-01,1,«→2»,3\nb,2023-11-20,10,30,40\n"
    "c,2024-01-20,7,8,9\n",
    "no labels": "2020,2021,2022\n1,«→2»,3\n70,80,«→80»\n",
    "weather file": WEATHER_PREAMBLE + WEATHER,
    "readings that look like years": "a,b,c\n2000,2001,2002\n«→2002»,2005,2009\n2004,2003,2001\n",
}


def table_of(*arguments, stdin):
    result = run(*arguments, stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("name", EXPORTS)
def test_only_the_holes_change(name):
    before, after = sides(EXPORTS[name])
    assert filled(before).decode() == after.decode()


@pytest.mark.parametrize("padded", [False, True], ids=["as published", "saved from a spreadsheet"])
@pytest.mark.parametrize("lines", [slice(None), slice(0, 1), slice(1, 2), slice(3, 4), slice(4, 8)], ids=str)
def test_no_line_of_a_preamble_is_a_header(lines, padded):
    text = "".join(WEATHER_PREAMBLE.splitlines(True)[lines]) + sides(WEATHER)[0].decode()
    if padded:
        text = "".join(line + "," * (18 - line.count(",")) + "\n" for line in text.splitlines())
    assert "Read 4 rows and 12 columns (ascii, commas, no header" in run("gaps", "-", stdin=text).stderr


def test_the_layout_can_be_stated():
    assert filled(b"plot,a,b,c\nx,1,,3\ny,5,8,9\n", "--across") == b"plot,a,b,c\nx,1,2,3\ny,5,8,9\n"
    two_headers = "Item,Actual,Plan,Outlook\n,2022,2024,2025\nx,1,«→5»,7\ny,5,8,9\n"
    assert filled(sides(two_headers)[0], "--across") == sides(two_headers)[1]
    down = "2001,2002,2003\n1,5,9\n«→3»,6,2\n5,1,1\n"
    assert filled(sides(down)[0], "--no-across") == sides(down)[1]


def test_flags_and_intervals_stand_beside_their_times():
    output = filled(sides(CROPS)[0], "--flags", "--interval", 0.9)
    table = pd.read_csv(io.BytesIO(output))
    assert list(table)[6:11] == ["Y2019", "Y2019_filled", "Y2019_lower", "Y2019_upper", "Y2019F"]
    assert table["Y2019_filled"].tolist() == [1, 0, 0]
    assert (table["Y2020_lower"] < table["Y2020_upper"]).tolist() == [False, True, False]
    assert filled(output) == output


def test_forecasts_are_new_columns_in_the_style_of_the_file():
    forecast = ("forecast", "-", "--horizon", 1, "--method", "seasonal-naive")
    text = 'Plan\n"item";"Jan";"Feb";"Mar";"sum"\n"a";1,50;2,25;3,50;7,25\n"b";;;;\n"c";4,00;5,00;6,00;15,00\n'
    assert table_of(*forecast, stdin=text) == 'Plan\n"item";"Apr"\n"a";3,50\n"b";\n"c";6,00\n'
    assert table_of(*forecast, "--with-past", "--flags", stdin=text) == (
        'Plan\n"item";"Jan";"Feb";"Mar";"Apr";"Apr_filled";"sum"\n'
        '"a";1,50;2,25;3,50;3,50;1;7,25\n"b";;;;;0;\n"c";4,00;5,00;6,00;6,00;1;15,00\n'
    )
    newest_first = "item,2022,2021,2020\na,3,2,1\nb,7,9,8\n"
    assert table_of(*forecast, "--with-past", stdin=newest_first) == "item,2023,2022,2021,2020\na,3,3,2,1\nb,7,7,9,8\n"


def test_gaps_are_listed_by_row():
    assert table_of("gaps", "-", stdin=sides(CROPS)[0]).splitlines()[1:] == [
        "Northland,Rye,value,2020,2020,1,0",
        "Northland,Wheat,value,2019,2019,1,0",
    ]


@pytest.mark.parametrize("header", [[2020, 2021, 2022], [dt.datetime(2024, month, 1) for month in (1, 2, 3)]])
def test_a_workbook(tmp_path, header):
    rows = [
        ("Budget", None, None, None),
        ("item", *header),
        ("a", 1.0, None, 2.0),
        ("b", 5, 7, 9.5),
        ("c", *[None] * 3),
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == [*rows[:2], ("a", 1, 1.5, 2), *rows[3:]]
    run("forecast", tmp_path / "in.xlsx", "-o", tmp_path / "next.xlsx", "--horizon", 1, "--method", "seasonal-naive")
    assert list(openpyxl.load_workbook(tmp_path / "next.xlsx").active.values)[1:] == [("a", 2), ("b", 9.5), ("c", None)]


def test_parquet(tmp_path):
    table = pd.DataFrame({"item": ["a", "b"], "2020": [1.0, 5.0], "2021": pd.array([None, 7]), "2022": [2.0, 9.5]})
    table.assign(**{"2023": None}).to_parquet(tmp_path / "in.parquet")
    fill(tmp_path / "in.parquet", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").iloc[0].tolist() == ["a", 1, 1.5, 2, 2]
