"""A relay on loopback, through which an HTTP server seems silent, flaky or slow."""

import socket
import struct
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PIECE = 2**14


class Relay(ThreadingHTTPServer):
    """`fault` is given each request's method and path. It may block, and may return a status, "reset" or "cut"."""

    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = port, f"http://127.0.0.1:{self.server_port}"
        self.fault, self.seen, self.bytes_per_second = lambda *_: None, [], float("inf")
        self.thawed = threading.Event()

    def hang(self, *_):
        self.thawed.wait()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.thawed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        self.server.seen.append((self.command, self.path))
        with suppress(OSError):
            body = b"".join(self.rfile.read(size) for size in self.paced(int(self.headers.get("content-length", 0))))
            fault = self.server.fault(self.command, self.path)
            if fault == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()
            elif isinstance(fault, int):
                self.send_error(fault)
            else:
                self.forward(body, is_cut=fault == "cut")

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def forward(self, body, *, is_cut):
        with closing(HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            content = memoryview(response.read())
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        for size in self.paced(len(content) // (2 if is_cut else 1)):
            self.wfile.write(content[:size])
            content = content[size:]

    def paced(self, length):
        for start in range(0, length, _PIECE):
            time.sleep(_PIECE / self.server.bytes_per_second)
            yield min(_PIECE, length - start)

    def log_message(self, *_):
        pass
