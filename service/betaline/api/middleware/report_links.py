"""Give a report its links as it goes to a browser. A program's copy is meant to be saved, and so gets none."""

import re
from urllib.parse import parse_qsl

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.browsers import is_browsing
from betaline.api.responses.replies import addresses_of
from betaline.api.scheduling.runtime import Runtime
from betaline.errors import BetalineError
from betaline.operations.browsing.choices import KEPT
from betaline.operations.browsing.forms import report_form
from betaline.operations.browsing.links import Asked, navigation

ASKED = "asked"  # the key under which a form's route leaves an `Asked` in the scope

_PLACE = b"<!-- navigation -->"  # in templates/page.html; escaping keeps it out of users' text
_ON_KEPT_ROWS = re.compile("/v1/models/[^/]+/report")


class ReportLinks:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        held: list[Message] = []

        async def add_links(message: Message) -> None:
            if message["type"] == "http.response.start" and _is_report(MutableHeaders(scope=message)):
                scope["negotiated"] = True  # so the answer gets `Vary: Accept`
                if is_browsing(scope["header_map"]):
                    return held.append(message)
            elif held:  # a report's body comes in one message
                start = held.pop()
                headers = MutableHeaders(scope=start)
                links = await _links(scope, headers.get("betaline-model"))
                message["body"] = message["body"].replace(_PLACE, links.encode(errors="replace"), 1)
                headers["Content-Length"] = str(len(message["body"]))
                await send(start)
            return await send(message)

        return await self._app(scope, receive, add_links)


def _is_report(headers: MutableHeaders) -> bool:
    return headers.get("content-type", "").startswith("text/html") and "betaline-warnings" in headers


async def _links(scope: Scope, models: str | None) -> str:
    runtime: Runtime = scope["app"].state.runtime
    services, to = runtime.services, addresses_of(scope)
    refs = models.split(",") if models else []

    def links() -> str:
        asked = scope.get(ASKED)
        if scope["method"] == "GET" and _ON_KEPT_ROWS.fullmatch(scope["own_path"]):
            query = parse_qsl(scope["query_string"].decode("latin-1"))
            typed = {name: value for name, value in query if name != "format"}
            asked = Asked(report_form(services, to, services.load(refs[0])), typed | {"data": KEPT + refs[0]})
        return navigation(services, to, refs, asked)

    try:
        return await runtime.short(links)
    except BetalineError:  # the report is worth more than its links
        return navigation(services, to, [], None)
