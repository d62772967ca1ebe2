"""Choose a format and encode an answer in it, or send a page to a browser."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from os import SEEK_END
from typing import IO
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.types import Scope

from betaline.engine.data.frame import level_name
from betaline.errors import Notice, invalid
from betaline.operations.answers import Answer
from betaline.reports.addresses import Addresses
from betaline.tables.writing import TableFormat, encode_json

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "text": "text/plain",
    "html": "text/html",
    "sql": "application/sql",
    "svg": "image/svg+xml",
    "png": "image/png",
}
TABLES = ("json", "csv", "arrow", "parquet")
# Pages hold callers' text, so they may run no script and fetch nothing.
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}
_PIECE_BYTES = 2**20
_LONGEST_HEADER = 1000  # proxies refuse an answer whose headers pass a few thousand bytes
_TABLE_FORMATS: dict[str, TableFormat] = {"csv": "csv", "arrow": "arrow", "parquet": "parquet"}
FORMAT_OF = {media_type: name for name, media_type in MEDIA_TYPES.items()}


def choose_format(request: Request, offered: Collection[str] = TABLES, usual: str = "json") -> str:
    """`?format=` wins over `Accept`. The `usual` format serves where `Accept` names nothing on offer."""
    request.scope["negotiated"] = True  # so the answer gets `Vary: Accept`
    if request.scope["query_string"] and (named := request.query_params.get("format")):
        if named not in offered:
            raise invalid("invalid_request", f"`format` must be one of {', '.join(offered)}.", field="format")
        return named
    best = usual
    best_quality = 0.0
    for item in request.headers.get("accept", "").lower().split(","):
        media_type, _, parameters = item.partition(";")
        name = usual if media_type.strip() == "*/*" else FORMAT_OF.get(media_type.strip())
        quality = _quality(parameters) - (1e-6 if "*" in media_type else 0)
        if name is not None and name in offered and quality > best_quality:
            best = name
            best_quality = quality
    return best


def wants_job(request: Request) -> bool:
    return "respond-async" in ",".join(request.headers.getlist("prefer")).lower()


def located(request: Request, path: str) -> dict[str, str]:
    return {"Location": request.scope.get("root_path", "") + path}


def _quality(parameters: str) -> float:
    try:
        return float(parameters.partition("q=")[2].partition(";")[0] or 1)
    except ValueError:
        return 0


def json_reply(document: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode_json(document), status, headers, MEDIA_TYPES["json"])


def file_reply(write: Callable[[TableFormat], IO[bytes]], chosen: str, notices: Sequence[Notice] = ()) -> Response:
    """A table too long for memory, from the temporary file that `write` makes."""
    file = write(_TABLE_FORMATS[chosen])
    headers = {"Content-Length": str(file.seek(0, SEEK_END)), "Betaline-Warnings": _codes(notices)}

    def pieces() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, _PIECE_BYTES), b"")

    return StreamingResponse(pieces(), 200, headers, MEDIA_TYPES[chosen])


def _codes(notices: Sequence[Notice]) -> str:
    return ",".join(dict.fromkeys(notice.code for notice in notices))


def reply(answer: Answer, chosen: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = dict(headers or {})
    if chosen == "json":
        return json_reply(answer.document(), status, headers)
    headers["Betaline-Warnings"] = _codes(answer.notices)
    if answer.model is not None:
        headers["Betaline-Model"] = answer.model
    if answer.positive_class is not None:
        event = quote(level_name(answer.positive_class), safe="")
        if len(event) <= _LONGEST_HEADER:
            headers["Betaline-Positive-Class"] = event
    if chosen in _TABLE_FORMATS:
        return Response(answer.encoded_table(_TABLE_FORMATS[chosen]), status, headers, MEDIA_TYPES[chosen])
    if chosen == "xlsx" and answer.workbook is not None:
        return Response(answer.workbook(), status, headers, MEDIA_TYPES[chosen])
    page = answer.html if chosen == "html" else answer.text
    assert page is not None
    return Response(page(), status, headers | PAGE_HEADERS, MEDIA_TYPES[chosen])


# Inside another site's frame, a click on one of their links would pass for the person's own.
_POLICY = f"{PAGE_HEADERS['Content-Security-Policy']}; form-action 'self'; frame-ancestors 'self'"
_HEADERS = PAGE_HEADERS | {"Content-Security-Policy": _POLICY, "Cache-Control": "private, no-cache"}
_AUTHORITY = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d+)?", re.ASCII)


def site_reply(page: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return HTMLResponse(page.encode(errors="replace"), status, {**_HEADERS, **(headers or {})})


def addresses_of(scope: Scope) -> Addresses:
    """Within a mounted folder, `root_path` has grown by the folder's name."""
    return Addresses(scope.get("app_root_path", scope.get("root_path", "")))


def public_address(request: Request) -> str:
    """The service's address as the browser knows it. It is only ever shown, so a proxy's word will do."""
    forwarded_host, forwarded_scheme = (
        request.headers.get(f"x-forwarded-{part}", "").partition(",")[0].strip() for part in ("host", "proto")
    )
    hosts = filter(_AUTHORITY.fullmatch, (forwarded_host, request.headers.get("host", "")))
    scheme = "https" if forwarded_scheme == "https" else request.scope["scheme"]
    return f"{scheme}://{next(hosts, 'localhost')}{addresses_of(request.scope).root}"
