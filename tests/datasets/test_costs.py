"""What an upsert or a download reads, writes and reserves follows the rows in question, and not the dataset."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from betaline.datasets import parts as stored_tables
from betaline.datasets.stored import StoredTable
from tests.datasets.test_rows_by_key import add, column, counted, counts, parquet, put
from tests.store.record_format import settle

ROWS = 20_000


def history(rows=ROWS):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    return parquet(k=[f"{at:x}-key" for at in range(rows)], x=x, y=y)


def stored_bytes(api):
    return sum(
        path.stat().st_size for name in ("datasets", "training") for path in api.store.files.root.glob(f"{name}/*")
    )


def test_appends_and_refits_take_little_room(start):
    api = start()
    put(api, history())
    size = stored_bytes(api)
    api.fit("ols", "y ~ x", "keyed", name="m")
    for at in range(20):
        assert counts(add(api, {"k": [f"new {at}"], "x": [at], "y": [0.5]}, "k")) == (1, 0)
        api.ok("/v1/models/m/refit")
    assert stored_bytes(api) < 1.15 * size
    assert len(api.store.catalog.get("keyed")) <= 4
    api.client.delete("/v1/datasets/keyed")
    settle(api)
    assert stored_bytes(api) < 1.15 * size
    assert api.get("/v1/models/m@9/diagnostics")["rows"]["used"] == ROWS + 8


def test_new_text_keys_need_no_reading_of_the_old(api, monkeypatch):
    put(api, history())
    add(api, {"k": ["a"], "x": [1]}, "k")
    reads = []
    monkeypatch.setattr(StoredTable, "read", counted(StoredTable.read, reads))
    assert counts(add(api, {"k": ["b"], "x": [1]}, "k")) == (1, 0)
    assert sum(group.rows for _, groups, *_ in reads for group in groups) < 10
    assert counts(add(api, {"k": ["ff-key"], "x": [1]}, "k")) == (0, 1)


def test_corrections_of_the_latest_rows_copy_the_others_once(start):
    api = start()
    put(api, history())
    size = stored_bytes(api)
    for at in range(1, 11):
        assert counts(add(api, {"k": [f"{ROWS - at:x}-key"], "x": [at]}, "k")) == (0, 1)
    assert stored_bytes(api) < 2.6 * size


def test_new_columns_are_written_only_near_their_rows(api):
    put(api, history())
    add(api, {"k": ["last"], "x": [1]}, "k")
    assert counts(add(api, {"k": ["ff-key"]} | {f"c{at}": [at] for at in range(97)}, "k")) == (0, 1)
    shapes = [(part.summary["rows"], len(part.summary["columns"])) for part in api.store.catalog.get("keyed")]
    assert shapes == [(1000, 100), (ROWS - 1000, 3), (1, 2)]
    rows = api.get("/v1/datasets/keyed/rows", offset=254, limit=2)["rows"]
    assert [(row["k"], row["c5"]) for row in rows] == [("fe-key", None), ("ff-key", 5)]


def test_a_part_goes_or_is_replaced_with_the_rows_that_were_added_to_it(api):
    put(api, {"k": list(range(9))})
    add(api, {"k": [9]}, "k")
    api.upload({"k": list(range(10, 19))}, 2, "keyed")
    add(api, {"k": [19]}, "k")
    assert column(api, "k") == list(range(20))
    api.upload({"k": [-1]}, 1, "keyed")
    assert column(api, "k") == [-1, *range(10, 20)]
    api.client.delete("/v1/datasets/keyed/parts/2")
    assert column(api, "k") == [-1]


READERS = {
    "csv": lambda content: pd.read_csv(io.BytesIO(content)),
    "parquet": lambda content: pd.read_parquet(io.BytesIO(content)),
    "arrow": lambda content: pa.ipc.open_stream(content).read_pandas(),
}


@pytest.mark.parametrize("table_format", READERS)
def test_a_dataset_too_large_for_memory_is_downloaded(start, monkeypatch, table_format):
    monkeypatch.setattr(stored_tables, "ROWS_PER_GROUP", 2000)
    api = start(max_memory_bytes=100_000)
    put(api, history(9000))
    add(api, {"k": ["last"], "x": [1], "note": ["new"]}, "k")
    whole = pd.read_parquet(io.BytesIO(history(9000)))
    whole = pd.concat([whole, pd.DataFrame({"k": ["last"], "x": [1.0], "note": ["new"]})], ignore_index=True)
    for query, expected in ({}, whole), ({"where": "x > -1", "offset": 5}, whole[whole.x > -1][5:]):
        response = api.client.get("/v1/datasets/keyed/rows", params=query | {"format": table_format})
        assert response.status_code == 200, response.text
        found = READERS[table_format](response.content)
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False)
