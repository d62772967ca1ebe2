"""A large CSV is parsed straight to numbers, and must read just as its text would."""

import io
from dataclasses import asdict

import numpy as np
import pytest

from betaline.errors import InvalidInputError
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
    "a bare label": ["r,,,,"],
}


def everything_in(content):
    table = read_file(io.BytesIO(content), "data", ReadOptions())
    found = {}
    for name in table.names:
        for ask in ("kind", "numbers", "labels", "texts"):
            try:
                answer = getattr(table.column(name), ask)()
                found[name, ask] = answer.values() if hasattr(answer, "codes") else answer
            except InvalidInputError as error:
                found[name, ask] = error.detail
    return found, asdict(table.context.reading), table.context.notices


@pytest.mark.parametrize("ending", ENDINGS)
def test_it_reads_as_its_text_would(monkeypatch, ending):
    content = "\n".join(["id,x,code,grade,y", *ROWS, *ENDINGS[ending], ""]).encode()
    expected = everything_in(content)
    parsed, parse = [], delimited._with_parsed_numbers
    monkeypatch.setattr(regular_lines, "_NUMBERS_FROM_BYTES", 0)
    monkeypatch.setattr(regular_lines, "_CHUNK_BYTES", 2000)
    monkeypatch.setattr(delimited, "_with_parsed_numbers", lambda *parts: parsed.append(True) or parse(*parts))
    np.testing.assert_equal(everything_in(content), expected)
    assert bool(parsed) == (ending not in ("another word for missing", "a typo", "a note", "a bare label"))
