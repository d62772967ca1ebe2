"""A large CSV is parsed straight to numbers, and must read just as its text would."""

import io
from dataclasses import asdict
from random import Random

import numpy as np
import pytest

from betaline.errors import InvalidInputError
from betaline.tables.cells import columns as cell_columns
from betaline.tables.cells import text
from betaline.tables.context import ReadOptions
from betaline.tables.files import read_file
from betaline.tables.formats import delimited, regular_lines

ROWS = [f"r{row},{row / 8 + 0.0625},{row:03},{row % 3}.50,{row % 2}" for row in range(400)]
ENDINGS = {
    "plain": [],
    "missing": ["r,,001,NA,1"],
    "padded and quoted": ['r, 1.5 ,001,"2.5",1'],
    "another word for missing": ["r,n/a,001,#N/A,1"],
    "a typo": ["r,1.5x,001,1.50,1"],
    "not finite": ["r,inf,001,nan,1"],
    "thousands": ['r,1.5,"1,234.5",1.50,1'],
    "totals": [f"Total,{sum(row / 8 + 0.0625 for row in range(400))},79800,599.0,200"],
    "a note": ["", "Source: synthetic"],
    "notes under a rule": ["-----", "Prices are closing ones", "# 400 rows", ""],
    "a second table": ["", "Other", "a,b,c,d,e", "r,1.5,001,1.50,1"],
    "a repeated header": ["id,x,code,grade,y", "r,1.5,001,1.50,1"],
    "a short line": ["r,1.5"],
    "a bare label": ["r,,,,"],
}
IRREGULAR = {"a typo", "thousands", "a second table", "a repeated header", "a short line", "a bare label"}


def everything_in(content, **options):
    try:
        table = read_file(io.BytesIO(content), "data", ReadOptions(**options))
    except InvalidInputError as error:
        return error.detail
    found = {}
    for name in table.names:
        for ask in ("kind", "numbers", "labels", "texts"):
            try:
                answer = getattr(table.column(name), ask)()
                found[name, ask] = answer.values() if hasattr(answer, "codes") else answer
            except InvalidInputError as error:
                found[name, ask] = error.detail
    return found, asdict(table.context.reading), table.context.notices


@pytest.fixture
def is_parsed_alike(monkeypatch):
    """Asserts that a file reads the same when it counts as large, and says whether it was then parsed to numbers."""

    def check(lines, **options):
        content = "\n".join([*lines, ""]).encode()
        expected = everything_in(content, **options)
        parsed, parse = [], delimited._with_parsed_numbers
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_LARGE_FROM_BYTES", 0)
            patch.setattr(regular_lines, "_LARGEST_CHUNK_BYTES", 2000)
            patch.setattr(delimited, "_with_parsed_numbers", lambda *parts: parsed.append(True) or parse(*parts))
            np.testing.assert_equal(everything_in(content, **options), expected, err_msg=f"{lines[-3:]} {options}")
        return bool(parsed)

    return check


@pytest.mark.parametrize("ending", ENDINGS)
def test_it_reads_as_its_text_would(is_parsed_alike, ending):
    is_parsed = is_parsed_alike(["id,x,code,grade,y", *ROWS, *ENDINGS[ending]])
    assert is_parsed or ending in IRREGULAR


ODD_CELLS = ["", "NA", "n/A", "#N/A Field Not Applicable", "ND", ".", "-", "-999", "inf", "-nan", "1e999", "1.5", "1,5"]
ODD_CELLS += ["1.234", "1,234", "007", " 2 ", "3%", "C", "1e-3", "Total"]
FOOTERS = [[], [], [""], ["", "Source: synthetic"], ["Note: none"], ["(150 rows)"], ["2031-01-01"], ["x", "y"]]


@pytest.mark.parametrize("seed", range(3))
def test_vendors_prices_read_as_their_text_would(is_parsed_alike, seed):
    """With either mark, series that start late, and a few odd cells."""
    random = Random(seed)
    parsed = []
    for _ in range(10):
        delimiter, mark = random.choice([",.", ";,", ";.", "\t.", "\t,"])
        gap = random.choice(["", "NA", "#N/A", "null", "-"])
        days = np.datetime64("2020-01-01") + np.arange(150)
        starts_and_digits = [(random.choice([0, 0, 120]), random.choice([0, 2, 2, 3])) for _ in range(3)]
        columns = [
            [gap] * start + [f"{random.uniform(1, 300):.{digits}f}".replace(".", mark) for _ in days[start:]]
            for start, digits in starts_and_digits
        ]
        for _ in range(random.choice([0, 1, 2])):
            cell = random.choice(ODD_CELLS)
            random.choice(columns)[random.randrange(150)] = f'"{cell}"' if delimiter in cell else cell
        rows = [delimiter.join(row) for row in [("date", "A", "B", "C"), *zip(map(str, days), *columns, strict=True)]]
        options = random.choice([{}, {}, {"decimal": mark}]) | ({"na_values": ("-", "-999")} if gap == "-" else {})
        parsed.append(is_parsed_alike([*rows, *random.choice(FOOTERS)], **options))
    assert any(parsed)


def test_a_long_text_column_is_judged_as_a_short_one(monkeypatch):
    columns = {
        "words": ["a", "b"] * 30,
        "late_numbers": ["a"] * 10 + [f"{row}.5" for row in range(50)],
        "late_dates": [""] * 30 + [f"2020-01-{day:02}" for day in range(1, 31)],
    }
    content = "\n".join(map(",".join, [columns, *zip(*columns.values(), strict=True)])).encode()
    monkeypatch.setattr(text, "_SAMPLE_CELLS", 4)
    expected = everything_in(content)
    monkeypatch.setattr(text, "_LONG_FROM_ROWS", 0)
    monkeypatch.setattr(cell_columns, "_ROWS_PER_THREAD", 7)
    np.testing.assert_equal(everything_in(content), expected)
