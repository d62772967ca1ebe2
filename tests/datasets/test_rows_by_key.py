"""Rows are added to a stored dataset, and corrected, by key."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from betaline.datasets import parts as stored_tables
from betaline.datasets import segments
from betaline.datasets.stored import open_dataset
from betaline.operations.datasets import rows as dataset_rows
from betaline.tables.context import ReadOptions

DAYS = [dt.date(2024, 1, 30), dt.date(2024, 1, 31)]


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def send(api, verb, path, data, **fields):
    if isinstance(data, dict):
        return api.client.request(verb, path, json={"data": data, **fields})
    content = data.encode() if isinstance(data, str) else data
    return api.client.request(verb, path, files={"data": ("rows", content)}, data=fields)


def put(api, data, **fields):
    assert send(api, "PUT", "/v1/datasets/keyed", data, **fields).is_success


def add(api, data, key="date", **fields):
    key = key if isinstance(data, dict) else ",".join([key] if isinstance(key, str) else key)
    return send(api, "POST", "/v1/datasets/keyed/rows", data, key=key, **fields)


def counts(response):
    assert response.status_code == 200, response.text
    return response.json()["rows_added"], response.json()["rows_replaced"]


def column(api, name):
    return [row[name] for row in api.get("/v1/datasets/keyed/rows")["rows"]]


def described(api, name):
    return next(each for each in api.get("/v1/datasets/keyed")["columns"] if each["name"] == name)


STORED_DATES = {
    "iso": "date,A\n2024-01-30,1\n2024-01-31,2\n",
    "german": "date;A\n30.01.2024;1\n31.01.2024;2\n",
    "american": "date,A\n01/30/2024,1\n01/31/2024,2\n",
    "packed": "date,A\n20240130,1\n20240131,2\n",
    "arrow": parquet(date=DAYS, A=[1, 2]),
    "stamps": parquet(date=pa.array(map(str, DAYS)).cast(pa.timestamp("s")), A=[1.0, 2.0]),
    "zoned": parquet(date=pa.array([f"{day}T00:00-05" for day in DAYS]).cast(pa.timestamp("ns", "-05:00")), A=[1, 2]),
}
SENT_DATES = {
    "json": {"date": ["2024-01-31", "2024-02-01"], "A": [2.5, 3]},
    "words": "Date,A\n31 Jan 2024,2.5\n1 Feb 2024,3\n",
    "british": "date;A\n31/01/2024;2,5\n01/02/2024;3\n",
    "packed": {"date": [20240131, 20240201], "A": [2.5, 3]},
    "arrow": parquet(A=[2.5, 3], date=[DAYS[1], dt.date(2024, 2, 1)]),
}


@pytest.mark.parametrize("sent", SENT_DATES)
@pytest.mark.parametrize("stored", STORED_DATES)
def test_a_date_is_one_key_however_it_is_spelt(api, stored, sent):
    put(api, STORED_DATES[stored])
    assert counts(add(api, SENT_DATES[sent])) == (1, 1)
    assert column(api, "A") == [1, 2.5, 3]
    latest = described(api, "date")
    assert (latest["max"], latest["problem"]) == (20240201 if stored == "packed" else "2024-02-01", None)


def test_one_ambiguous_day_follows_the_dataset_and_says_so(api):
    put(api, STORED_DATES["american"])
    answer = add(api, "date,A\n02/01/2024,3\n").json()
    assert [warning["code"] for warning in answer["warnings"]] == ["date_format_assumed"]
    assert described(api, "date")["max"] == "2024-02-01"
    put(api, STORED_DATES["iso"])
    assert add(api, "date,A\n02/01/2024,3\n").json()["code"] == "ambiguous_date"


def test_a_declared_format_and_missing_code_serve_the_new_rows(api):
    put(api, "date,A\n30|01|2024,1\n31|01|2024,-999\n", date_format="%d|%m|%Y", na_values="-999", delimiter=",")
    assert counts(add(api, {"date": ["31|01|2024", "01|02|2024"], "A": [2, -999]})) == (1, 1)
    assert column(api, "A") == [1, 2, None]


def test_times_of_day_keep_keys_apart(api):
    put(api, "date,A\n2024-01-30 09:00,1\n2024-01-30 16:00,2\n")
    assert counts(add(api, "date,A\n2024-01-30 4:00 PM,5\n2024-01-30T17:30:00,6\n")) == (1, 1)
    assert column(api, "A") == [1, 5, 6]


def test_a_new_column_is_missing_before_and_one_not_sent_is_kept(api, monkeypatch):
    monkeypatch.setattr(segments, "_SMALL_CELLS", 0)  # so each request makes a part
    put(api, {"id": [1, 2], "A": [1.5, 2.5], "note": ["x", "y"]})
    assert add(api, {"id": [3], "B": [7], "flag": [True]}, "id").json()["columns_added"] == ["B", "flag"]
    assert counts(add(api, {"id": [2], "B": [8.5]}, "id")) == (0, 1)
    assert api.get("/v1/datasets/keyed/rows")["rows"] == [
        {"id": 1, "A": 1.5, "note": "x", "B": None, "flag": None},
        {"id": 2, "A": 2.5, "note": "y", "B": 8.5, "flag": None},
        {"id": 3, "A": None, "note": None, "B": 7, "flag": True},
    ]
    assert [described(api, name)["missing"] for name in ("A", "note", "B", "flag")] == [1, 1, 1, 2]


def test_long_identifiers_and_codes_keep_their_meaning(api):
    put(api, "id,ticker,A\n9007199254740993,007,1\n9007199254740992,NA,2\n")
    assert counts(add(api, "id,ticker,A\n9007199254740993,007,5\n1,7203,6\n", ["id", "ticker"])) == (1, 1)
    assert column(api, "id") == [9007199254740993, 9007199254740992, 1]
    assert column(api, "ticker") == ["007", "NA", "7203"]


def test_a_data_frames_categories_stay_categories(api):
    put(api, parquet(id=[1, 2], g=pa.array(["10", "20"]).dictionary_encode().cast(pa.dictionary("int8", "string"))))
    assert counts(add(api, {"id": [2, 3], "g": ["30", "40"]}, "id")) == (1, 1)
    assert (column(api, "g"), described(api, "g")["type"]) == (["10", "30", "40"], "category")


def test_percentages_stay_percentages(api):
    put(api, "id;r\n1;1,5%\n2;oops\n3;2%\n")
    assert counts(add(api, "id,r\n2,0.5%\n4,-1.25%\n", "id")) == (1, 1)
    assert described(api, "r") | {"min": -0.0125, "max": 0.02, "problem": None} == described(api, "r")
    assert add(api, {"id": [5], "r": [0.01]}, "id").json()["code"] == "mixed_units"


@pytest.mark.parametrize(
    ("sent", "code", "row"),
    [
        ({"date": ["2024-02-01", None], "A": [1, 2]}, "missing_key", 2),
        ({"date": ["2024-02-01", "2024-02-02", "1 Feb 2024"], "A": [1, 2, 3]}, "duplicate_key", 3),
        ({"date": ["2024-02-01", "2024-02-02"], "A": [1, "n/a?"]}, "not_a_number", 2),
        ({"date": ["2024-02-01", "soon"], "A": [1, 2]}, "invalid_date", 2),
        (parquet(date=DAYS, A=[1, float("inf")]), "not_finite", 2),
        ({"date": ["2024-02-01"], "A": ["2024-02-01"]}, "type_conflict", None),
        ({"date": ["2024-02-01"], "note": [1.5]}, "type_conflict", None),
        ({"date": ["2024-02-01"], "open": ["maybe"]}, "type_conflict", None),
        ("date,A\n2024-02-01,1.5%\n", "mixed_units", None),
        ({"day": ["2024-02-01"], "A": [1]}, "unknown_column", None),
    ],
)
def test_rows_that_do_not_belong_change_nothing(api, sent, code, row):
    put(api, {"date": ["2024-01-30"], "A": [1.5], "note": ["x"], "open": [True]})
    before = api.get("/v1/datasets/keyed")
    response = add(api, sent)
    assert (response.status_code, response.json()["code"], response.json()["errors"][0]["row"]) == (422, code, row)
    assert api.get("/v1/datasets/keyed") == before
    assert api.store.orphans(0) == []


def test_the_dataset_must_exist_and_hold_the_key(api):
    assert api.client.post("/v1/datasets/absent/rows", json={"data": {"a": [1]}, "key": "a"}).status_code == 404
    put(api, {"a": [1]})
    assert add(api, {"b": [1]}, "b").json()["code"] == "unknown_column"


def test_a_retry_changes_nothing(api):
    put(api, STORED_DATES["iso"])
    first = add(api, SENT_DATES["json"]).json()
    before = api.get("/v1/datasets/keyed")
    assert counts(add(api, SENT_DATES["json"])) == (0, 2)
    assert api.get("/v1/datasets/keyed") == before
    assert first["sha256"] == before["sha256"]


KEYS = st.tuples(st.integers(0, 4), st.sampled_from("abc"))
CELLS = st.none() | st.integers(-3, 3) | st.sampled_from([0.5, -1e300])
BATCHES = st.tuples(st.lists(KEYS, min_size=1, unique=True), st.sets(st.sampled_from("xyz")))


@settings(max_examples=25)
@given(st.lists(BATCHES, min_size=2, max_size=5), st.sampled_from([0, 20, 10**6]), st.data())
def test_a_dataset_is_a_mapping_from_keys_to_rows(api, batches, open_cells, data):
    expected, names = {}, set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "_SMALL_CELLS", open_cells)
        patch.setattr(stored_tables, "ROWS_PER_GROUP", 3)
        for keys, sent in batches:
            rows = [{"n": n, "g": g} | {name: data.draw(CELLS) for name in sorted(sent)} for n, g in keys]
            table = {name: [row[name] for row in rows] for name in rows[0]}
            known = len(expected.keys() & keys)
            if expected:
                assert counts(add(api, table, ["n", "g"])) == (len(keys) - known, known)
            else:
                put(api, table)
            names |= sent
            expected |= {key: expected.get(key, {}) | row for key, row in zip(keys, rows, strict=True)}
    assert api.get("/v1/datasets/keyed/rows")["rows"] == [dict.fromkeys(names) | row for row in expected.values()]


def test_two_replicas_lose_none_of_each_others_rows(start, monkeypatch):
    monkeypatch.setattr(dataset_rows, "_in_turn", nullcontext)  # as separate processes share no lock
    replicas = start(), start()
    put(replicas[0], {"id": [0], "A": [0]})
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda n: add(replicas[n % 2], {"id": [n], "A": [n]}, "id"), range(1, 17)))
    assert set(map(counts, answers)) == {(1, 0)}
    assert sorted(column(replicas[1], "id")) == list(range(17))
    assert replicas[0].store.orphans(0) == []


def test_work_under_way_keeps_its_version_until_the_files_are_due(start):
    api = start()
    put(api, {"id": [1], "A": [1]})
    began = open_dataset(api.store, api.store.catalog.get("keyed"), "data", ReadOptions())
    add(api, {"id": [1], "A": [2]}, "id")
    put(api, {"id": [1], "A": [3]})
    api.store.remove_retired(3600)
    assert began.stored.whole(began.groups).column("A").numbers().tolist() == [1]
    api.store.remove_retired(-5)
    assert len(list(api.store.files.listing("datasets"))) == 1
    assert column(api, "A") == [3]


def test_a_wide_dataset_is_read_a_few_times_and_not_once_for_each_column(api, monkeypatch):
    put(api, {f"c{at}": [at, at + 0.5] for at in range(400)})
    reads = []
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", counted(pq.ParquetFile.read_row_groups, reads))
    assert api.get("/v1/datasets/keyed/rows")["rows"][1] == {f"c{at}": at + 0.5 for at in range(400)}
    assert len(reads) <= 6


def counted(function, calls):
    return lambda *args, **options: calls.append(args) or function(*args, **options)


@pytest.mark.parametrize("open_cells", [0, 100])
def test_a_key_that_lacks_a_column_does_not_wipe_out_other_rows(api, monkeypatch, open_cells):
    monkeypatch.setattr(segments, "_SMALL_CELLS", open_cells)
    put(api, "date,asset,price\n2024-01-30,A,1\n")
    assert counts(add(api, "date,asset,price\n2024-01-30,B,2\n", ["date", "asset"])) == (1, 0)
    assert add(api, "date,asset,price\n2024-01-30,A,5\n").json()["code"] == "duplicate_key"
    assert column(api, "price") == [1, 2]


def stamps(zone, *texts):
    return pa.array(texts).cast(pa.timestamp("us", zone))


def test_a_timestamp_keeps_its_instant(api):
    put(api, parquet(date=stamps("America/New_York", "2024-01-02T10:00:30-05"), A=[1]))
    assert counts(add(api, {"date": ["2024-01-02T15:00:30Z"], "A": [2]})) == (0, 1)
    assert column(api, "date") == ["2024-01-02T10:00:30-05:00"]
    put(api, "date,A\n2024-01-01T23:00:00Z,1\n")
    assert counts(add(api, parquet(date=stamps("UTC", "2024-01-02T23:00Z"), A=[2]))) == (1, 0)
    assert column(api, "date")[1] == "2024-01-02 23:00:00+00:00"


@pytest.mark.parametrize("when", ["upload", "rows"])
@pytest.mark.parametrize("sent", ["2024-01-02", "2024-01-01T23:00:00Z"])
@pytest.mark.parametrize(
    "stored",
    ["date,A\n2024-01-01T23:00:00Z,1\n", parquet(date=stamps("UTC", "2024-01-01T23:00Z"), A=[1])],
    ids=["text", "arrow"],
)
def test_a_local_midnight_stamped_in_utc_is_its_local_date(api, stored, sent, when):
    zone = {"timezone": "Europe/Berlin"}
    put(api, stored, **(zone if when == "upload" else {}))
    for price in (2, 3):
        assert counts(add(api, {"date": [sent], "A": [price]}, **(zone if when == "rows" else {}))) == (0, 1)
    assert column(api, "A") == [3]


def test_plain_dates_in_a_file_take_no_time_of_day(api):
    put(api, STORED_DATES["iso"])
    assert counts(add(api, "date,A\n2024-01-31 16:00:00,5\n")) == (0, 1)
    assert column(api, "date") == ["2024-01-30", "2024-01-31"]


def test_tickers_that_are_mostly_numbers_take_rows(api, monkeypatch):
    monkeypatch.setattr(segments, "_SMALL_CELLS", 0)
    put(api, "ticker,A\n7203,1\n6758,2\n130A,3\n")
    assert counts(add(api, "ticker,A\n9984,4\n", "ticker")) == (1, 0)
    assert counts(add(api, "ticker,A\n7203,5\n9984,6\n130A,7\n141A,8\n", "ticker")) == (1, 3)
    assert column(api, "A") == [5, 2, 7, 6, 8]


@pytest.mark.parametrize("codes", [["ND", "SD"], ["12E3", "120E2"]])
def test_codes_in_a_new_column_stay_as_written(api, codes):
    put(api, "id\n0\n")
    for number, code in enumerate(codes):
        assert add(api, f"id,code\n{number},{code}\n", "id").is_success
    assert column(api, "code") == codes


@pytest.mark.parametrize("open_cells", [0, 100])
def test_a_number_that_would_cost_identifiers_their_digits_is_refused(api, monkeypatch, open_cells):
    monkeypatch.setattr(segments, "_SMALL_CELLS", open_cells)
    put(api, parquet(date=DAYS, id=[2**60 + 1, 2]))
    assert add(api, {"date": ["2024-02-01"], "id": [1.5]}).json()["code"] == "type_conflict"
