"""Connections to a real server, as other HTTP stacks make them."""

import json
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.servers import program
from tests.support import LINE, mixed_data, new_name, running_server

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
LAST = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
ROW = b'{"data": [{"x": 2}]}'
SIZED = b"Content-Length: %d\r\n\r\n%b" % (len(ROW), ROW)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(ROW), ROW)


def exchange(server, *pieces):
    """All that the server sends until it closes the connection."""
    with socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            connection.sendall(piece)
            time.sleep(0.002)
        return b"".join(iter(lambda: connection.recv(2**16), b""))


def statuses(answers):
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", answers)]


@pytest.fixture(scope="module")
def predict(server):
    """The start of a request, and the body that answers it."""
    path = f"/v1/models/{server.fit_line(new_name())['name']}/predict"
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n".encode(), server.client.post(path, content=ROW).content


@pytest.mark.parametrize("body", [SIZED, CHUNKED], ids=["sized", "chunked"])
@pytest.mark.parametrize("piece", [7, 10_000])
def test_an_offer_to_upgrade_is_declined_however_the_bytes_arrive(server, predict, body, piece):
    start, expected = predict
    sent = (start + OFFER + body) * 2 + start + body + LAST
    answers = exchange(server, *(sent[at : at + piece] for at in range(0, len(sent), piece)))
    assert statuses(answers) == [200] * 4
    assert answers.count(expected) == 3


def test_an_offer_on_a_connection_that_closes(server, predict):
    start, expected = predict
    assert exchange(server, start + b"Connection: upgrade, close\r\nUpgrade: websocket\r\n" + SIZED).endswith(expected)


@pytest.mark.parametrize("sent", [b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n", b"no request\r\n\r\n"])
def test_what_is_no_request_for_this_server(server, sent):
    assert statuses(exchange(server, sent)) == [400]


def test_head_sends_no_body(server):
    answers = exchange(server, b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" + LAST)
    assert statuses(answers) == [200, 200]
    assert answers.count(b'"ok"') == 1


def test_an_idle_connection_closes_after_the_keep_alive_time(tmp_path):
    with running_server(tmp_path, BETALINE_KEEP_ALIVE_SECONDS="1") as server:
        started = time.monotonic()
        assert statuses(exchange(server, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")) == [200]
        assert 0.9 < time.monotonic() - started < 4.9  # uvicorn's own default is 5


@pytest.mark.servers
def test_javas_default_client(server):
    name, models = new_name(), str(server.client.base_url.join("/v1/models"))
    fit = json.dumps({"name": name, "family": "ols", "formula": "y ~ x", "data": LINE})
    command = [program("java"), Path(__file__).with_name("DefaultClient.java"), models, fit]
    printed = subprocess.run([*command, f"{models}/{name}/predict", ROW], capture_output=True, check=True).stdout
    fitted, predicted = map(json.loads, printed.splitlines())
    assert fitted["rows"]["used"] == 4
    assert predicted["predictions"] == pytest.approx([4.1])


@pytest.mark.servers
def test_curl_offering_http2_with_a_large_upload(server, tmp_path):
    mixed_data(20_000).to_csv(file := tmp_path / "rows.csv", index=False)  # curl then waits for 100 Continue
    fields = [f"-Fname={new_name()}", "-Ffamily=ols", "-Fformula=amount ~ a", f"-Fdata=@{file}"]
    command = [program("curl"), "--http2", *fields, str(server.client.base_url.join("/v1/models"))]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["rows"]["used"] == 20_000
