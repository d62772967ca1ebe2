"""What HTTP expects of every route: HEAD beside GET, and the headers that describe an answer's format."""

import re

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.responses.replies import FORMAT_OF

_DOWNLOADS = ("csv", "arrow", "parquet")
_SHOWN = {"html": "html", "text": "txt", "sql": "sql", "svg": "svg", "png": "png"}  # with their file names' endings


class HttpConventions:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        method = scope["method"]
        # The server leaves out the body if its own scope says HEAD, so the routes get a copy.
        routed = {**scope, "method": "GET"} if method == "HEAD" else scope

        async def describe(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if routed.get("negotiated"):
                    headers.add_vary_header("Accept")
                if message["status"] < 300 and (disposition := _disposition(scope["own_path"], headers)):
                    headers["Content-Disposition"] = disposition
            await send(message)

        try:
            await self._app(routed, receive, describe)
        finally:
            scope.update(routed, method=method)  # the log and the metrics want the route


def _disposition(path: str, headers: MutableHeaders) -> str | None:
    """Tables are saved. Pages, plots and exports are shown, and have a name for whoever saves them."""
    if not path.startswith("/v1/"):
        return None
    chosen = FORMAT_OF.get(headers.get("content-type", "").partition(";")[0], "")
    if chosen in _DOWNLOADS:
        return f'attachment; filename="{_file_stem(path)}.{chosen}"'
    if chosen in _SHOWN:
        stem = _file_stem(path.removesuffix(f".{chosen}"))
        return f'inline; filename="{stem}.{_SHOWN[chosen]}"'
    if re.fullmatch("/v1/models/[^/]+/export", path):
        return f'inline; filename="{_file_stem(path)}.json"'
    return None


def _file_stem(path: str) -> str:
    """`/v1/models/rent@2/predict` gives `rent-2-predict`. No character is left that a header or a shell would read."""
    words = re.findall("[A-Za-z0-9_]+", re.sub("^/v1/(models/|datasets/)?", "", path))
    return "-".join(words)[:200]
