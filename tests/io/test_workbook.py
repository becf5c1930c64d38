import datetime as dt
import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from command_line import fill, refusal
from openpyxl.chart import LineChart, Reference
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

DAYS = [dt.datetime(2024, 1, day) for day in range(13, 19)]


def book_of(*rows):
    book = openpyxl.Workbook()
    book.active.title = "My data"
    for row in rows:
        book.active.append(row)
    return book


@pytest.fixture
def round_trip(tmp_path):
    def round_trip(book, *options):
        book.save(tmp_path / "in.xlsx")
        fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx", *options)
        return openpyxl.load_workbook(tmp_path / "out.xlsx")

    return round_trip


def test_the_sheet_with_the_numbers_is_filled_and_the_rest_is_kept(round_trip):
    book = book_of(
        ["Roof"], [], [None, "day", "v"], *([None, *row] for row in zip(DAYS, [1.5, "#N/A", 2.5], strict=False))
    )
    book.active["A1"].font = Font(bold=True)
    book.active["C4"].number_format = "0.00"
    book.create_sheet("Notes", 0)["A1"] = "Checked"
    out = round_trip(book)
    sheet = out["My data"]
    assert [cell.value for cell in sheet["C"]] == [None, None, "v", 1.5, 2, 2.5]
    assert (sheet["A1"].font.bold, sheet["C5"].number_format, out["Notes"]["A1"].value) == (True, "0.00", "Checked")


def test_every_digit_of_an_observed_value_is_kept(round_trip):
    book = book_of(["a", "b"], ["0.30000000000000004", 1], [None, 7], [0.5, 2])
    book.active["A2"].data_type = "n"
    assert round_trip(book).active["A2"].value == 0.1 + 0.2


def test_an_inserted_row_has_a_date_and_a_time_of_the_same_types(round_trip):
    rows = [(DAYS[0], dt.time(hour), 2 * hour + 0.5, "007") for hour in range(6)]
    out = round_trip(book_of(["date", "time", "v", "site"], *rows[:2], *rows[3:]))
    assert list(out.active.values)[1:] == rows


def test_references_follow_their_cells_past_new_rows_and_columns(round_trip):
    rows = [(day, 1.5 + at, 7 - at) for at, day in enumerate(DAYS) if at != 2]
    book = book_of(["day", "a", "b"], *rows, ["Total", "=SUM(B2:B6)", '=LOG10($C$6)&"C6"'], ["End"])
    sheet = book.active
    sheet.merge_cells("A8:C8")
    sheet.add_table(Table(displayName="Readings", ref="A1:C6"))
    chart = LineChart()
    chart.add_data(Reference(sheet, 3, 2, 3, 6))
    sheet.add_chart(chart)
    book.defined_names["last"] = DefinedName("last", attr_text="'My data'!$C$6")
    book.create_sheet("Notes")["A1"] = "=C6+SUM('My data'!C:C)"
    out = round_trip(book, "--flags")
    sheet = out["My data"]
    assert list(sheet.values)[3] == (DAYS[2], 3.5, 1, 5, 1)
    assert (sheet["B8"].value, sheet["D8"].value) == ("=SUM(B2:B7)", '=LOG10($D$7)&"C6"')
    assert out["Notes"]["A1"].value == "=C6+SUM('My data'!D:D)"
    assert out.defined_names["last"].attr_text == "'My data'!$D$7"
    assert str(sheet.merged_cells) == "A9:D9"
    assert sheet.tables["Readings"].column_names == ["day", "a", "a_filled", "b", "b_filled"]
    assert sheet._charts[0].series[0].val.numRef.f == "'My data'!$D$2:$D$7"


def test_formulas_in_the_table_stay_formulas_with_their_saved_values(tmp_path):
    rows = [
        (day, [1, None, 3, 4, 8][at], f'=IF(B{at + 2}="",NA(),B{at + 2}*4)', '="a"&"<"')
        for at, day in enumerate(DAYS[:5])
    ]
    book = book_of(["day", "a", "b", "site"], *rows)
    book.active["A3"] = "=A2+1"
    book.active["A3"].number_format = "yyyy-mm-dd"
    book.save(packed := io.BytesIO())
    # openpyxl cannot save a formula's value, as a spreadsheet program does.
    saved = iter(
        [
            b"n4",
            b"sa&lt;",
            b"n45305",
            b"e#N/A",
            b"sa&lt;",
            *(v for b in (b"n12", b"n16", b"n32") for v in (b, b"sa&lt;")),
        ]
    )

    def with_value(found):
        kind, value = (cell := next(saved))[:1].replace(b"s", b"str"), cell[1:]
        return b' t="%s"><f>%s</f><v>%s</v>' % (kind, found[1], value)

    with zipfile.ZipFile(packed) as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"><f>([^<]*)</f><v ?(?:/>|></v>)", with_value, old.read(name)))
    said = fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    before, after = (list(openpyxl.load_workbook(tmp_path / name).active.values) for name in ("in.xlsx", "out.xlsx"))
    assert [(row[0], *row[2:]) for row in after] == [(row[0], *row[2:]) for row in before]
    shown = pd.read_excel(tmp_path / "out.xlsx").to_numpy().tolist()
    assert shown == [[day, a, 4 * a, "a<"] for day, a in zip(DAYS, [1, 2, 3, 4, 8], strict=False)]
    assert "(11) were kept, with their saved values, which for 1 of them are now fills" in said


def test_formulas_without_saved_values_are_kept_and_noted(tmp_path):
    book_of(["a", "b"], [1, "=A2*4"], [None, "=A3*4"], [3, "=A4*4"], [2, "=A5*4"]).save(tmp_path / "in.xlsx")
    assert "no saved values" in fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[2] == (2, "=A3*4")


def test_numbers_typed_as_text_beside_real_ones(round_trip):
    out = round_trip(book_of(["a", "b"], [1.125, 1], [None, 7], ["2,375", 2], ["0,5", 3]))
    assert [cell.value for cell in out.active["A"]] == ["a", 1.125, 1.75, "2,375", "0,5"]


def test_text_never_becomes_a_formula(tmp_path):
    (tmp_path / "in.csv").write_text("=name(),note\n1,=1+1\n,#REF!\n3,a\x07" + 100 * "b")
    fill(tmp_path / "in.csv", tmp_path / "out.xlsx", "--flags")
    fill(tmp_path / "out.xlsx", tmp_path / "again.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "again.xlsx").active
    assert list(sheet.values)[:3] == [("=name()", "=name()_filled", "note"), (1, 0, "=1+1"), (2, 1, "#REF!")]
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}


def test_a_named_sheet_goes_to_csv(tmp_path):
    book = book_of(["day", "v"], *zip(DAYS, [1.5, None, 2.5], strict=False))
    larger = book.create_sheet("Other")
    for number in range(20):
        larger.append([number])
    book.save(tmp_path / "in.xlsx")
    fill(tmp_path / "in.xlsx", tmp_path / "out.csv", "--sheet", "My data")
    assert (tmp_path / "out.csv").read_text() == "day,v\n2024-01-13,1.5\n2024-01-14,2.0\n2024-01-15,2.5\n"
    assert "'My data', 'Other'" in refusal("fill", tmp_path / "in.xlsx", "--sheet", "Data")


def test_a_truncated_workbook(tmp_path):
    pd.DataFrame({"a": [1, None, 3]}).to_excel(tmp_path / "in.xlsx")
    assert "truncated" in refusal("fill", "-", stdin=(tmp_path / "in.xlsx").read_bytes()[:-300])


def test_a_stray_far_cell_is_refused_before_the_sheet_is_laid_out(tmp_path):
    book = book_of(["a"], [1], [2])
    book.active["XFD1000000"] = "x"
    book.save(tmp_path / "in.xlsx")
    assert "stray cell" in refusal("fill", tmp_path / "in.xlsx")
