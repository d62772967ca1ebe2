"""uvicorn's HTTP/1.1, with time limits, and declining offers to switch protocol."""

import asyncio
from functools import cache
from typing import Any, cast

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from betaline.api.requests.deadlines import STALLED, Awaited, Deadline
from betaline.api.responses.problems import PROBLEM_JSON, problem
from betaline.settings import Settings

_LARGEST_HEAD = 2**20
_LONGEST_URL = 2**16 - 1  # the parser reads no longer one

_settings = cache(Settings)  # uvicorn makes the protocol, and passes nothing of ours


class NoUpgradeProtocol(HttpToolsProtocol):
    """Java's HttpClient and `curl --http2` offer `Upgrade: h2c`, which a server may ignore.

    But the parser stops at the end of such a request's headers, and uvicorn drops the body. So the request is parsed
    again, as if it had made no offer.
    """

    def _should_upgrade(self) -> bool:
        """Asked only about a request with an offer. True keeps uvicorn from starting on it without its body."""
        return True

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as stop:
                if self.scope["method"] == "CONNECT":  # the parser would stop at it again
                    self.send_400_response("This server is not a proxy.")
                    return
                data = self._head_without_offer() + data[stop.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets its own
            except httptools.HttpParserError:
                self.logger.warning("Invalid HTTP request received.")
                self.send_400_response("Invalid HTTP request received.")
                return

    def _head_without_offer(self) -> bytes:
        start = b"%b %b HTTP/%b" % (self.scope["method"].encode(), self.url, self.scope["http_version"].encode())
        fields = [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([start, *fields, b"", b""])


class TimedProtocol(NoUpgradeProtocol):
    """uvicorn itself limits only the silence after an answer, and a single byte ends that limit."""

    _bytes_received = 0
    _head_bytes = 0
    url = b""
    _last_whole: object = None  # the scope of the last request that arrived in full

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = Deadline(_settings())
        self._next_look = self.loop.call_later(self._deadline.interval, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._bytes_received += len(data)
        super().data_received(data)
        if self.scope is not self._last_whole and self._is_in_head():
            self._head_bytes += len(data)
            if self._head_bytes > _LARGEST_HEAD:
                self._refuse(431, "headers_too_large", f"The path and headers have over {_LARGEST_HEAD} bytes.")

    def send_400_response(self, msg: str) -> None:
        if len(self.url) <= _LONGEST_URL:
            super().send_400_response(msg)
            return
        detail = f"The path and query have over {_LONGEST_URL} bytes. Send a long list in the body, or in parts."
        self._refuse(414, "url_too_long", detail)

    def on_message_complete(self) -> None:
        self._last_whole = self.scope
        self._head_bytes = 0
        super().on_message_complete()

    def _is_in_head(self) -> bool:
        return self.cycle is None or self.cycle.scope is not self.scope

    def _awaited(self) -> tuple[Awaited, int]:
        """With a count of bytes that grows as the caller does its part."""
        cycle = self.cycle
        if unsent := self.transport.get_write_buffer_size():
            return Awaited.READING, -unsent - (cycle.expected_content_length if cycle else 0)
        is_answering = cycle is not None and not cycle.response_complete
        if self.scope is self._last_whole:
            return Awaited.NOTHING if is_answering else Awaited.REQUEST, 0
        if self._is_in_head():
            return Awaited.NOTHING if is_answering else Awaited.HEADERS, 0
        is_held_back = self.flow.read_paused or cycle.waiting_for_100_continue
        return Awaited.NOTHING if is_held_back else Awaited.BODY, self._bytes_received

    def _look(self) -> None:
        self._next_look = self.loop.call_later(self._deadline.interval, self._look)
        awaited, bytes_moved = self._awaited()
        if not self._deadline.has_passed(awaited, self.scope, bytes_moved):
            return
        if awaited is Awaited.HEADERS:
            detail = f"The headers took over {_settings().header_seconds:g} seconds (BETALINE_HEADER_SECONDS)."
            self._refuse(408, "headers_stalled", detail)
        elif awaited is Awaited.BODY and not self.cycle.response_started:
            self._cut_body_short()
        elif awaited is Awaited.READING:
            self.transport.abort()  # closing would wait for the answer to be read
        else:
            self.transport.close()

    def _cut_body_short(self) -> None:
        """The application then answers, so that the refusal is logged and worded as any other."""
        cast(dict[str, Any], self.scope)[STALLED] = self._deadline.stalled_upload()
        self.cycle.keep_alive = False
        self.cycle.more_body = False
        self.cycle.message_event.set()

    def _refuse(self, status: int, code: str, detail: str) -> None:
        if self.transport.is_closing():
            return
        document = problem(status, code, detail)
        body = orjson.dumps(document)
        head = [
            f"HTTP/1.1 {status} {document['title']}",
            f"content-type: {PROBLEM_JSON}",
            f"content-length: {len(body)}",
            "connection: close",
        ]
        self.transport.write("\r\n".join([*head, "", ""]).encode() + body)
        self.transport.close()
