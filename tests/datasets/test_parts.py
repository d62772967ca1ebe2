"""Parts in different formats read as one table, and storing loses no identifier."""

import numpy as np
import pandas as pd
import pytest

from betaline.store.catalog import Part, dataset_sha256
from tests.support import LINE, new_name, path_of, terms

LARGE = 2**53 + 1


def parquet(**columns):
    return pd.DataFrame(columns).to_parquet()


def dataset(api, parts):
    name = new_name()
    for number, part in enumerate(parts):
        api.upload(part, number, name)
    return name


@pytest.fixture(params=[0, 2**30], ids=["streamed", "held"])
def api(start, request):
    return start(stream_from_bytes=request.param)


def test_parts_come_in_any_order_and_can_be_replaced(api):
    name = api.upload({"x": [5], "y": [0]}, 7)
    api.upload(b"y,x\n1,1\n2,2\n", 2, name)
    api.upload({"x": [3.5], "y": [3]}, 7, name)
    assert api.refused(f"/v1/datasets/{name}/parts/3", 409, verb="PUT", data={"x": [1]})["code"] == "part_mismatch"
    assert [row["x"] for row in api.get(f"/v1/datasets/{name}/rows")["rows"]] == [1, 2, 3.5]
    assert api.get(f"/v1/datasets/{name}/rows", offset=1, limit=1) == {"rows": [{"x": 2, "y": 2}], "next_offset": 2}
    assert api.client.delete(f"/v1/datasets/{name}/parts/2").status_code == 204
    assert api.get(f"/v1/datasets/{name}")["parts"] == [{"number": 7, "rows": 1}]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([b"id,x\n123456789012,1\n,2\n"], [123456789012, None]),
        ([b"id,x\n+4412345,1\n+4412346,2\n"], ["+4412345", "+4412346"]),
        ([parquet(id=["1.10", "1.1", "12E3"], x=1)], ["1.10", "1.1", "12E3"]),
        ([{"id": [LARGE, 2**64 - 1], "x": [1, 2]}], [LARGE, 2**64 - 1]),
        (
            [parquet(id=[LARGE], x=1), parquet(id=np.int32([5]), x=1), b"id,x\n,1\n", b"id,x\n7,1\n"],
            [LARGE, 5, None, 7],
        ),
        ([b"id,x\nA1,1\n", b"id,x\n10000000000,1\n", parquet(id=[1e10], x=1)], ["A1", "10000000000", "10000000000"]),
    ],
)
def test_identifiers_survive_storing_and_scoring(api, parts, expected):
    name, score = dataset(api, parts), f"{path_of(api.fit('ols', 'y ~ x', LINE))}/score"
    assert api.finished(api.start_job(score, data=name, output="out", id="id"))["error"] is None
    for stored in (name, "out"):
        assert [str(row["id"]) for row in api.get(f"/v1/datasets/{stored}/rows")["rows"]] == [*map(str, expected)]


@pytest.mark.parametrize(
    ("term", "parts", "levels"),
    [
        (
            "C(g)",
            [parquet(g=pd.to_datetime(["2024-01-01", "2024-01-02"]), y=1), b"g,y\n2024-01-02,2\n"],
            ["2024-01-02"],
        ),
        ("C(g)", [parquet(g=np.float32([0.1, 0.2]), y=1), b"g,y\n0.1,2\n0.2,3\n"], ["0.2"]),
        ("g", [parquet(g=[1.5, np.nan], y=1), b"g,y\na,2\na,3\n"], ["a"]),
        ("g", [{"g": ["1", "2", "3"], "y": [1, 2, 4]}, b"g,y\n1,2\n2,3\n"], ["2", "3"]),
        ("g", [{"g": [True, False], "y": [1, 2]}, b"g,y\nTRUE,2\nFALSE,4\n"], ["true"]),
    ],
)
def test_a_value_is_one_level_in_every_format(api, term, parts, levels):
    assert terms(api.fit("ols", f"y ~ {term}", dataset(api, parts)))[1:] == [f"g[{level}]" for level in levels]


def test_each_part_and_column_keeps_its_decimal_mark(api):
    typed = {"x": ["1,5", "2,5", "4,5"], "z": ["1.500", "2.125", "1.000"], "y": [1, 2, 4]}
    inputs = api.fit("ols", "y ~ x + z", dataset(api, [typed, b"x;z;y\n5,5;0,5;1\n", b"x,z,y\n0.5,1.5,2\n"]))["inputs"]
    assert [(column["min"], column["max"]) for column in inputs] == [(0.5, 5.5), (0.5, 2.125)]
    name = api.upload(b"x;y\n1,5%;1\n", 1)
    problem = api.refused(f"/v1/datasets/{name}/parts/2", 409, verb="PUT", data=[{"x": "1.500%", "y": 1}])
    assert "decimal mark of 'x'" in problem["detail"]


@pytest.mark.parametrize(
    "parts", [["x,y\n$1,1\n$2,2\n", "x,y\n€3,3\n"], ["x,y\n" + "$1,1\n" * 100_000 + "€3,3\n"]], ids=len
)
def test_currencies_do_not_mix(api, parts):
    assert api.fit_refused("ols", "y ~ x", dataset(api, map(str.encode, parts)))["code"] == "mixed_units"


def test_a_digest_depends_on_orders_only_where_there_are_some():
    def digest(**orders):
        return dataset_sha256([Part("name", 1, {"sha256": "0", "layout": {"types": {"g": "text"}, **orders}}, "key")])

    assert digest() == digest(orders={}) != digest(orders={"g": ["low", "high"]})
