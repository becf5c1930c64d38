"""In each example, «old→new» marks the only text that may change."""

import csv
import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from command_line import filled, refusal, run, sides
from hypothesis import given, settings
from hypothesis import strategies as st

from gapweave.io import delimited
from gapweave.io.completion import Completion
from gapweave.io.delimited import rewriting
from gapweave.io.options import ReadOptions

BODY = "2024-01-13 00:00,1.5,10\n2024-01-13 01:00,«→2.0»,20\n2024-01-13 02:00,2.5,«NA→30»\n2024-01-13 03:00,3.5,40\n"
CLEAN = "time,temp,load\n" + BODY
EXAMPLES = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces after separators": "t, v\n1, 1.5\n2,« → 2.0»\n3, 2.5\n",
    "unnamed empty columns": CLEAN.replace("\n", ",,\n") + ",,,,\n,,,,\n",
    "no header": BODY,
    "title, no header": "Roof station\n" + BODY,
    "titles and comments": '"Plot: roof, north"\nExported,2024-03-01,\n\n# checked, twice\n' + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "units": "time,temp,load\n#,°C,kW\n" + BODY,
    "logger header": '"TOA5","Roof","CR1000"\n"TIMESTAMP","T","P"\n"TS","Deg C","kW"\n"","Avg","Avg"\n' + BODY,
    "numbers as names": "datetime,001001,001002\n" + BODY,
    "joined files": CLEAN.replace("2024-01-13 02", "\n# restarted\ntime,temp,load\n2024-01-13 02"),
    "totals": CLEAN + "Total,7.5,70\nEnd of report\n",
    "same names": "time,v,v\n" + BODY,
    "row names without a header": '"a","b"\n"1",1.5,2\n"2",«NA→2.0»,5\n"3",2.5,3\n',
    "all quoted": '"t","v","note"\n"1","1,5","a ""b"",\nc"\n"2",«""→"2,0"»,""\n"3","2,5","d"\n',
    "aligned": "  t      v\n  1   9.25\n  2 «   NaN→ 10.00»\n  3  10.75\n",
    "single spaces": "a b c\n1.5 1 7\n2.5 «→3» 2\n0.5 5 4\n",
    "spaces and decimal commas": "a b c\n1,5 1,5 7,5\n2,5 «NA→3,5» 2,5\n0,5 5,5 4,5\n",
    "spaces in times": "01/13/24 10:00 AM;1\n01/13/24 11:00 AM;«→3»\n01/13/24 12:00 PM;5\n",
    "commas in times": "Jan 13, 2024\t1\nJan 14, 2024\t«→3»\nJan 15, 2024\t5\n",
    "semicolons in text among tabs": "v\ttags\n1.5\ta;b\n«→2.0»\ta;c\n2.5\tb;c\n",
    "semicolons in text": "v,tags\n1.5,a;b\n«→2.0»,a;c\n2.5,b;c\n",
    "numbers in the preamble": "Station,Roof\nLatitude,52.1\n\nsite,v\nA,1.5\nA,«→2.0»\nA,2.5\nA,0.5\n",
    "one column, with prose": "Air temp\n1.5\n«→2.0»\n2.5\nEnd of data\n",
    "one column": "v\n1.5\n«→2.0»\n2.5\n",
    "outage in row order": "a,b\n1,9\n«,→3,7»\n5,5\n4,8\n",
    "first values missing": "a,b\n«NA,NA→1,9»\n1,9\n5,5\n4,8\n",
    "dashes as units": "a,b\n-,-\n1,9\n«-→3»,7\n5,5\n",
    "spellings of missing": 'v,w\n0,1\n«#N/A→1»,7\n«null→2»,1\n«"NAN"→3»,7\n«?→4»,1\n5,7\n',
    "a word among decimal commas": "a;b\n1,5;1\n«Ice→2,0»;7\n2,5;2\n3,5;9\n1,5;4\n2,5;2\n3,5;9\n1,5;4\n",
    "thousands": 'a,b\n"1,200.5",1\n«→"1250.0"»,7\n"1,299.5",2\n',
    "percentages": "a,b\n40%,1\n«→45%»,7\n50%,2\n",
    "zeros do not set the decimals": "a,b\n0.000000,1\n«→0.3»,7\n«→0.7»,2\n1.0,3\n2.5,4\n",
    "trailing zeros are copied": "a,b\n1.50,1\n«→2.00»,7\n2.50,2\n",
    "no negative zero": "a,b\n-0.1,1\n«→-0.1»,7\n«→0.0»,2\n0.0,3\n",
    "a code does not set the decimals": "a,b\n10,1\n«-9999.99→12»,7\n14,2\n11,3\n12,5\n",
    "padded readings": "a,b\n045,1\n«→50»,7\n055,2\n",
    "padded readings and a word": "a,b\n045,1\n«MM→50»,7\n055,2\n060,1\n070,4\n",
    "nanoseconds": "time,v\n1700000000000000000,1\n«→1700000001000000000,2\n»1700000002000000000,3\n"
    "1700000003000000000,1\n1700000004000000000,5\n",
    "a short line": "t,a,b\n1,1,10\n2,7«→,20»\n3,2,30\n",
    "absent row": 'site,time,v,flag\n"007",2024-01-13 00:00,1.5,A\n«→"007",2024-01-13 01:00,2.0,\n»'
    '"007",2024-01-13 02:00,2.5,B\n"007",2024-01-13 03:00,2.5,A\n"007",2024-01-13 04:00,1.5,A',
    "absent row, newest first": "date;v\r\n17.01.2024;4\r\n16.01.2024;1\r\n"
    "«→15.01.2024;2\r\n»14.01.2024;3\r\n13.01.2024;1\r\n",
}


def read(text, **options):
    return delimited.DelimitedFile(text.encode(), ReadOptions(**options)).frame


@pytest.mark.parametrize("name", EXAMPLES)
def test_only_the_holes_change(name):
    before, after = sides(EXAMPLES[name])
    assert filled(before) == after


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8-sig", "°C"),
        ("utf-16", "°C"),
        ("cp1252", "Höhe µg/m³"),
        ("cp1252", "température"),
        ("cp932", "気温"),
        ("cp949", "평균기온"),
        ("cp1251", "Температура"),
        ("gb18030", "北京温度"),
    ],
)
def test_the_encoding_is_kept(encoding, name):
    later = "".join(f"2024-01-{14 + hour // 24} {hour % 24:02}:00,{hour % 7}.5,{hour % 9}\n" for hour in range(400))
    before, after = sides(CLEAN.replace("temp", name) + later, encoding)
    assert filled(before, "--columns", f"{name},load", "--keep-rows") == after


@pytest.mark.parametrize("mark", ["\ufeff", ""])
@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_the_byte_order_is_kept(encoding, mark):
    before, after = sides(mark + CLEAN, encoding)
    assert filled(before) == after


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("Details,Values,\ntime,temp,load\n,-,kW\n", ["time", "temp", "load"]),
        ("Station,Roof,North\ntime,temp,load\nUTC,C,kW\n", ["time", "temp", "load"]),
        ("# time,temp,load\n", ["time", "temp", "load"]),
        ("TOA5,Roof,CR1000\nTIMESTAMP,T,P\nTS,C,kW\n", ["TIMESTAMP", "T", "P"]),
        (",0,1\n", ["column_1", "0", "1"]),
        ("time,v,v\n", ["time", "v", "v_3"]),
        ("", ["column_1", "column_2", "column_3"]),
    ],
)
def test_names(above, names):
    frame = read(above + sides(BODY)[0].decode())
    assert (list(frame.columns), len(frame)) == (names, 4)


def test_types():
    frame = read("id,n,x,place,long\n0340,1.0,1.5,NA,12345678901234567890\n0340,,,ZA,12345678901234567891\n")
    assert frame.iloc[0].tolist() == ["0340", 1, 1.5, "NA", "12345678901234567890"]
    assert frame.dtypes[["n", "x"]].tolist() == ["Int64", "float64"]


def test_options_override_the_guesses():
    before, after = sides("site:2019:2020\nx:0:0\na:1.200:950\nb:«→1100»:900\nc:1.000:800\n")
    assert filled(before, "--sep", ":", "--header", 1, "--data-from", 3, "--decimal", "comma") == after
    assert len(read("0,1,2\n5,3,1\n")) == 1
    assert len(read("0,1,2\n5,3,1\n", header=0, data_from=1)) == 2


def test_another_column_settles_the_decimal_mark():
    assert read("a;b\n1.200;0,5\n950;1,5\n")["a"].tolist() == [1200, 950]
    assert read("a;b\n1.200;0.5\n950;1.5\n")["a"].tolist() == [1.2, 950]
    assert read('a,note\n1.200,"1,2"\n1.300,ok\n')["a"].tolist() == [1.2, 1.3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"time,v\n", "no rows"),
        (b'[{"a": 1}, {"a": null}]', "JSON"),
        (bytes(range(256)) * 8, "binary"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"\.xls"),
        (b"t,a,b\n1,2,3\n2,3,4\n3,4", "truncated.*line, 4"),
        (b"time,a\n2024-01-13 00:00,2\n2024-01-13 01:00,3\n2024-01-1", "truncated"),
        (b't,a\n1,"x"\n2,"y', "line 3.*truncated"),
        (b"t,a\n1,2\n2,3,5\n3,4\n", "Line 3 has 3 cells"),
        (b"time,a\n2024-01-13,2,5\n2024-01-14,3,5\n", "Line 2 has 3 cells"),
        (b"time,1,2\n2024-01-13,2,5,1,5\n2024-01-14,3,5,2,5\n", "Line 2 has 5 cells"),
        (b"a   b   c\n1   2   3\n1       3\n10  2   3\n", "spaces do not show"),
        (b"t;a\n1;950\n2;1.200\n", "'1.200' in column 'a' on line 3.*--decimal"),
        (b't,a\n1,950\n2,"1,200"\n', "'1,200'.*--decimal"),
        (b"a,b\nx,y\nz,w\n", "numeric|numbers"),
        (b"a,b\n1.5,2\ninf,3\n,1\n", "(?i)infinit"),
    ],
)
def test_bad_files(content, message):
    assert re.search(message, refusal("fill", "-", stdin=content))


def test_a_row_may_be_inserted_after_a_last_line_without_an_end():
    source = delimited.DelimitedFile(b"a,b\r\n1,2", ReadOptions())
    data = pd.DataFrame({"a": [1, 3], "b": [2, 4]})
    result = SimpleNamespace(data=data, was_filled=data > 2, source_rows=np.array([0, -1]))
    source.write(Completion.of(source.frame, result), output := io.BytesIO())
    assert output.getvalue() == b"a,b\r\n1,2\r\n3,4\r\n"


def test_a_short_line_is_noted():
    assert "too few cells (1, from line 3)" in run("gaps", "-", stdin=sides(EXAMPLES["a short line"])[0]).stderr


def test_flags_stand_beside_filled_columns_and_keep_header_rows_in_line():
    before, after = sides('Roof\n"t","a",«→"a_filled",»"b"\ns,m,«→,»kg\n1,1.5,«→0,»2\n2,«→2.0,1»,7\n3,2.5,«→0,»1\n')
    assert filled(before, "--flags") == after


def test_cells_left_unfilled_keep_their_text():
    before, after = sides("a,b\n1,1\n«NA→2»,7\n3,2\nn/a,4\n-9999,1\n5,3\n4,2\n")
    assert filled(before, "--max-gap", 1) == after


def test_a_file_longer_than_one_block_of_writing(monkeypatch):
    monkeypatch.setattr(rewriting, "_CELLS_AT_ONCE", 1)
    times = pd.date_range("2024-01-01", periods=2500, freq="h")
    rows = [f"{time},{3 * row}.5\n" for row, time in enumerate(times)]
    rows[999:1002] = [f"«→{row}»" for row in rows[999:1002]]
    before, after = sides("time,v\n" + "".join(rows), "utf-16")
    assert filled(before) == after


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.none() | st.integers(100, 999), st.text('ab,;"\n', max_size=4)), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_observed_cells_keep_their_text_and_no_hole_stays(cells, separator, quoting):
    rows = [["time", "v", "note"]]
    for day, (value, note) in enumerate([(100, ""), *cells, (999, "")], 1):
        rows.append([f"2024-01-{day:02}", "" if value is None else value / 10, note])
    written = io.StringIO()
    csv.writer(written, delimiter=separator, quoting=quoting).writerows(rows)
    output = filled(written.getvalue().encode(), "--na", "none").decode()
    for old, new in zip(rows, csv.reader(io.StringIO(output, newline=""), delimiter=separator), strict=True):
        assert [old[0], str(old[1]), old[2]] == [new[0], old[1] and new[1], new[2]]
        assert old[1] or 10 <= float(new[1]) <= 100


def test_columns_that_are_read_and_written_together_keep_their_own_ways(monkeypatch):
    ways = [["1.50", "«→2.00»", "2.50"], ['"1,5"', '«""→"2,0"»', '"2,5"'], ["40%", "«NA→45%»", "50%"], ["007"] * 3]
    ways += [["10", "«→20»", "30"], ["a", "", "b"], ["1e+300", "«→2e+300»", "3e+300"]]
    columns = [[f"c{at}", *way] for at, way in enumerate(ways * 3)]
    before, after = sides("".join(",".join(row) + "\n" for row in zip(*columns, strict=True)))
    for cells_at_once in 10, 10_000:
        monkeypatch.setattr("gapweave.io.cells.columns._CELLS_AT_ONCE", cells_at_once)
        assert filled(before, "--time", "none") == after
