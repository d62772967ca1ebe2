"""Send the pages that lead a browser through the store."""

import re
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Scope

from betaline.api.responses.replies import PAGE_HEADERS
from betaline.reports.addresses import Addresses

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
