"""What a workbook holds besides its table, and dates that it can hardly hold."""

import datetime as dt
import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from command_line import fill
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import FormulaRule
from openpyxl.pivot.cache import CacheDefinition, CacheSource, WorksheetSource
from openpyxl.pivot.table import Location, TableDefinition
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from gapweave.io.workbook.references import Insertion


@pytest.fixture
def book():
    """A table in A1:C6, which lacks a row between rows 3 and 4."""
    book = openpyxl.Workbook()
    book.active.title = "Data"
    book.active.append(["day", "PM2.5", "PM10 ug"])
    for day in 13, 14, 16, 17, 18:
        book.active.append([dt.datetime(2024, 1, day), day % 5 + 0.5, day % 4 + 0.5])
    return book


@pytest.fixture
def refill(tmp_path):
    def refill(book, *options, edit=lambda parts: parts):
        book.save(saved := io.BytesIO())
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
            for name, content in edit({name: old.read(name) for name in old.namelist()}).items():
                new.writestr(name, content)
        refill.said = fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx", *options)
        return openpyxl.load_workbook(tmp_path / "out.xlsx", rich_text=True)

    return refill


@pytest.mark.parametrize(
    ("formula", "moved"),
    [
        ("=SUM(B2:$C$4,C:D,3:$4)", "=SUM(B2:$D$5,D:E,4:$5)"),
        ("=SUBTOTAL(101,Air[PM2.5],Air[PM10 ug],Air[[#This Row],[NO2]:[CO2]])", None),
        ("=[@PM10]+[1]Data!C4+Other!C4+'It''s:Z'!C4+Jan:Dec!C4+YEAR2024+ZZZ1+C4_", None),
        ("=LOG10(C4)&\"C4\"&'it''s'!C4:'it''s'!C5", "=LOG10(D5)&\"C4\"&'it''s'!D5:'it''s'!D6"),
        ("=SUM(C3:INDEX(C:C,4),INDEX(C:C,2):C4)*1E+3", "=SUM(D4:INDEX(D:D,4),INDEX(D:D,2):D5)*1E+3"),
        ("C1:C1048576", "D1:D1048576"),
    ],
)
def test_only_the_addresses_of_our_cells_move(formula, moved):
    insertion = Insertion("It's", rows=[1, 2, 4], columns=[1, 2, 4])
    assert (insertion.formula(formula), insertion.unparsed) == (moved or formula, [])


def test_a_formula_that_cannot_be_parsed_is_named(book, refill):
    book.create_sheet("Sums")["A1"] = "=IF(Data!C6,#SPILL!)"
    assert refill(book)["Sums"]["A1"].value in refill.said


def test_a_table_keeps_its_totals_and_its_filter(book, refill):
    book.active.append(["Total", None, "=SUBTOTAL(101,Air[PM10 ug])"])
    table = Table(displayName="Air", ref="A1:C7", totalsRowCount=1)
    table._initialise_columns()
    for column, cell in zip(table.tableColumns, book.active[1], strict=True):
        column.name = cell.value
    table.tableColumns[2].totalsRowFunction, table.autoFilter.ref = "average", "A1:C6"
    table.autoFilter.add_filter_column(2, ["1.5"])
    book.active.add_table(table)
    sheet = refill(book, "--flags").active
    table = sheet.tables["Air"]
    assert (table.ref, table.autoFilter.ref, table.autoFilter.filterColumn[0].colId) == ("A1:E8", "A1:E7", 3)
    assert table.column_names == [cell.value for cell in sheet[1]]
    assert (table.tableColumns[3].totalsRowFunction, sheet["D8"].value) == ("average", "=SUBTOTAL(101,Air[PM10 ug])")


@pytest.mark.parametrize("source", [{"sheet": "Data", "ref": "A1:C6"}, {"name": "readings"}])
def test_the_source_of_a_pivot_table_follows_the_table(book, refill, source):
    book.defined_names["readings"] = DefinedName("readings", attr_text="Data!$A$1:$C$6")
    location = Location("A1:B3", firstHeaderRow=1, firstDataRow=1, firstDataCol=1)
    pivot = TableDefinition(name="Sums", cacheId=1, dataCaption="Values", location=location)
    pivot.cache = CacheDefinition(cacheSource=CacheSource("worksheet", worksheetSource=WorksheetSource(**source)))
    book.create_sheet("Sums").add_pivot(pivot)
    out = refill(book, "--flags")
    (pivot,) = out["Sums"]._pivots
    area = pivot.cache.cacheSource.worksheetSource.ref or out.defined_names["readings"].attr_text
    assert area.removeprefix("Data!").replace("$", "") == "A1:E7"
    assert (pivot.cache.refreshOnLoad, pivot.location.ref) == (True, "A1:B3")


def test_formats_rules_and_the_print_area_follow_their_cells(book, refill):
    sheet = book.active
    sheet.print_area, sheet.print_title_rows, sheet.freeze_panes = "A1:C6", "1:1", "C2"
    sheet.column_dimensions["C"].width, sheet.row_dimensions[6].hidden = 33, True
    sheet.conditional_formatting.add("C2:C6", FormulaRule(["C2>$C$6"]))
    sheet.add_data_validation(DataValidation("decimal", "$C$6", operator="lessThan", sqref="C2:C6"))
    sheet = refill(book, "--flags").active
    assert (sheet.print_area, sheet.print_title_rows, sheet.freeze_panes) == ("'Data'!$A$1:$E$7", "$1:$1", "D2")
    assert sheet.column_dimensions["D"].width == 33
    assert [row for row, height in sheet.row_dimensions.items() if height.hidden] == [7]
    (formatting,), (validation,) = sheet.conditional_formatting, sheet.data_validations.dataValidation
    assert (str(formatting.sqref), formatting.rules[0].formula) == ("D2:D7", ["D2>$D$7"])
    assert (str(validation.sqref), validation.formula1) == ("D2:D7", "$D$7")


def test_rich_text_is_kept(book, refill, tmp_path):
    name = CellRichText(
        "PM", TextBlock(InlineFont(vertAlign="subscript"), "10"), " ", TextBlock(InlineFont(i=True), "ug")
    )
    book.active["C1"] = name
    sheet = refill(book, "--flags").active
    assert (sheet["D1"].value, sheet["E1"].value) == (name, "PM10 ug_filled")
    assert b'<t xml:space="preserve"> </t>' in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_what_cannot_be_kept_is_named_for_that_file(book, refill, tmp_path):
    def with_extras(parts):
        kinds = b"05C60535-1F16-4fd2-B633-F4F36F0B64E0", b"CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF"
        end = b"<extLst>%s</extLst></worksheet>" % b"".join(b'<ext uri="{%s}"/>' % kind for kind in kinds)
        sheet = parts[name := "xl/worksheets/sheet1.xml"].replace(b"</worksheet>", end)
        return parts | {name: sheet, "xl/vbaProject.bin": b""}

    refill(book)
    assert "cannot keep" not in refill.said
    book.defined_names["far"] = DefinedName("far", attr_text="1", localSheetId=7)
    refill(book, edit=with_extras)
    assert "cannot keep: macros, sparklines, newer data validations." in refill.said
    assert "warns: Defined names for sheet index 7" in refill.said
    assert "cannot keep" not in fill(tmp_path / "in.xlsx", tmp_path / "out.csv")


def test_no_temporary_folder_is_needed(book, tmp_path, monkeypatch):
    book.save(tmp_path / "in.xlsx")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active.max_row == 7


def days_since(day, epoch):
    return (day - dt.datetime(1899, 12, epoch)).days


STORED = {
    "openpyxl": lambda day: day,
    "LibreOffice": lambda day: days_since(day, 30),
    "XlsxWriter": lambda day: days_since(day, 31 if day < dt.datetime(1900, 3, 1) else 30),
    "ISO text": lambda day: f"{day:%Y-%m-%d}" if day.year < 1900 else day,
    "day first": lambda day: f"{day:%d/%m/%Y}" if day.year < 1900 else day,
}


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
@pytest.mark.parametrize(("start", "step", "absent"), [("1899-12-20", "D", (3, 20, 75)), ("1897-01-01", "MS", (5, 37))])
def test_dates_on_both_sides_of_1900(refill, tmp_path, stored, start, step, absent):
    def book_with(rows):
        book = openpyxl.Workbook()
        book.active.append(["day", "rain"])
        for row in rows:
            book.active.append([stored(days[row].to_pydatetime()), row % 7 + 0.5])
            book.active.cell(book.active.max_row, 1).number_format = "yyyy-mm-dd"
        return book

    days = pd.date_range(start, periods=80, freq=step)
    book_with(range(80)).save(whole := io.BytesIO())
    out = refill(book_with(row for row in range(80) if row not in absent))
    assert [row[0] for row in out.active.values] == [row[0] for row in openpyxl.load_workbook(whole).active.values]
    fill(tmp_path / "in.xlsx", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["day"].tolist() == days.tolist()


def test_early_dates_from_another_format_are_text_and_are_read_back(tmp_path):
    table = pd.DataFrame({"day": pd.date_range("1899-12-29", periods=6), "rain": [0.5, None, 2.5, 0.5, 1.5, 0.5]})
    table.to_parquet(tmp_path / "in.parquet")
    fill(tmp_path / "in.parquet", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["A"][3:5]] == ["1899-12-31", dt.datetime(1900, 1, 1)]
    fill(tmp_path / "out.xlsx", tmp_path / "back.parquet")
    assert pd.read_parquet(tmp_path / "back.parquet")["day"].tolist() == table["day"].tolist()


def test_dates_stored_in_iso_8601_stay_so(refill):
    book = openpyxl.Workbook(iso_dates=True)
    days = [dt.datetime(1899, 12, day, 6) for day in range(26, 32)]
    for row in [("day", "rain"), *((day, day.day % 4 + 0.5) for day in days if day.day != 30)]:
        book.active.append(row)
    assert [cell.value for cell in refill(book).active["A"][1:]] == days
