"""Delimited text from other programs: spaces, row names, no header, stray quotes and blocks above the header."""

import numpy as np
import pandas as pd
import pytest

from betaline.errors import InvalidInputError
from tests.tables.test_files import read, refusal, values

TABLE = {"g": ["a", "b", "c"], "x": [1, 20, 3], "y": [0.5, 1.25, -7]}
FRAME = pd.DataFrame(TABLE)
TWINS = {
    "write.table": '"g" "x" "y"\n"1" "a" 1 0.5\n"2" "b" 20 1.25\n"3" "c" 3 -7\n',
    "write.table, tabs": "g\tx\ty\n7\ta\t1\t0.5\n2\tb\t20\t1.25\n5\tc\t3\t-7\n",
    "write.table, commas": '"g","x","y"\n"p","a",1,0.5\n"q","b",20,1.25\n"r","c",3,-7\n',
    "write.table, no quotes": "g x y\n1 a 1 0.5\n2 b 20 1.25\n3 c 3 -7\n",
    "write.table, decimal commas": '"g" "x" "y"\n"1" "a" 1 0,5\n"2" "b" 20 1,25\n"3" "c" 3 -7\n',
    "numpy": "# made up\n# g x y\na 1 0.5\n# checked\nb 20 1.25\nc 3 -7\n",
    "printed": FRAME.to_string(),
    "printed, no index": FRAME.to_string(index=False),
    "lined up, with a title": "Sales by group\n\ng  x   y   \r\na  1   0.5 \r\nb  20  1.25\r\nc  3   -7  \r\n",
    "unused names repeat": "g,x,note,y,note\na,1,p,0.5,q\nb,20,p,1.25,q\nc,3,p,-7,q\n",
    "a title one cell short": "Report\tQ1\ng\tx\ty\na\t1\t0.5\nb\t20\t1.25\nc\t3\t-7\n",
}


@pytest.mark.parametrize("name", TWINS)
def test_a_file_equals_its_clean_twin(name):
    assert values(read(TWINS[name]), TABLE) == TABLE


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("city      rent\nNew York  3\nSan Jose  4\n", {"city": ["New York", "San Jose"], "rent": [3, 4]}),
        ("x  Close Price\n1         3.5\n2         4.5\n", {"x": [1, 2], "Close Price": [3.5, 4.5]}),
        ('"x"\n"a" 3\n"b" 4\n', {"Unnamed: 0": ["a", "b"], "x": [3, 4]}),
        (",y\n0,1.5\n1,2\n", {"Unnamed: 0": [0, 1], "y": [1.5, 2]}),
        ("full name\nAnn Lee\nBob Ray\n", {"full name": ["Ann Lee", "Bob Ray"]}),
        ("room name\nRoom 1\nRoom 2\n", {"room name": ["Room 1", "Room 2"]}),
        ("net price\n1 234\n2 345\n", {"net price": [1234, 2345]}),
        ("x,  y\n1,  2\n3,  4\n", {"x": [1, 3], "y": [2, 4]}),
        ("g,w\nboat,1\nlow,\nlow,NA\nlow,-1\n", {"g": ["boat", "low", "low", "low"], "w": [1, None, None, -1]}),
        ("x,y\n#N/A N/A,ND\n#N/A Field Not Applicable,1\n2,3\n", {"x": [None, None, 2], "y": [None, 1, 3]}),
        ("state,y\nND,1\nSD,2\nND,3\n", {"state": ["ND", "SD", "ND"], "y": [1, 2, 3]}),
        ("stage,y\n1,1\n2a,2\n2b,3\n", {"stage": ["1", "2a", "2b"], "y": [1, 2, 3]}),
        ("dose,y\n0,1\n5 mg,2\n9 mg,3\n", {"dose": ["0", "5 mg", "9 mg"], "y": [1, 2, 3]}),
        ('y,at\n1,"Main St\nFlat 1, Leeds"\n2,b\n', {"y": [1, 2], "at": ["Main St\nFlat 1, Leeds", "b"]}),
    ],
)
def test_what_is_read(content, expected):
    table = read(content)
    assert values(table) == expected
    assert not table.context.notices


STRAY = 'x\ty\tnote\n1\t3\ta\n2\t4\t"wide\n3\t7\tc\n4\t9\td 12"\n5\t10\te\n'


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (STRAY, "ambiguous_quote", "line 3"),
        (STRAY.replace("\t", ","), "ambiguous_quote", "`quote`"),
        (STRAY.replace('12"', "12"), "unreadable_file", "`quote`"),
        ('g\ty\n"a\t1\nb"\t2\nc\t3\n', "ambiguous_quote", "line 2"),
        ("x,y\n46.9 b,0\n47.5,1\n48.1 bp,2\n50.2e,3\n", "not_a_number", "'46.9 b'"),
        ("x,y\n4,0\n4.5*,1\n5**,2\n6 (p),3\n", "not_a_number", "'4.5*'"),
        ("g,w\nboat,1\nlow,\nlow,n.a.?\nlow,-1\nhigh,2\n", "not_a_number", "Row 3"),
        ("name,y\nAnn,3,5\nBob,4,2\n", "ragged_line", "Line 2"),
        ("x    y    z\n1    2    3\n4         6\n7    8    9\n", "ragged_line", "Line 3"),
        ("1 2.5\n3 4.5\n", "no_header", "`column_names`"),
        ("<stata_dta><header><release>118", "not_a_table", "Stata"),
        (b"\x72\x02\x01\x00\x02\x00", "not_a_table", "Stata"),
        ("$FL2@(#) IBM SPSS STATISTICS", "not_a_table", "SPSS"),
        (bytes(12) + b"\xc2\xea\x81\x60\xb3", "not_a_table", "SAS"),
        ("HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "not_a_table", "SAS"),
        ("@relation r\n@attribute t string\n@data\nabc\n", "unreadable_file", "ARFF"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_is_refused(content, code, said):
    error = refusal(content)
    assert (error.code, said in error.detail) == (code, True), error.detail


def test_a_lone_unit_is_left_out_with_a_warning():
    table = read("g,y\n,kg\na,1\nb,2\n")
    assert (values(table)["y"], table.context.notices[0].code) == ([1, 2], "units_assumed")


def test_quote_settles_a_stray_one():
    assert values(read(STRAY, quote="none"))["note"] == ["a", '"wide', "c", 'd 12"', "e"]
    assert values(read(STRAY, quote='"'))["x"] == [1, 2, 5]
    assert values(read("g,y\n'a, b',1\n'it''s',2\n", quote="'"))["g"] == ["a, b", "it's"]


@pytest.mark.parametrize("delimiter", [",", "\t", " ", "   "])
@pytest.mark.parametrize("above", ["", "Sales\n\n", "g,x,y\n"])
def test_column_names_serve_a_file_with_no_header(above, delimiter):
    content = (above + FRAME.to_csv(index=False, header=False)).replace(",", delimiter)
    assert values(read(content, column_names=("g", "x", "y"))) == TABLE


def test_column_names_replace_a_header_only_when_told_its_line():
    assert values(read("a,b\nc,d\n", column_names=("x", "y"))) == {"x": ["a", "c"], "y": ["b", "d"]}
    assert values(read("[[1, 2], [3, 4]]", column_names=("x", "y"))) == {"x": [1, 3], "y": [2, 4]}
    assert values(read("a,b\n1,2\n", column_names=("x", "y"), header_line=1)) == {"x": [1], "y": [2]}
    assert "`header_line`" in refusal("a,b\n1,2\n", column_names=("x", "y")).detail
    assert "3 name(s), for 2" in refusal("1,2\n3,4\n", column_names=("x", "y", "z")).detail


def test_a_repeated_name_is_refused_only_where_it_is_used():
    table = read(TWINS["unused names repeat"])
    with pytest.raises(InvalidInputError, match="more than one column is named 'note'"):
        table.column("note").labels()


def test_codes_like_exponents_are_levels_as_written():
    column = read("code,y\n12E3,1\n120E2,2\n7,3\nNA,4\n").column("code")
    assert column.labels().values() == ["12E3", "120E2", "7", None]
    assert column.numbers()[:3].tolist() == [12000, 12000, 7]
    assert read("x,y\n1e+05,1\n100000,2\n").column("x").labels().labels == [100000]


def test_arff():
    content = "% made up\n@RELATION r\n@attribute g {1,2}\n@attribute 'x y' real\n@data\n1,0.5\n% aside\n?,?\n2,3\n"
    assert values(read(content)) == {"g": ["1", None, "2"], "x y": [0.5, None, 3]}


DAYS = "2024-01-02,1,2\n2024-01-03,ND,4\n2024-01-04,5,6\n"


@pytest.mark.parametrize(
    ("above", "names"),
    [
        (",A US,M Index\nDates,PX_LAST,PX_LAST\n", ["Dates", "A US", "M Index"]),
        ("Start Date,1/1/2024,\nEnd Date,,\n,,\n,A,M\n,Last Price,Last Price\nDates,PX,PX\n", ["Dates", "A", "M"]),
        (
            '"Series Description","Yield, 1 month","Yield, 3 months"\n"Unit:","Percent","Percent"\n'
            '"Multiplier:","1","1"\n"Currency:","NA","NA"\n"Unique Identifier: ","H1","H3"\n"Time Period","M1","M3"\n',
            ["Time Period", "M1", "M3"],
        ),
        ("Day,A,M\ndate,USD,USD\n", ["Day", "A", "M"]),
    ],
)
def test_the_header_over_dates(above, names):
    table = read(above + DAYS)
    assert table.names == names
    np.testing.assert_array_equal(table.column(names[1]).numbers(), [1, np.nan, 5])


def test_a_ticker_holds_over_its_fields():
    table = read(",A,,M,\nDates,LAST,VOL,LAST,VOL\n2024-01-02,1,2,3,4\n")
    assert table.names == ["Dates", "LAST (A)", "VOL (A)", "LAST (M)", "VOL (M)"]
    table = read("A,,,M,\nDate,LAST,,Date,LAST\n2024-01-02,1,,2024-01-03,4\n")
    assert table.names == ["Date", "A", "Unnamed: 2", "Date.1", "M"]


def test_numbers_in_full_width(api):
    content = "x,n\n\uff11\uff12\uff0e\uff15,\uff17\n\uff0d\uff13,8\n4,9\n".encode()
    assert values(read(content)) == {"x": [12.5, -3, 4], "n": [7, 8, 9]}
    stored = api.get(f"/v1/datasets/{api.upload(content)}/rows")["rows"]
    assert [(row["x"], row["n"]) for row in stored] == [(12.5, 7), (-3, 8), (4, 9)]


def test_a_level_padded_with_nul_draws_a_warning():
    table = read(b"g,y\nnorth,1\nnorth\0,2\n")
    table.column("g").labels()
    assert [notice.code for notice in table.context.notices] == ["similar_levels"]
