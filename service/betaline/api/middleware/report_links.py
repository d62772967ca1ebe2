"""Give a report its links as it goes to a browser. A program's copy is meant to be saved, and so gets none."""

from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.browsers import is_browsing
from betaline.api.responses.replies import addresses_of
from betaline.api.scheduling.runtime import Runtime
from betaline.errors import UnavailableError
from betaline.reports.navigation import PLACE, navigation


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
                message["body"] = message["body"].replace(PLACE.encode(), links.encode(), 1)
                headers["Content-Length"] = str(len(message["body"]))
                await send(start)
            return await send(message)

        return await self._app(scope, receive, add_links)


def _is_report(headers: MutableHeaders) -> bool:
    return headers.get("content-type", "").startswith("text/html") and "betaline-warnings" in headers


async def _links(scope: Scope, models: str | None) -> str:
    runtime: Runtime = scope["app"].state.runtime
    refs = models.split(",") if models else []
    kept_by_version: dict[int, bool] = {}
    if len(refs) == 1:
        name = refs[0].partition("@")[0]
        with suppress(UnavailableError):  # the report is worth more than its links
            kept_by_version = await runtime.short(lambda: runtime.services.store.listings.kept_by_version(name))
    return navigation(addresses_of(scope), refs, kept_by_version)
