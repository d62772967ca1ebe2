"""A caller that is slow or silent loses its connection, and holds up nobody meanwhile."""

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support import environment_of, running_server

ROW = b'{"data": [{"x": 2}]}'
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def head(path, length, *fields):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *fields, "", ""]
    return "\r\n".join(lines).encode()


def connected(server):
    return socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=60)


def answers_until_closed(server, start, trickle):
    answers = b""
    deadline = time.monotonic() + 60
    with connected(server) as connection, suppress(ConnectionError):
        connection.sendall(start)
        while True:
            assert time.monotonic() < deadline, "the connection was kept"
            if not select.select([connection], [], [], 0.1)[0]:
                connection.sendall(trickle)
            elif more := connection.recv(2**16):
                answers += more
            else:
                break
    return answers


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"upload_idle_seconds": 1, "header_seconds": 1, "keep_alive_seconds": 1}
    with running_server(tmp_path_factory.mktemp("strict"), **environment_of(limits)) as server:
        server.served_by(server.fit_line("m")["name"])
        yield server


def test_no_silence_or_trickle_keeps_a_connection(strict):
    predict = "/v1/models/m/predict"
    cases = {
        "nothing": (b"", b"", b""),
        "blank lines": (HEALTH, b"\r\n", b'"ok"'),
        "half a head": (b"GET /healthz HT", b"", b"headers_stalled"),
        "an endless head": (b"GET /healthz HTTP/1.1\r\nX: ", b"a", b"headers_stalled"),
        "an endless second head": (HEALTH + b"GET /healthz HTTP/1.1\r\n", b"X: a\r\n", b"headers_stalled"),
        "no body on the fast path": (head(predict, 100), b"", b"upload_stalled"),
        "a body that only looks whole": (head(predict, 100) + ROW, b"", b"upload_stalled"),
        "a trickle on the fast path": (head(predict, 8000), b" ", b"upload_stalled"),
        "a trickle of a fit": (head("/v1/models", 10**6), b" ", b"upload_stalled"),
        "a trickle of a form": (
            head("/v1/models", 10**6, "Content-Type: multipart/form-data; boundary=b") + b"--b\r\n",
            b"a",
            b"upload_stalled",
        ),
        "a trickle after a refusal": (head("/v1/models", 10**12), b" ", b"body_too_large"),
    }
    with ThreadPoolExecutor(len(cases)) as callers:
        answers = callers.map(lambda case: answers_until_closed(strict, *case[:2]), cases.values())
        for (name, (_, _, expected)), answer in zip(cases.items(), answers, strict=True):
            assert expected in answer, name


def test_a_steady_upload_may_outlast_the_limit(strict):
    start = head("/v1/models/m/predict", len(ROW) + 15 * 1000, "Connection: close") + ROW
    assert answers_until_closed(strict, start, b" " * 1000).startswith(b"HTTP/1.1 200")


def test_headers_have_a_largest_size(strict):
    with connected(strict) as connection:
        with suppress(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"a" * 2**21)
        assert connection.recv(100).startswith(b"HTTP/1.1 431")


def test_a_query_that_is_too_long_is_refused_by_name(strict):
    answer = answers_until_closed(strict, head("/v1/models/m/predict?" + "id=101&" * 10_000, 0), b"")
    assert answer.startswith(b"HTTP/1.1 414")
    assert b'"code":"url_too_long"' in answer
