"""Answer small, plain predictions before routing. Any other request passes through untouched."""

import re

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.runtime import Runtime
from betaline.operations.predict_plainly import predict_plainly

ROUTE = "/v1/models/{ref}/predict"

_PATH = re.compile(ROUTE.format(ref="([^/]+)"))
_LARGEST_BODY = 8192
_JSON_TYPES = (b"application/json", b"application/x-www-form-urlencoded")
_ACCEPTS_JSON = (b"*/*", b"application/json")


class PredictionShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _PATH.fullmatch(scope["path"]) if scope["type"] == "http" and scope["method"] == "POST" else None
        if match is None or scope["query_string"]:
            return await self._app(scope, receive, send)
        runtime: Runtime = scope["app"].state.runtime
        headers = dict(scope["headers"])
        length = headers.get(b"content-length", b"")
        small = (
            length.isdigit() and len(length) < 6 and int(length) <= min(_LARGEST_BODY, runtime.settings.max_body_bytes)
        )
        plain = (
            headers.get(b"content-type", _JSON_TYPES[0]) in _JSON_TYPES
            and headers.get(b"accept", b"*/*") in _ACCEPTS_JSON
        )
        if not (small and plain):
            return await self._app(scope, receive, send)
        first = await receive()
        stored = runtime.services.known(match[1])[0]
        try:
            answer = (
                stored and not first.get("more_body") and predict_plainly(stored, orjson.loads(first.get("body", b"")))
            )
        except orjson.JSONDecodeError:
            answer = None
        if not answer:
            pending = [first]

            async def replay() -> Message:
                return pending.pop() if pending else await receive()

            return await self._app(scope, replay, send)
        scope["route_template"] = ROUTE
        body = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        reply_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": reply_headers})
        return await send({"type": "http.response.body", "body": body})
