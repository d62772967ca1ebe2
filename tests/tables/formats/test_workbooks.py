"""What a sheet holds beside plain values: text among numbers, errors, formulas, merged cells and hidden sheets."""

import io
import re
import zipfile

import openpyxl
import pytest

from tests.tables.test_files import read, refusal, values, zipped


def saved(rows, merged=(), hidden=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    if hidden:
        sheet = book.create_sheet("Lookup", 0)
        sheet.sheet_state = "hidden"
        book.active = 1
        for row in hidden:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_typed_numbers_do_not_settle_the_mark_of_text():
    content = saved([["x", "y"], [857, 0.857], ["1.350", 1.35], [640, 1.125]])
    assert refusal(content).code == "ambiguous_number"
    assert values(read(content), ["y"]) == {"y": [0.857, 1.35, 1.125]}
    assert values(read(content, decimal=",")) == {"x": [857, 1350, 640], "y": [0.857, 1.35, 1.125]}
    assert values(read(content, decimal="."))["x"] == [857, 1.35, 640]


@pytest.mark.parametrize(("other", "expected"), [("2.5", 1.35), ("2,5", 1350)])
def test_other_text_settles_it(other, expected):
    content = saved([["x", "y"], [857, 0.5], ["1.350", other], [640, 1.25]])
    assert values(read(content)) == {"x": [857, expected, 640], "y": [0.5, 2.5, 1.25]}


def test_error_cells_are_missing_with_a_warning():
    table = read(saved([["x", "y"], [1, "#DIV/0!"], [2, 3], [3, 4]]))
    assert values(table)["y"] == [None, 3, 4]
    assert [(notice.code, "B2" in notice.message) for notice in table.context.notices] == [("error_cells", True)]


@pytest.mark.parametrize("cells", [[5, "=A3*2"], ["=A2*2", "=A3*2"], ["low", "=A3"]])
def test_a_formula_with_no_result_refuses_its_column_alone(cells):
    content = saved([["x", "y"], [1, cells[0]], [2, cells[1]]])
    error = refusal(content)
    assert (error.code, "B3" in error.faults[-1].message) == ("uncalculated_formula", True)
    assert values(read(content), ["x"]) == {"x": [1, 2]}


def test_a_merged_value_holds_in_each_row():
    rows = [["Report"], ["g", "Figures"], [None, "x", "y"], ["a", 1, 2], [None, 3, 4], ["b", 5, 6], [None, None, 8]]
    content = saved(rows, merged=["A1:C1", "A2:A3", "B2:C2", "A4:A5", "A6:A7", "B6:B7"])
    assert values(read(content)) == {"g": ["a", "a", "b", "b"], "x": [1, 3, 5, 5], "y": [2, 4, 6, 8]}


def test_ods_has_merged_cells_and_errors_too():
    def number(value):
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    def text(value, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'

    rows = [
        text("g") + text("y"),
        text("a", 'table:number-rows-spanned="2"') + number(1),
        "<table:covered-table-cell/>" + number(2),
        text("b") + text("#DIV/0!", 'office:string-value="" calcext:value-type="error"'),
        text("c") + number(3),
    ]
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    names += ' xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f'<office:document {names}><table:table table:name="S">{body}</table:table></office:document>',
    }
    table = read(zipped(**parts))
    assert values(table) == {"g": ["a", "a", "b", "c"], "y": [1, 2, None, 3]}
    assert [notice.code for notice in table.context.notices] == ["error_cells"]


def test_a_hidden_sheet_is_read_only_by_name():
    content = saved([["x", "y"], [1, 2]], hidden=[["k", "v"], [3, 4]])
    assert read(content).names == ["x", "y"]
    assert read(content, sheet="Lookup").names == ["k", "v"]


def test_a_saved_result_does_not_vouch_for_placeholder_zeros():
    """As XlsxWriter saves formulas: with 0, unless it is given their values."""
    with zipfile.ZipFile(io.BytesIO(saved([["x", "y"], ["=1+1", "=2+2"], [3, "=3+3"]]))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = re.sub("<v ?/>|<v></v>", "<v>0</v>", parts[sheet]).replace("<v>0</v>", "<v>2</v>", 1)
    assert refusal(zipped(**parts)).code == "uncalculated_formula"
    assert values(read(zipped(**parts)), ["x"]) == {"x": [2, 3]}
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    assert values(read(zipped(**parts)))["y"] == [0, 0]


@pytest.mark.parametrize(("number", "style"), [(2e9, "[h]:mm:ss"), (-1e15, "[h]:mm:ss"), (-1e300, "yyyy-mm-dd")])
def test_a_time_out_of_all_range_is_refused(number, style):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["x", "spent"])
    book.active.append([1, number])
    book.active["B2"].number_format = style
    book.save(file)
    assert "too large" in refusal(file.getvalue()).detail
