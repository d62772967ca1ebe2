"""Files as people save them give what their clean twin gives, or a message that names the cause."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from betaline.errors import BetalineError, InvalidInputError, TooLargeError
from betaline.tables.context import ReadLimits, ReadOptions
from betaline.tables.files import read_file
from betaline.tables.formats import regular_lines

CLEAN = "name,x,y\nZoë,1234.5,3\nBob,-2.25,4\nCy,3.5,1200\n"
EXPECTED = {"name": ["Zoë", "Bob", "Cy"], "x": [1234.5, -2.25, 3.5], "y": [3, 4, 1200]}


def read(content, **options):
    return read_file(
        io.BytesIO(content.encode() if isinstance(content, str) else content), "data", ReadOptions(**options)
    )


def values(table, names=None):
    def cells(column):
        if column.kind() == "number":
            return [None if np.isnan(value) else value for value in column.numbers().tolist()]
        return column.labels().values()

    return {name: cells(table.column(name)) for name in names or table.names}


def refusal(content, **options):
    with pytest.raises(InvalidInputError) as caught:
        values(read(content, **options))
    return caught.value


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


ROWS = [list(EXPECTED), *map(list, zip(*EXPECTED.values(), strict=True))]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
TWINS = {
    "tabs and old Mac line ends": CLEAN.replace(",", "\t").replace("\n", "\r"),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "spaces before quotes": 'name, x, y\n"Zoë", "1,234.5", 3\n"Bob", -2.25, 4\n"Cy", 3.5, "1,200"\n',
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"t.csv": CLEAN, "__MACOSX/._t.csv": "x"}),
    "xlsx": workbook(Data=[["Report"], [], *ROWS, ["Total", 1235.75, 1207]]),
    "JSON": json.dumps(RECORDS),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "pandas' JSON": pd.DataFrame(EXPECTED).to_json(),
    "pandas' index": pd.DataFrame(EXPECTED).to_csv(),
    "titles": "Sales report, first quarter\n# exported by hand\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "export details": "Account,12345\nExported,2024-01-31\n\n" + CLEAN,
    "group names": "Who,Figures,\n" + CLEAN,
    "no units": CLEAN.replace("y\n", "y\n,-,-\n", 1),
    "units": CLEAN.replace("y\n", "y\n,kg,EUR\n", 1),
    "blank rows and bare separators": CLEAN.replace("Bob", "\n  \n,,\nBob") + ",,\n,,\n\n",
    "comment among the rows": CLEAN.replace("Bob", "# checked, twice\nBob"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "footers": CLEAN + "\nSource: Bureau, 2024\nAll rights reserved\n",
    "second table": CLEAN + "\nLast year\nname,x,y\nAl,1,2\n",
    "totals": CLEAN + "Total,1235.75,1207\n",
    "a total with more words, and further summaries": CLEAN + "Total (3 people),1235.75,1207\nMax,1234.5,1200\n",
    "a footer with a number in it": CLEAN + "Source: Bureau, 2024,\n",
    "subtotals": CLEAN.replace("Cy", "Subtotal,1232.25,7\nCy") + "Grand total,1235.75,1207\n",
    "European numbers": "name;x;y\nZoë;1.234,5;3\nBob;−2,25;4\nCy;3,5;1.200\n",
    "French numbers": "name;x;y\nZoë;1\u202f234,50 €;3\nBob;-2,25 €;4\nCy;3,50 €;1 200\n",
    "accountants' numbers": 'name,x,y\nZoë,"$1,234.50",3\nBob,($2.25),4\nCy,$3.50,"1,200"\n',
    "percentages": "name,x,y\nZoë,123450%,3\nBob,-225%,4\nCy,350 %,1.2e3\n",
}


@pytest.mark.parametrize("name", TWINS)
def test_a_messy_file_equals_its_clean_twin(name):
    assert values(read(TWINS[name]), EXPECTED) == EXPECTED


def test_what_was_skipped_is_reported():
    table = read("Title\n\n" + CLEAN + "Total,1235.75,1207\n\nSource: us\n")
    skipped = [(each.reason, each.line or each.row) for each in table.context.reading.skipped]
    assert skipped == [("title", 1), ("blank", 2), ("blank", 8), ("footer", 9), ("totals", 4)]
    assert [notice.code for notice in table.context.notices] == ["totals_skipped"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n\n3\n\n", {"x": [1, None, 3]}),
        ("x\n1,5\n2,5\n", {"x": [1.5, 2.5]}),
        ("g,y\nTotal,5\nShell,7\nBP,1\n", {"g": ["Total", "Shell", "BP"], "y": [5, 7, 1]}),
        ("g,y\ngood,1\npoor,4\naverage,2\n", {"g": ["good", "poor", "average"], "y": [1, 4, 2]}),
        ("g,x,y\na,1,2\nb,,\n", {"g": ["a", "b"], "x": [1, None], "y": [2, None]}),
        ("id,y\n#1,2\n#2,3\n", {"id": ["#1", "#2"], "y": [2, 3]}),
        ("id,x,y\n#1,2,3\n#2,,\n#3,4,5\n", {"id": ["#1", "#2", "#3"], "x": [2, None, 4], "y": [3, None, 5]}),
        ("# of rooms,y\n1,2\n", {"# of rooms": [1], "y": [2]}),
        ("Portfolio,Growth\nCurrency,Euro\nx,y\n1,2\n", {"x": [1], "y": [2]}),
        ("Report,2024\ng,y\nNew\u00a0York,2\nb,3\n", {"g": ["New York", "b"], "y": [2, 3]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("name,2023,2024\na,1.5,2\nb,3,4\n", {"name": ["a", "b"], "2023": [1.5, 3], "2024": [2, 4]}),
        ('t,y\n"two\nlines, ""quoted""",1\nb,2\n', {"t": ['two\nlines, "quoted"', "b"], "y": [1, 2]}),
        ("zip,y\n01,NA\n10,.\n11,n/a\n12,3\n", {"zip": ["01", "10", "11", "12"], "y": [None, None, None, 3]}),
        ("ok,y\nTRUE,1.100\nfalse,2.200\n", {"ok": [True, False], "y": [1.1, 2.2]}),
    ],
)
def test_rows_that_only_look_odd_are_kept(content, expected):
    assert values(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        ("", "empty_file", "empty"),
        ("x,y\n", "no_rows", "header but no data"),
        ("x,x\n1,2\n", "duplicate_columns", "'x'"),
        ("1.5,2\n3,4\n", "no_header", "header_line"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not_a_table", "not"),
        ("<!DOCTYPE html><p>Sign in", "not_a_table", "web page"),
        ("x,y\n1,2\n3\n5,6\n", "ragged_line", "Line 3"),
        ("x,y\n1,2\n3,4\n5", "ragged_line", "Line 4"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "ragged_line", "Line 3"),
        ('g,y\na,1\nb,"2\nc,3\n', "unreadable_file", "line 3"),
        ("x;y\n1.100;5\n2.200;6\n", "ambiguous_number", "`decimal`"),
        ("g,x\na,2O\nb,2\nc,3\n", "not_a_number", "Row 1"),
        ("x\n" + "1\n" * 5000 + "l\n2\n", "not_a_number", "Row 5001"),
        ("site,x,y\nA,<0.1,<0.1\nB,1,2\nC,2,3\n", "not_a_number", "Row 1"),
        ("site,x,y\nA,-,-\nB,1,2\nC,2,3\n", "not_a_number", "Row 1"),
        ("site,x,y\nA,ND,LOD\nB,1,2\nC,2,3\n", "not_a_number", "Row 1"),
        ("x,y\n#DIV/0!,#REF!\n1,2\n2,3\n", "not_a_number", "Row 1"),
        ("x,y\n1,1\n#REF!,5\n3,4\n", "not_a_number", "Row 2"),
        ("x\n1\n2\n#REF!\n", "not_a_number", "Row 3"),
        ("x,y\n5%,1\n7,2\n", "mixed_units", "%"),
        ("x,y\n$5,1\n€7,2\n", "mixed_units", "mixes"),
        ("x,y\ninf,1\n2,2\n", "not_finite", "Row 1"),
        (CLEAN + "Total,9,9\n", "ambiguous_totals", "totals=drop"),
        (zipped(a="x\n1", b="x\n2"), "ambiguous_archive", "'a', 'b'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "unreadable_file", "damaged"),
        (workbook(A=ROWS, B=ROWS), "ambiguous_sheet", "`sheet`"),
        (pd.DataFrame(EXPECTED).to_parquet()[:-30], "unreadable_file", "parquet"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_file_that_cannot_be_read_surely_names_the_cause(content, code, said):
    error = refusal(content)
    assert (error.code, said in error.detail) == (code, True), error.detail


def test_options_settle_what_is_ambiguous():
    assert values(read("x;y\n1.100;5\n", decimal=","))["x"] == [1100]
    assert values(read("x;y\n1.100;5\n", decimal="."))["x"] == [1.1]
    assert values(read(workbook(A=[["a"], [1]], B=ROWS), sheet="b")) == EXPECTED
    assert values(read(CLEAN + "Total,9,9\n", totals="drop")) == EXPECTED
    assert values(read("g,x\nNA,-999\nb,?\n", na_values=("NA", "-999", "?"))) == {"g": [None, "b"], "x": [None, None]}
    for text in ("€€€", "°²µ", "Ã", "\x1a—"):  # which look like noise, in one encoding or the other
        for encoding in ("utf-8", "cp1252"):
            assert values(read(f"{text},x\na,1\n".encode(encoding)))[text] == ["a"]
    assert values(read("g,x\nŁódź,1\n".encode("cp1250"), encoding="cp1250"))["g"] == ["Łódź"]
    assert values(read("1,2\n3,4\n", header_line=1)) == {"1": [3], "2": [4]}


def test_doubtful_levels_get_warnings():
    table = read("g,y\nNA,1\nUS,2\nus,3\nUS ,4\n")
    assert values(table)["g"] == ["NA", "US", "us", "US"]
    assert [notice.code for notice in table.context.notices] == ["na_as_level", "similar_levels"]


@pytest.mark.parametrize(
    "cells",
    [
        "2024-01-31|2024-02-01",
        "2024-01-31T23:30:00-05:00|2024-02-01 00:10:00+09:00",
        "31/01/2024|01/02/2024",
        "1/31/24|2/1/24",
        "31 Jan 2024|01-Feb-24",
        "Jan 31, 2024|February 1, 2024",
        "31.01.2024|01.02.2024",
        "20240131|20240201",
        "45322|45323.5",
        "1706659200000|1706745600000",
    ],
)
def test_dates(cells):
    table = read("d;y\n" + "".join(f"{cell};1\n" for cell in cells.split("|")))
    assert table.column("d").dates().tolist() == [date(2024, 1, 31), date(2024, 2, 1)]


def test_months_and_ambiguous_dates():
    assert read("d,y\n202402,1\n").column("d").dates().tolist() == [date(2024, 2, 29)]
    either = "d,y\n01/02/2024,1\n03/04/2024,2\n"
    with pytest.raises(InvalidInputError, match="date_format"):
        read(either).column("d").dates()
    with pytest.raises(InvalidInputError, match="more than one date"):
        read("d,y\n21-01-04,1\n21-01-05,2\n").column("d").dates()
    assert read(either, date_format="%m/%d/%Y").column("d").dates()[0] == np.datetime64("2024-01-02")
    assert read(either, date_format="DD/MM/YYYY").column("d").dates()[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize("container", ["parquet", "stream", "file"])
def test_arrow_types(container):
    numbers = {str(kind): pa.array([1, None], kind) for kind in ("int8", "uint16", "int64", "uint64", "float32")}
    numbers["half"] = pa.array([np.float16(1), None], pa.float16())
    others = {
        "decimal": pa.array([Decimal("0.10"), None]),
        "flag": pa.array([True, None]),
        "level": pa.array(["b", None]).dictionary_encode(),
        "code": pa.array(["01", None], pa.large_string()),
    }
    late = pa.array([datetime(2024, 2, 1, 3), None], pa.timestamp("ns", "America/New_York"))
    table, sink = pa.table(numbers | others | {"when": late, "unused": pa.array([[1], [2]])}), io.BytesIO()
    writers = {"parquet": pq.ParquetWriter, "stream": pa.ipc.new_stream, "file": pa.ipc.new_file}
    with writers[container](sink, table.schema) as writer:
        writer.write_table(table)
    found = read(sink.getvalue())
    assert values(found, numbers) == {name: [1, None] for name in numbers}
    assert values(found, others) == {
        "decimal": [0.1, None],
        "flag": [True, None],
        "level": ["b", None],
        "code": ["01", None],
    }
    assert found.column("when").dates().tolist() == [date(2024, 1, 31), None]


def test_unpacking_is_bounded():
    for content in (gzip.compress(b"x\n" + b"1\n" * 10**6), zipped(t="x\n" + "1\n" * 10**6)):
        with pytest.raises(TooLargeError):
            read(content, limits=ReadLimits(max_unpacked_bytes=10**5))


def test_chunk_boundaries_lose_nothing(monkeypatch):
    monkeypatch.setattr(regular_lines, "_LARGEST_CHUNK_BYTES", 50)
    frame = pd.DataFrame({"x": np.arange(200) / 8, "t": ["a, b"] * 200})
    assert values(read(frame.to_csv(index=False))) == frame.to_dict("list")


WORDS = st.text("abcdeéü €;,\t\"'", max_size=6).map(lambda text: f"w{text}z")
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


@given(
    rows=st.lists(
        st.tuples(WORDS, st.integers(-(10**9), 10**9), st.none() | st.integers(-(10**7), 10**7)), min_size=2, max_size=8
    ),
    dialect=DIALECTS,
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from([[], [["Quarterly report"], []], [["# note"]]]),
    below=st.sampled_from([[], [[]], [[], ["Source: us"]], [["", "", ""]]]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_random_tables_in_random_dialects_read_back_unchanged(rows, dialect, marks, encoding, above, below, pack):
    def written(text):
        return text.translate({ord(","): marks[0], ord("."): marks[1]})

    cells = [
        [word, written(f"{cents / 100:,.2f}"), "" if whole is None else written(f"{whole:,}")]
        for word, cents, whole in rows
    ]
    file = io.StringIO(newline="")
    csv.writer(file, **dialect).writerows([*above, ["word", "amount", "whole"], *cells, *below])
    words, cents, wholes = map(list, zip(*rows, strict=True))
    expected = {"word": words, "amount": [value / 100 for value in cents], "whole": wholes}
    assert values(read(pack(file.getvalue().encode(encoding)))) == expected


@given(
    st.binary(max_size=60) | st.text('ab1.,;"\n\r\t #-%', max_size=40).map(str.encode),
    st.sampled_from([b"", b"x,y\n", b"PK\x03\x04", b"PAR1\x15", b"\xff" * 4, b"[{"]),
)
def test_any_bytes_are_read_or_refused(content, start):
    try:
        table = read(start + content)
        found = values(table)
    except BetalineError as error:
        assert error.detail
    else:
        assert all(len(cells) == table.rows for cells in found.values())
