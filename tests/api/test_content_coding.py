"""Compressed bodies, and bodies that name their charset."""

import gzip
import json
import zlib

import httpx
import pytest

from tests.support import assert_same_fit, mixed_data, new_name, path_of, problem_of, terms

FIELDS = {"name": "coded", "family": "ols", "formula": "amount ~ a + g"}
ROWS = mixed_data(5000)
CARRIERS = {
    "json": {"json": FIELDS | {"data": ROWS.to_dict("list")}},
    "form": {"data": FIELDS, "files": {"data": ROWS.to_csv(index=False).encode()}},
    "csv": {"params": FIELDS, "content": ROWS.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
    "parquet": {"params": FIELDS, "content": ROWS.to_parquet()},
}
CODINGS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("X-GZIP, identity", lambda body: gzip.compress(body[:99]) + gzip.compress(body[99:])),
    ("UTF-8", bytes),
]
TOWNS = "town,y\nŁódź,1\nŁódź,2\nBrno,4\nBrno,6\n"


@pytest.fixture(scope="module", params=CARRIERS)
def uncompressed(api, request):
    """A request, and its answer."""
    plain = httpx.Request("POST", "http://localhost/v1/models", **CARRIERS[request.param])
    return plain, api.client.post("/v1/models", **CARRIERS[request.param]).json()


@pytest.mark.parametrize(("coding", "pack"), CODINGS, ids=[coding for coding, _ in CODINGS])
def test_a_compressed_body_gives_the_same_fit(api, uncompressed, coding, pack):
    plain, expected = uncompressed
    headers = {"Content-Type": plain.headers.get("content-type", ""), "Content-Encoding": coding}
    packed = api.client.post(str(plain.url), content=pack(plain.read()), headers=headers)
    assert_same_fit(packed.json(), expected)


def test_a_compressed_body_that_arrives_in_pieces_and_outgrows_memory(server):
    packed, name = gzip.compress(b"x,y\n" + b"1.25,2.5\n" * 2_000_000), new_name()
    headers = {"Content-Type": "text/csv", "Content-Encoding": "gzip"}
    for verb, path in (("PUT", f"/v1/datasets/{name}"), ("POST", f"/v1/models?name={name}&family=ols&formula=y~0%2Bx")):
        pieces = (packed[at : at + 999] for at in range(0, len(packed), 999))
        answer = server.client.request(verb, path, content=pieces, headers=headers).json()
        assert answer["reading"]["data"]["rows"] == 2_000_000


@pytest.mark.parametrize(
    ("coding", "pack", "status"),
    [
        ("gzip", gzip.compress, 200),
        ("gzip", bytes, 400),
        ("gzip", lambda body: gzip.compress(body)[:-4], 400),
        ("gzip", lambda body: gzip.compress(body) + b"more", 400),
        ("br", bytes, 415),
        ("gzip, gzip", bytes, 415),
    ],
)
def test_one_row_must_be_as_its_coding_says(api, coding, pack, status):
    model = api.fit_line(new_name())
    api.predict(model, {"x": [2]})
    body, headers = pack(b'{"data": {"x": [2]}}'), {"Content-Encoding": coding}
    assert api.client.post(f"{path_of(model)}/predict", content=body, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("setting", "verb", "path", "media_type"),
    [
        ("max_unpacked_bytes", "POST", "/v1/models", "text/csv"),
        ("max_unpacked_bytes", "POST", "/v1/models", "multipart/form-data; boundary=b"),
        ("max_json_bytes", "POST", "/v1/models", "application/json"),
        ("max_dataset_bytes", "PUT", "/v1/datasets/d", "text/csv"),
    ],
)
def test_a_compressed_body_stops_at_its_limit(start, setting, verb, path, media_type):
    body = gzip.compress(b'--b\r\nContent-Disposition: form-data; name="data"; filename="a"\r\n\r\n' + b" " * 10**7)
    headers = {"Content-Type": media_type, "Content-Encoding": "gzip"}
    problem = problem_of(start(**{setting: 10**5}).client.request(verb, path, content=body, headers=headers), 413)
    assert f"BETALINE_{setting.upper()}" in problem["detail"]
    assert "unpacks to 262144 bytes" in problem["detail"]


@pytest.mark.parametrize("charset", ["windows-1250", "ISO-8859-2", "UTF-16LE", "UTF-16", "utf-32", "UTF-8"])
def test_a_charset_is_honoured_on_every_carrier(api, charset):
    fields, csv = {"name": "towns", "family": "ols", "formula": "y ~ town"}, f'text/csv; Charset="{charset}"'
    table = {"town": ["Łódź", "Łódź", "Brno", "Brno"], "y": [1, 2, 4, 6]}
    as_json = json.dumps(fields | {"data": table}, ensure_ascii=False).encode(charset)
    api.client.put("/v1/datasets/towns", content=TOWNS.encode(charset), headers={"Content-Type": csv})
    for request in (
        {"params": fields, "content": TOWNS.encode(charset), "headers": {"Content-Type": csv}},
        {"data": fields, "files": {"data": ("towns.csv", TOWNS.encode(charset), csv)}},
        {"content": as_json, "headers": {"Content-Type": f"application/json;charset={charset}"}},
        {"content": as_json, "headers": {"Content-Type": f"text/plain; charset={charset}"}},
        {"json": fields | {"data": "towns"}},
    ):
        assert terms(api.client.post("/v1/models", **request).json())[1] == "town[Łódź]"


@pytest.mark.parametrize(
    ("charset", "content", "fields", "level"),
    [
        ("ISO-8859-1", TOWNS.encode("cp1250"), {"encoding": "cp1250"}, "Łódź"),
        ("ISO-8859-1", TOWNS.encode("utf-8-sig"), {}, "Łódź"),
        ("ISO-8859-1", TOWNS.replace("Łódź", "€ é").encode("cp1252"), {}, "€ é"),
        ("utf-8", TOWNS.replace("Łódź", "€ é").encode("cp1252"), {}, "€ é"),
        ("binary", TOWNS.encode(), {}, "Łódź"),
    ],
)
def test_a_charset_that_a_client_adds_by_default_does_no_harm(api, charset, content, fields, level):
    fields = fields | {"name": "towns", "family": "ols", "formula": "y ~ town"}
    headers = {"Content-Type": f"text/csv; charset={charset}"}
    assert terms(api.client.post("/v1/models", params=fields, content=content, headers=headers).json())[1] == (
        f"town[{level}]"
    )


@pytest.mark.parametrize("charset", ["klingon", "zlib", "rot13", "punycode", "undefined"])
def test_an_unknown_charset(api, charset):
    media_type = f"text/csv; charset={charset}"
    for request in (
        {"content": TOWNS, "headers": {"Content-Type": media_type}},
        {"files": {"data": ("a", "x", media_type)}},
    ):
        assert problem_of(api.client.post("/v1/models", **request), 415)["code"] == "unsupported_charset"


def test_a_body_that_is_not_in_its_charset(api):
    headers = {"Content-Type": "application/json; charset=utf-16"}
    assert problem_of(api.client.post("/v1/models", content=b"{ }", headers=headers), 400)["code"] == "malformed_json"
