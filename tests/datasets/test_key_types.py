"""A key matches the row that has the same value, in the column's own type, and no other."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from betaline.operations.datasets.rows import upsert_rows
from betaline.tables.context import Context, ReadOptions
from betaline.tables.formats import packing
from betaline.tables.formats.json_tables import json_table
from tests.datasets.test_rows_by_key import add, column, counts, described, parquet, put

BERLIN = {"timezone": "Europe/Berlin"}
SUMMER, WINTER = "2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"
LONG = Decimal("0.12345678901234567890")


def arrow(kind, *values):
    cells = pa.array(values).cast(kind) if isinstance(values[0], str) else pa.array(values, kind)
    return parquet(k=cells, v=range(len(values)))


def listed(*values):
    return {"k": list(values), "v": list(range(len(values)))}


def ticks(unit, *values, zone=None):
    return arrow(pa.timestamp(unit, zone), *(1_700_000_000 * {"ms": 10**3, "ns": 10**9}[unit] + at for at in values))


DIFFERENT = {
    "decimals in text": (listed("1.1", "A"), listed("1.10"), {}),
    "text that is all decimals": (listed("1.1", "1.2"), listed("1.10"), {}),
    "a comma among those": (listed("1.1", "1.2"), listed("1,1"), {}),
    "a word among those": (listed("1.1", "1.2"), listed("1.1b"), {}),
    "text from a file": ("k,v\n1.1,0\nA,1\nB,2\n", "k,v\n1.10,5\n", {}),
    "whole numbers in text": (listed("1", "2"), listed("1.0"), {}),
    "exponents in text": (listed("1e+03", "A"), listed("1000"), {}),
    "the case of a word": (listed("True", "maybe"), listed("true"), {}),
    "the repeated hour": (listed(SUMMER), listed(WINTER), {}),
    "the repeated hour in its zone": (listed(SUMMER), listed(WINTER), BERLIN),
    "the repeated hour in Arrow": (arrow(pa.timestamp("us", "Europe/Berlin"), SUMMER), listed(WINTER), {}),
    "the hour that is skipped": (listed("2024-03-31 03:00"), listed("2024-03-31 02:30"), BERLIN),
    "nanoseconds": (ticks("ns", 1), ticks("ns", 2), {}),
    "nanoseconds with a zone": (ticks("ns", 1, zone="UTC"), listed("2023-11-14T22:13:20.000000002Z"), {}),
    "nanoseconds in text": (listed("2024-01-01T10:00:00.000000001Z"), listed("2024-01-01T10:00:00.000000002Z"), {}),
    "a finer unit": (ticks("ms", 0), ticks("ns", 5), {}),
    "seconds since 1970": (ticks("ms", 0, zone="UTC"), listed(1_700_000_001), {}),
    "long decimals": (arrow(pa.decimal128(30, 20), LONG), arrow(pa.decimal128(30, 20), LONG + Decimal("1e-20")), {}),
    "long integers": (arrow(pa.uint64(), 2**64 - 1), listed(2**64 - 2), {}),
}
SAME = {
    "a float32 and its decimal": (arrow(pa.float32(), 0.1), listed(0.1), {}),
    "a decimal and its float32": (listed(0.1), arrow(pa.float32(), 0.1), {}),
    "two float32": (arrow(pa.float32(), 0.3), arrow(pa.float32(), 0.3), {}),
    "a decimal and a double": (arrow(pa.decimal128(9, 4), Decimal("1.1")), listed(1.1), {}),
    "a number and its text": (listed(7), listed("7"), {}),
    "text and its number": (listed("7", "8"), "k,v\n7,0\n", {}),
    "booleans in a file": ("k,v\nTRUE,0\nFALSE,1\n", listed(True), {}),
    "an instant on two dates": (listed("2024-01-01T23:30:00Z"), listed("2024-01-02T08:30:00+09:00"), {}),
    "a midnight and its date": (listed("2024-01-30 00:00:00-05:00"), listed("2024-01-30"), {}),
    "a clock and its instant": (listed("2024-10-27 02:00"), listed(SUMMER), BERLIN),
    "nanoseconds as text": (ticks("ns", 1), listed("2023-11-14 22:13:20.000000001"), {}),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_another_key_is_another_row(api, case):
    stored, sent, fields = DIFFERENT[case]
    put(api, stored, **fields)
    before = column(api, "v")
    assert [counts(add(api, sent, "k")) for _ in range(2)] == [(1, 0), (0, 1)]
    assert counts(add(api, stored, "k")) == (0, len(before))
    assert column(api, "v")[:-1] == before


@pytest.mark.parametrize("case", SAME)
def test_the_same_key_is_the_same_row(api, case):
    stored, sent, fields = SAME[case]
    put(api, stored, **fields)
    assert [counts(add(api, sent, "k")) for _ in range(2)] == [(0, 1), (0, 1)]


@pytest.mark.parametrize(
    ("stored", "sent", "fields"),
    [
        (listed(0.5, 2.0**53), listed(2**53 + 1), {}),
        (arrow(pa.timestamp("us"), dt.datetime(2024, 10, 27, 2)), listed(WINTER), {}),
        (arrow(pa.timestamp("us"), dt.datetime(2024, 10, 27, 2)), listed(WINTER), BERLIN),
        (listed("30/01/2024 09:00"), listed("2024-01-30 09:00:30"), {"date_format": "%d/%m/%Y %H:%M"}),
    ],
)
def test_a_key_that_the_column_cannot_hold_is_refused(api, stored, sent, fields):
    put(api, stored, **fields)
    assert add(api, sent, "k").json()["code"] == "type_conflict"


def test_nanoseconds_are_downloaded(api):
    put(api, ticks("ns", 0, 1, zone="UTC"))
    assert column(api, "k") == ["2023-11-14 22:13:20+00:00", "2023-11-14 22:13:20.000000001+00:00"]


def test_a_fraction_is_refused_beside_long_identifiers_in_an_older_file(api):
    put(api, {"k": list(range(9)), "id": [2**60 + 1] * 9})
    add(api, {"k": [9], "id": [1]}, "k")
    assert add(api, {"k": [10], "id": [1.5]}, "k").json()["code"] == "type_conflict"


def test_a_short_segment_does_not_speak_for_its_column(api):
    put(api, "k,answer\n" + "".join(f"{at},{['true', 'maybe'][at % 2]}\n" for at in range(20)))
    assert counts(add(api, "k,answer\n20,true\n", "k")) == counts(add(api, "k,answer\n21,never\n", "k")) == (1, 0)
    assert described(api, "answer")["levels"] == 3
    assert api.get("/v1/datasets/keyed")["parts"] == [{"number": 1, "rows": 22}]


@pytest.mark.parametrize("carrier", ["body", "large body", "file", "lines"])
def test_a_field_that_a_record_leaves_out_keeps_its_value(api, monkeypatch, carrier):
    put(api, {"k": [1, 2, 3], "a": [1, 2, 3], "b": ["p", "q", "r"]})
    records = [{"k": 1, "a": 9}, {"k": 2, "b": "z"}, {"k": 3, "a": None, "c": True}, {"k": 4, "a": 4}]
    if carrier == "large body":
        monkeypatch.setattr(packing, "_LARGE_BYTES", 10)
    if carrier.endswith("body"):
        api.ok("/v1/datasets/keyed/rows", data=records, key="k")
    else:
        assert add(
            api, json.dumps(records) if carrier == "file" else "\n".join(map(json.dumps, records)), "k"
        ).is_success
    assert [column(api, name) for name in "abc"] == [[9, 2, None, 4], ["p", "z", "r", None], [None, None, True, None]]


def test_the_rows_of_a_date_can_be_replaced(api):
    days = ["2024-01-30"] * 8 + ["2024-01-31"] * 2
    put(api, {"end": days, "asset": list("ABCDEFGHAB"), "v": [0] * 10})
    add(api, {"end": ["2024-01-31"], "asset": ["C"], "v": [0]}, ["end", "asset"])
    table = json_table({"end": ["2024-01-31"], "asset": ["B"], "v": [1]}, Context("data", ReadOptions()))
    upsert_rows(api.client.app.state.runtime.services, "keyed", table, ["end", "asset"], replacing=["end"])
    assert (column(api, "asset"), column(api, "v")) == (list("ABCDEFGHB"), [0] * 8 + [1])


@pytest.mark.parametrize("first", ["2024-01-01 00:00:00", "2024-01-01T00:00"])
def test_a_new_column_that_starts_at_midnight_keeps_later_times(api, first):
    put(api, {"k": [1]})
    for key, time in enumerate([first, "2024-01-01 09:30:00"]):
        add(api, {"k": [key + 1], "at": [time]}, "k")
    assert column(api, "at") == ["2024-01-01T00:00:00", "2024-01-01T09:30:00"]
