"""A large JSON body is parsed in pieces or in another process, and its tables become arrays. No answer may differ."""

import json
import pickle
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from betaline.tables.formats import json_pieces, packing
from betaline.tables.formats.json_arrays import parse_columns
from betaline.tables.writing import as_list
from tests.support import EXAMPLES

INTEGERS = st.sampled_from([0, 1, 2, -999, 20240131, 2**53 + 1, 10**18, 2**63, -(2**63), 2**64 + 1, 10**400])
FLOATS = st.sampled_from([0.0, -0.0, 1.0, 0.1, 1.125, -999.0, 2.0**53, 1e18, 1e300, float("inf"), float("nan")])
TEXTS = st.sampled_from(["a", "A", " a", "", "NA", "1", "01", "2.5", "1,5", "5%", "true", "2024-01-31", "é", "-999"])
SMALL = st.integers(0, 3)
KINDS = [SMALL, INTEGERS, FLOATS, TEXTS, st.booleans(), st.none(), st.sampled_from([[], {"a": 1}])]
CELLS = st.lists(st.sampled_from(KINDS), min_size=1, max_size=2).flatmap(
    lambda kinds: st.lists(st.one_of(kinds), min_size=6, max_size=6)
)
FORMS = {
    "columns": lambda table: table,
    "records": lambda table: [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)],
    "split": lambda table: {"columns": list(table), "data": list(zip(*table.values(), strict=True))},
    "indexed": lambda table: {name: dict(enumerate(cells)) for name, cells in table.items()},
    "ragged": lambda table: table | {"short": [1]},
}
X, Y = [1, 2, 3, 5, 8, 13], [2, 3, 5, 4, 9, 11]
VOLATILE = ("version", "created_at", "bytes")


def answer(api, verb, path, body):
    response = api.client.request(verb, path, content=body, headers={"Content-Type": "application/json"})
    assert response.status_code < 500
    kept = {key: value for key, value in response.json().items() if key not in VOLATILE}
    return response.is_success or response.status_code, json.dumps(kept)


def answers(api, table, options):
    fit = {"name": "readers", "family": "ols", "keep_data": False}
    requests = [
        ("POST", "/v1/models", fit | {"formula": "y ~ c"}),
        ("POST", "/v1/models", fit | {"formula": "y ~ C(c)"}),
        ("POST", "/v1/models/readers-line/predict", {"id": "c"}),
        ("POST", "/v1/correlations", {}),
        ("PUT", "/v1/datasets/readers", {}),
    ]
    found = [answer(api, verb, path, json.dumps(fields | options | {"data": table})) for verb, path, fields in requests]
    return [*found, found[-1][0] is True and api.client.get("/v1/datasets/readers/rows").text]


def packed_here(body, fields, is_table):
    """What the other process does, without the wait for it to start."""
    return pickle.loads(pickle.dumps(packing.pack_tables(packing.parse_json(body), fields)))


@pytest.fixture(scope="module")
def served(api):
    api.fit("ols", "y ~ x", {"x": X, "y": Y}, name="readers-line")
    return api


@settings(max_examples=60)
@given(CELLS, st.sampled_from(list(FORMS)), st.sampled_from([{}, {"na_values": [-999, "NA"]}, {"decimal": ","}]))
def test_both_readers_give_the_same_answers(served, cells, form, options):
    table = FORMS[form]({"x": X, "y": Y, "c": cells})
    small = answers(served, table, options)
    with patch("betaline.api.requests.payloads.parse_body", packed_here):
        assert answers(served, table, options) == small
    if form in ("columns", "ragged"):
        with patch.object(packing, "_COLUMNS_FROM_BYTES", 0):
            assert answers(served, table, options) == small


@pytest.mark.parametrize(
    "body",
    [
        b'{"data": {"x": [[1], [2]]}}',
        b'{"data": {"x": [1], "x": [2]}}',
        b'{"data": {"x": [1]}, "data": {"x": [2]}}',
        b'{"data": {"x": [1], "x\\u0000y": [2]}}',
        b'{"data": {"x": [18446744073709551617]}}',
        b'{"data": {"x": [1e999]}}',
        b'{"data": {"x": [01]}}',
        b'{"data": {"x": []}}',
        b'{"data": {"x": 1}}',
        b'{"data": {}}',
    ],
)
def test_unusual_columns_are_left_to_the_usual_parser(body):
    assert parse_columns(body, ["data"]) is None


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("form", ["records", "split"])
def test_pieces_give_the_whole_document_or_nothing(monkeypatch, form, indent):
    monkeypatch.setattr(json_pieces, "_PIECE_BYTES", 20)
    for cell in ("a", None, 2**70, "},{", "],[", "}]", "]]", "[{", [[1], [2]], [{"a": 1}, {"a": 2}]):
        table = FORMS[form]({"x": X, "c": [cell] * 6})
        for document in (table, {"name": "m", "data": table, "holdings": table}, {"other": table}):
            body = json.dumps(document, indent=indent).encode()
            found = json_pieces.parse_in_pieces(body, ["data", "holdings"])
            is_plain = cell in ("a", None, 2**70) and "other" not in document
            assert found == json.loads(body) or (found is None and not is_plain)
            assert json_pieces.parse_in_pieces(body.replace(b"13", b"013"), ["data", "holdings"]) is None


@pytest.mark.parametrize("form", ["columns", "records", "split"])
def test_a_large_plain_table_needs_no_other_process(api, monkeypatch, form):
    table = FORMS[form]({"x": X * 30, "y": Y * 30})
    requests = [("/v1/correlations", json.dumps({"data": table})), ("/v1/correlations?body=data", json.dumps(table))]
    expected = [answer(api, "POST", *request) for request in requests]
    monkeypatch.setattr(packing, "_LARGE_BYTES", 0)
    monkeypatch.setattr(json_pieces, "_PIECE_BYTES", 100)
    monkeypatch.setattr(json_pieces, "_LONGEST_PIECE_BYTES", 200)
    monkeypatch.delattr(packing, "_parsed_apart")
    assert [answer(api, "POST", *request) for request in requests] == expected


def test_columns_keep_every_bit_and_their_types():
    floats = np.random.default_rng(0).integers(2**62, size=1000).view(float).tolist()
    table = {"floats": floats, "whole": [2**60 + 1, -3] * 500, "mixed": [2**60 + 1, 0.5] * 500, "gaps": [1, None] * 500}
    table |= {"é": ["a", "é"] * 500, "flags": [True, False] * 500, "unsigned": [2**63, 1] * 500}
    fields, tables = parse_columns(json.dumps({"data": table, "id": ["é"], "level": 0.9}).encode(), ["data"])
    assert fields == {"id": ["é"], "level": 0.9}
    assert repr({name: as_list(cells) for name, cells in tables["data"].items()}) == repr(table)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/correlations", [{"x": x, "y": y} for x, y in zip(X, Y, strict=True)]),
        ("/v1/correlations?body=data", {"columns": ["x", "y"], "data": list(zip(X, Y, strict=True))}),
        ("/v1/correlations?body=data", {"data": X, "y": Y}),
        ("/v1/capm/betas", {"prices": ["readers-prices"], "market": "INDEX"}),
        ("/v1/capm/betas?body=returns&market=m", [1, 2]),
        ("/v1/correlations", {"unknown": 1, "data": [1]}),
        ("/v1/models/import", [1]),
        ("/v1/models/import", 5),
    ],
)
def test_a_body_that_is_really_large(api, path, body):
    api.upload((EXAMPLES / "prices.csv").read_bytes(), name="readers-prices")
    text = json.dumps(body)
    assert answer(api, "POST", path, text + " " * 6 * 2**20) == answer(api, "POST", path, text)
