"""uvicorn's HTTP/1.1, declining offers to switch protocol.

Java's HttpClient and `curl --http2` offer `Upgrade: h2c`, which a server may ignore. But the parser stops at the end of
such a request's headers, and uvicorn drops the body. So the request is parsed again, as if it had made no offer.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class NoUpgradeProtocol(HttpToolsProtocol):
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
