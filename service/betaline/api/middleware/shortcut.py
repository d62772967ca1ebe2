"""Answer small, plain predictions before routing. Any other request passes through untouched."""

import re
from contextlib import suppress

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.scheduling.runtime import Runtime
from betaline.operations.predictions.predict_plainly import predict_plainly
from betaline.settings import Settings
from betaline.tables.formats.json_tables import parse_json

ROUTE = "/v1/models/{ref}/predict"

_PATH = re.compile(ROUTE.format(ref="([^/]+)"))
_LARGEST_BODY = 8192
_JSON_TYPES = (
    b"application/json",
    b"application/json; charset=utf-8",
    b"application/json;charset=utf-8",
    b"application/x-www-form-urlencoded",
)
_ACCEPTS_JSON = (b"*/*", b"application/json")
_REPLY_HEADERS = ((b"content-type", b"application/json"), (b"vary", b"Accept"))


class PredictionShortcut:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._largest = min(_LARGEST_BODY, settings.max_body_bytes, settings.max_json_bytes)
        self._deepest = settings.max_json_depth
        if min(settings.max_rows, settings.max_json_cells, settings.max_result_cells) < _LARGEST_BODY:
            self._largest = -1  # limits this low are left to the route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _PATH.fullmatch(scope["own_path"]) if scope["type"] == "http" and scope["method"] == "POST" else None
        if match is None or scope["query_string"]:
            return await self._app(scope, receive, send)
        runtime: Runtime = scope["app"].state.runtime
        headers = scope["header_map"]
        length = headers.get(b"content-length", b"")
        small = length.isdigit() and len(length) < 6 and int(length) <= self._largest
        plain = (
            headers.get(b"content-type", _JSON_TYPES[0]).lower() in _JSON_TYPES
            and headers.get(b"accept", b"*/*") in _ACCEPTS_JSON
            and b"content-encoding" not in headers
        )
        if not (small and plain):
            return await self._app(scope, receive, send)
        first = await receive()
        content = first.get("body", b"")
        answer = None
        if not first.get("more_body") and content.count(b"[") + content.count(b"{") <= self._deepest:
            stored = runtime.services.known(match[1], await runtime.changes.count())
            with suppress(ValueError):
                answer = stored and predict_plainly(stored, parse_json(content))
        if not answer:
            pending = [first]

            async def replay() -> Message:
                return pending.pop() if pending else await receive()

            return await self._app(scope, replay, send)
        scope["route_template"] = ROUTE
        body = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        reply_headers = [(b"content-length", b"%d" % len(body)), *_REPLY_HEADERS]
        await send({"type": "http.response.start", "status": 200, "headers": reply_headers})
        return await send({"type": "http.response.body", "body": body})
