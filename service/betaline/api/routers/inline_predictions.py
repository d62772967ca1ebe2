"""Answer small predictions on the event loop, since routing and a hop to a thread would cost more than the work.

This only carries requests to the functions that the routes call. It hands any other request to the routes, and any
that is refused, so that a refusal is worded in one place.
"""

import io
import re
from base64 import b64encode
from weakref import WeakKeyDictionary

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.requests.deadlines import STALLED
from betaline.api.requests.payloads import Payload
from betaline.api.responses.replies import choose_format, reply
from betaline.api.routers.inference import JSON_LENGTH, parse_tensors, tensor_reply
from betaline.api.routers.predictions import check_access
from betaline.api.scheduling.batching import Batcher
from betaline.api.scheduling.runtime import Runtime
from betaline.errors import BetalineError
from betaline.operations.answers import Answer, Outline
from betaline.operations.predictions.inference import infer, inference_plan
from betaline.operations.predictions.plans import RequestPlan, remembered
from betaline.operations.predictions.predict import answer_share, listed_rows, predict, quick_plan
from betaline.operations.predictions.scored import Scored
from betaline.operations.services import Services, StoredModel
from betaline.schemas.predictions import PredictRequest
from betaline.settings import Settings
from betaline.tables.formats.json_tables import parse_json
from betaline.tables.sizes import check_json_depth
from betaline.tables.writing import encode_json

_PATH = re.compile("/v1/models/([^/]+)/predict|/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
_ROUTES = {1: "/v1/models/{ref}/predict", 2: "/v2/models/{ref}/infer", 3: "/v2/models/{ref}/versions/{version}/infer"}
_LARGEST_BODY = 2**16 - 1  # a longer one counts against the memory budget
_MOST_SHARED_ROWS = 16  # more rows than this cost more than the run that they would share
_MEDIA_TYPES = (
    b"application/json",
    b"application/json; charset=utf-8",
    b"application/json;charset=utf-8",
    b"application/x-www-form-urlencoded",
)
_JSON_LENGTH = JSON_LENGTH.lower().encode()
_REPLY_HEADERS = ((b"content-type", b"application/json"), (b"vary", b"Accept"))

_Reply = tuple[list[tuple[bytes, bytes]], bytes | memoryview]

_empty_tables: WeakKeyDictionary[RequestPlan, str] = WeakKeyDictionary()


class _NotInlineError(Exception):
    pass


class InlinePredictions:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._batcher = Batcher()
        self._largest = min(_LARGEST_BODY, settings.max_body_bytes, settings.max_json_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _PATH.fullmatch(scope["own_path"]) if scope["type"] == "http" and scope["method"] == "POST" else None
        if match is None or not self._is_small(scope["header_map"], is_tensors=match[1] is None):
            return await self._app(scope, receive, send)
        received = [await receive()]
        while received[-1].get("more_body"):
            received.append(await receive())
        runtime: Runtime = scope["app"].state.runtime
        ref = match[1] or (match[2] if match[3] is None else f"{match[2]}@{match[3]}")
        stored = runtime.services.known(ref, await runtime.changes.count())
        try:
            if stored is None or STALLED in scope or "body" not in received[-1]:
                raise _NotInlineError
            content = received[0]["body"] if len(received) == 1 else b"".join(each["body"] for each in received)
            if match[1]:
                headers, body = await _predict(scope, runtime.services, stored, content, self._batcher)
            else:
                headers, body = _infer(scope, runtime.services, stored, content)
        except (_NotInlineError, BetalineError):
            return await self._app(scope, _replaying(received, receive), send)
        scope["model"] = stored.version.ref
        scope["route_template"] = _ROUTES[match.lastindex or 1]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    def _is_small(self, headers: dict[bytes, bytes], *, is_tensors: bool) -> bool:
        """Whether the body is short, and is JSON or tensors that need no decoding."""
        length = headers.get(b"content-length", b"")
        if not (length.isdigit() and len(length) < 6 and int(length) <= self._largest):
            return False
        media_type = headers.get(b"content-type", _MEDIA_TYPES[0]).lower()
        is_binary = is_tensors and media_type == b"application/octet-stream"
        return (media_type in _MEDIA_TYPES or is_binary) and b"content-encoding" not in headers


async def _predict(scope: Scope, services: Services, stored: StoredModel, content: bytes, batcher: Batcher) -> _Reply:
    check_json_depth(content, services.read_limits)
    try:
        fields = parse_json(content)
    except ValueError:
        raise _NotInlineError from None
    data, options = (fields.pop("data", None), fields) if type(fields) is dict else (fields, None)
    if (rows := listed_rows(data)) is None:
        raise _NotInlineError
    # All that decides the plan, as it was sent. Only a request that differs in this has to be validated.
    key = scope["query_string"], scope["header_map"].get(b"accept"), repr(options)
    plan = stored.plans.get(key) or remembered(stored.plans, key, lambda: _plan(scope, services, stored, content))
    if rows > plan.quick_rows:
        raise _NotInlineError
    check_access(scope, plan)
    ref, is_arrow = stored.version.ref, _wants_arrow(scope)
    # The type of an id's column follows its cells, so the empty table of one request would not suit the next.
    if is_arrow and (scope["header_map"].get(b"prefer") != b"outlined-json" or plan.request.id):
        response = reply(predict(services, stored, plan, data, as_json=False).answer(ref), "arrow")
        return [*response.raw_headers, _REPLY_HEADERS[1]], response.body
    empty_table = _empty_tables.get(plan) if is_arrow else None
    may_share = type(data) is list and rows <= _MOST_SHARED_ROWS and not stored.notices
    if may_share and (empty_table or not is_arrow) and (share := await batcher.share(plan, ref, data)):
        document = answer_share(services, stored, plan, share, data)
    else:
        scored = predict(services, stored, plan, data)
        document = scored.document(ref)
        if is_arrow and not empty_table:
            empty_table = _empty_tables[plan] = _empty_table(scored, ref)
    body = encode_json({**document, "empty_table": empty_table} if empty_table else document)
    return [(b"content-length", b"%d" % len(body)), *_REPLY_HEADERS], body


def _empty_table(scored: Scored, ref: str) -> str:
    """The answer as Arrow with no rows, in base64. The client fills it from JSON, which is quicker to send."""
    describe = scored.answer(ref).outline
    assert describe is not None
    outline = Outline({}, describe().layout)  # without this request's warnings, which quote its cells
    empty = Answer(dict, lambda: scored.table().take(slice(0)), outline=lambda: outline)
    return b64encode(empty.encoded_table("arrow")).decode()


def _wants_arrow(scope: Scope) -> bool:
    """As the Python client asks for it."""
    return bool(scope["query_string"].startswith(b"format=arrow"))


def _plan(scope: Scope, services: Services, stored: StoredModel, content: bytes) -> RequestPlan:
    request = Request(scope)
    query = request.query_params.multi_items()
    expected = "arrow" if _wants_arrow(scope) else "json"
    if choose_format(request) != expected or any(name.startswith("body") for name, _ in query):
        raise _NotInlineError
    if (plan := quick_plan(services, stored, _payload(services, content, query).parse(PredictRequest))) is None:
        raise _NotInlineError
    return plan


def _infer(scope: Scope, services: Services, stored: StoredModel, content: bytes) -> _Reply:
    length = scope["header_map"].get(_JSON_LENGTH)
    request, binary = parse_tensors(
        _payload(services, content, []), None if length is None else length.decode("latin-1")
    )
    shape = request.inputs[0].shape
    if shape and shape[0] > inference_plan(services, stored, request).quick_rows:
        raise _NotInlineError
    response = tensor_reply(*infer(services, stored, request, binary))
    return response.raw_headers, response.body


def _payload(services: Services, content: bytes, query: list[tuple[str, str]]) -> Payload:
    return Payload(query, "application/json", len(content), services.read_limits, io.BytesIO(content))


def _replaying(received: list[Message], receive: Receive) -> Receive:
    async def replay() -> Message:
        return received.pop(0) if received else await receive()

    return replay
