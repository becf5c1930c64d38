import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gapweave import DataError
from gapweave.io.cells import Cells

ROWS = st.lists(
    st.lists(st.text('a1é,;"\n\r ', max_size=5).map(str.strip), min_size=1, max_size=4), min_size=1, max_size=6
)


@given(ROWS, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.booleans())
def test_cells_are_those_that_the_csv_module_wrote(rows, separator, quoting, final_line_end):
    written = io.StringIO()
    csv.writer(written, delimiter=separator, quoting=quoting).writerows(rows)
    text = written.getvalue() if final_line_end else written.getvalue()[:-2]
    cells = Cells.split(text.encode(), separator, '"')
    assert [cells.text_row(row) for row in range(len(cells))] == rows
    assert cells.text(np.arange(len(cells)), 1).to_pylist() == [[*row, ""][1] for row in rows]
    assert "".join(cells.whole_rows.to_pylist()) == text


def test_a_quote_inside_a_cell_is_an_ordinary_character():
    cells = Cells.split(b'5" pipe,1\nsize 7",2\n', ",", '"')
    assert [cells.text_row(0), cells.text_row(1)] == [['5" pipe', "1"], ['size 7"', "2"]]


def test_lines_are_counted_as_an_editor_counts_them():
    assert Cells.split(b'a\r\n"b\nc"\rd\n', ",", '"').lines.tolist() == [1, 2, 4]


def test_an_open_quote_names_its_line():
    with pytest.raises(DataError, match="line 2"):
        Cells.split(b'a,b\n1,"x\n2,"y"\n', ",", '"')
