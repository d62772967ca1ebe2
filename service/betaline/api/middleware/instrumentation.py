"""The outermost middleware: each request gets an id, a measurement, a log line, and an answer whatever goes wrong."""

import re
from random import getrandbits
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.responses.problems import problem_document, problem_reply
from betaline.api.telemetry.logs import failure_of, log
from betaline.api.telemetry.metrics import Metrics, server_timing
from betaline.settings import Settings
from betaline.store.audit import actor, request_id

_GIVEN_ID = re.compile(rb"[A-Za-z0-9._:-]{1,100}")


class Instrumentation:
    """Also leaves in the scope, for later middleware, `header_map` and `own_path`: the path without any prefix."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics
        self._prefix = settings.root_path
        self._logs = settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        status = 0
        path = scope["path"]
        if self._prefix:  # a proxy may or may not have taken it off
            path = path[len(self._prefix) :] if f"{path}/".startswith(f"{self._prefix}/") else path
            scope.update(path=self._prefix + (path or "/"), root_path=self._prefix)
        scope["own_path"], scope["header_map"] = path or "/", dict(scope["headers"])
        given = scope["header_map"].get(b"x-request-id")
        identifier = given if given and _GIVEN_ID.fullmatch(given) else b"%016x" % getrandbits(64)
        request_id.set(identifier.decode())
        actor.set(None)

        async def watch(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identifier)]
                if "fit" in scope.get("timings", ()):
                    timing = server_timing(scope["timings"], perf_counter() - started)
                    message["headers"].append((b"server-timing", timing))
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception as error:
            log("failure", "error", **failure_of(error))
            if not status:
                await problem_reply(scope, problem_document(error))(scope, receive, watch)
        finally:
            route = scope.get("route_template") or getattr(scope.get("route"), "path", None)
            method = scope["method"]
            seconds = perf_counter() - started
            self._metrics.observe(method, route or "other", status or 500, seconds)
            if self._logs:
                place = {"method": method, "route": route, "path": route and path[:300]}
                outcome = {"status": status, "code": scope.get("problem_code"), "ms": round(1000 * seconds, 2)}
                if model := scope.get("model"):
                    outcome["model"] = model
                if reserved := scope.get("reserved_bytes"):
                    outcome["reserved_bytes"] = reserved
                log("request", **place, **outcome, actor=actor.get())
