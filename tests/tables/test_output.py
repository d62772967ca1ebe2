import io
from datetime import date
from decimal import Decimal

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pytest

from betaline.engine.data.frame import Categorical
from betaline.tables import writing
from betaline.tables.writing import ResultTable, encode_json

READERS = {
    "csv": lambda content: pd.read_csv(io.BytesIO(content), engine="pyarrow"),
    "arrow": lambda content: pa.ipc.open_stream(content).read_pandas(),
    "parquet": lambda content: pd.read_parquet(io.BytesIO(content)),
}


@pytest.mark.parametrize("table_format", READERS)
def test_numbers_round_trip_exactly_and_undefined_ones_are_null(table_format):
    random = np.random.default_rng(0)
    numbers = random.normal(size=500) * 10.0 ** random.integers(-300, 300, 500)
    table = ResultTable({"x": np.append(numbers, [np.inf, np.nan]), "n": np.arange(502)})
    found = READERS[table_format](bytes(table.encode(table_format)))
    assert found.x[:500].tolist() == numbers.tolist()
    assert found.x[500:].isna().all()


def varied_columns(rows):
    random = np.random.default_rng(0)
    numbers = random.normal(size=rows) * 10.0 ** random.integers(-30, 30, rows)
    numbers[:5] = np.nan, np.inf, -0.0, 1e16, 3

    def cycle(*values):
        return [values[row % len(values)] for row in range(rows)]

    return {
        'a "name"\0': numbers,
        "strided": np.repeat(numbers, 2)[::2],
        "single": numbers.astype(np.float32),
        "whole": random.integers(-(2**63), 2**63 - 1, rows),
        "flag": numbers > 0,
        "level": Categorical(random.integers(-1, 3, rows).astype(np.int8), ['=a,"b"\n', "é\0", "}"]),
        "day": Categorical(np.zeros(rows, int), [date(2024, 1, 31)]),
        "list": cycle(1, "a", None),
        "arrow text": pa.chunked_array([cycle("a", None, "\\")]),
        "arrow dictionary": pa.chunked_array([pa.array(cycle("=a", None)).dictionary_encode()]),
        "arrow dates": pa.array(cycle(date(2024, 1, 31), None)),
        "arrow numbers": pa.array(cycle(0.1, None, float("nan"))),
        "arrow whole": pa.array(cycle(2**60 + 1, None)),
        "arrow decimal": pa.array(cycle(Decimal("1.10"), None)),
    }


def test_json_by_column_is_that_of_the_records(monkeypatch):
    monkeypatch.setattr(writing, "_SLICE_CELLS", 0)
    monkeypatch.setattr(writing, "_FEWEST_SLICE_ROWS", 128)
    columns = varied_columns(300)
    tables = [ResultTable(columns), *(ResultTable({name: cells}) for name, cells in columns.items())]
    expected = orjson.dumps({"note": "\0", "tables": [table.records() for table in tables]}, str)
    assert encode_json({"note": "\0", "tables": tables}) == expected


def test_csv_in_slices_is_that_of_the_whole(monkeypatch):
    table = ResultTable(varied_columns(300))
    whole = bytes(table.encode("csv"))
    monkeypatch.setattr(writing, "_SLICE_CELLS", 0)
    monkeypatch.setattr(writing, "_FEWEST_SLICE_ROWS", 128)
    assert bytes(table.encode("csv")) == whole
    assert b',"\'=a",' in whole


def test_csv_text_cannot_run_as_a_formula():
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "a=1"]
    found = READERS["csv"](bytes(ResultTable({"=name": texts, "x": np.full(6, -1.5)}).encode("csv")))
    assert found["'=name"].tolist() == ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "' =1", "a=1"]
    assert found.x.tolist() == [-1.5] * 6
