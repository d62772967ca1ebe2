"""Who may call what. A path that is not listed as public needs a key, and a request not listed otherwise `write`."""

import base64
import hashlib
import hmac
import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from betaline.api.browsers import RawHeaders, asks_for_home_page, is_from_own_page, is_unbidden
from betaline.api.responses.problems import problem, problem_document, problem_reply
from betaline.errors import ForbiddenError, quoted
from betaline.reports.addresses import PAGES, SIGN_IN
from betaline.settings import SCOPES, KeyScope, Settings
from betaline.store.audit import actor

STATIC_PATH = "/static-offline-docs"

_READING = ("GET", "HEAD")
_PUBLIC = re.compile(rf"/(docs|openapi\.json|healthz|readyz|metrics|v2|v2/health/(live|ready))?|{STATIC_PATH}/[^/]+")
_PREDICTING = re.compile(r"/v1/models/[^/]+/predict|/v2/models/.+")
_PAGE_FORMS = re.compile(
    rf"POST {PAGES}/(comparison|versions/[^/]+/(report|drift|score)|risk/(betas|portfolio|backtest))"
)
_STORING_NOTHING = re.compile(
    r"POST /v1/models/[^/]+/(diagnostics|effects|hypotheses|residuals|evaluation|drift|report|table)"
    r"|POST /v1/((auto)?correlations|comparisons|screening)"
    r"|POST /v1/(capm/betas|factors/(loadings|premia)|portfolios/(risk|backtest|attribution))"
    rf"|{_PAGE_FORMS.pattern}"
    r"|DELETE /v1/jobs/[^/]+"  # its handler also asks for whatever scope starting the job took
)


def needed_scope(method: str, path: str) -> KeyScope | None:
    if _PREDICTING.fullmatch(path) and method in (*_READING, "POST"):
        return "predict"
    if _PUBLIC.fullmatch(path):
        return None
    return "read" if method in _READING or _STORING_NOTHING.fullmatch(f"{method} {path}") else "write"


def _scope_needed_by(scope: Scope) -> KeyScope | None:
    """The root is a public redirect for programs, and a list of the store for browsers."""
    if scope["own_path"] == "/" and asks_for_home_page(scope["header_map"]):
        return "read"
    return needed_scope(scope["method"], scope["own_path"])


def require_scope(scope: Scope, needed: KeyScope, what: str = "This request") -> None:
    held = scope["key_scope"]
    if SCOPES.index(held) < SCOPES.index(needed):
        raise ForbiddenError(
            "insufficient_scope", f"{what} needs a key with the scope {needed}, and this one has {held}."
        )


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.rstrip(".") == "localhost"


class AccessControl:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        # Digests are all of one length, so comparing them tells nothing of a key's length either.
        self._keys = [
            (hashlib.sha256(key.encode()).digest(), scope, f"key-{number}")
            for number, (key, scope) in enumerate(settings.api_keys.items(), 1)
        ]
        self._is_own = lru_cache(64)(self._is_own_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            if not self._keys:
                self._check_site(scope["header_map"])
                self._check_bidden(scope)
                scope["key_scope"] = "write"
            elif needed := _scope_needed_by(scope):
                if _authorization(scope)[0] == b"basic":  # a browser resends a password for any site's page
                    self._check_bidden(scope)
                if not self._recognize(scope) or _wants_another_key(scope):
                    return await _challenge(scope)(scope, receive, send)
                require_scope(scope, needed)
        except ForbiddenError as error:
            return await problem_reply(scope, problem_document(error))(scope, receive, send)
        return await self._app(scope, receive, send)

    def _recognize(self, scope: Scope) -> bool:
        offered = hashlib.sha256(_offered_key(scope)).digest()
        for digest, key_scope, name in self._keys:  # every key, so that the time tells nothing
            if hmac.compare_digest(digest, offered):
                scope["key_scope"] = key_scope
                actor.set(name)
        return "key_scope" in scope

    def _check_site(self, headers: RawHeaders) -> None:
        """A web page can reach a local server: under its own name by DNS rebinding, or by posting a form."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        advice = "Without API keys only local requests are served. Set BETALINE_API_KEYS, or BETALINE_ALLOWED_HOSTS."
        if not self._is_own(host):
            raise ForbiddenError("foreign_host", f"The Host {quoted(host.decode('latin-1'))} is foreign. {advice}")
        if origin is not None:
            site = origin.partition(b"://")[2]
            if site.lower() != host.lower() and _host_name(site) not in self._settings.allowed_hosts:
                raise ForbiddenError(
                    "foreign_origin", f"The Origin {quoted(origin.decode('latin-1'))} is foreign. {advice}"
                )

    def _check_bidden(self, scope: Scope) -> None:
        """A GET has no Origin, so any page could start work by naming a report as its image."""
        headers = scope["header_map"]
        if not is_unbidden(headers) or _scope_needed_by(scope) is None:
            return
        page = headers.get(b"origin") or headers.get(b"referer", b"")
        if _host_name(page.partition(b"://")[2].partition(b"/")[0]) not in self._settings.allowed_hosts:
            detail = (
                "Another site's page made this request, and the browser does not say that a person clicked on a link. "
                "Open the address yourself, or add that site's name to BETALINE_ALLOWED_HOSTS."
            )
            raise ForbiddenError("foreign_site", detail)

    def _is_own_host(self, host: bytes) -> bool:
        name = _host_name(host)
        if self._settings.allow_no_auth:
            with suppress(ValueError):
                return bool(ip_address(name))  # an address cannot be rebound
        return is_loopback(name) or name in self._settings.allowed_hosts


def _host_name(authority: bytes) -> str:
    with suppress(ValueError):
        return "" if re.search(rb"[@/?#]", authority) else urlsplit(f"//{authority.decode()}").hostname or ""
    return ""


def _authorization(scope: Scope) -> tuple[bytes, bytes]:
    scheme, _, credentials = scope["header_map"].get(b"authorization", b"").partition(b" ")
    return scheme.lower(), credentials


def _takes_password(scope: Scope) -> bool:
    """A browser resends a Basic password by itself, even for another site's form, so that serves only to read."""
    if scope["method"] in _READING:
        return True
    return bool(_PAGE_FORMS.fullmatch(f"{scope['method']} {scope['own_path']}")) and is_from_own_page(
        scope["header_map"]
    )


def _wants_another_key(scope: Scope) -> bool:
    """A browser forgets a password only when it is refused with a 401."""
    return bool(scope["own_path"] == SIGN_IN and scope["key_scope"] == "predict")


def _offered_key(scope: Scope) -> bytes:
    scheme, credentials = _authorization(scope)
    if scheme == b"basic" and _takes_password(scope):
        with suppress(ValueError):
            user, _, password = base64.b64decode(credentials).partition(b":")
            return password or user
    return credentials.strip() if scheme == b"bearer" else b""


def _challenge(scope: Scope) -> ASGIApp:
    headers = scope["header_map"]
    browsing = _takes_password(scope) and headers.get(b"sec-fetch-mode", b"navigate") == b"navigate"
    scheme = "Basic" if browsing and b"text/html" in headers.get(b"accept", b"") else "Bearer"
    detail = (
        "Send a valid API key as `Authorization: Bearer KEY`. In Swagger UI, press Authorize at the top of the page "
        "and enter it there. If a browser asks you to sign in, enter it as the password, with any user name."
    )
    return problem_reply(
        scope, problem(401, "unauthorized", detail), {"WWW-Authenticate": f'{scheme} realm="Betaline"'}
    )
