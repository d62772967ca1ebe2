import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from betaline.tables.writing import ResultTable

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


def test_csv_text_cannot_run_as_a_formula():
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "a=1"]
    found = READERS["csv"](bytes(ResultTable({"=name": texts, "x": np.full(6, -1.5)}).encode("csv")))
    assert found["'=name"].tolist() == ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "' =1", "a=1"]
    assert found.x.tolist() == [-1.5] * 6
