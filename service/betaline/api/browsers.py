"""What a request's headers tell of the browser that sent it. A web page can set none of those that start with Sec-."""

from collections.abc import Mapping

RawHeaders = Mapping[bytes, bytes]

_OWN_SITES = (b"same-origin", b"none")  # `none` is the address bar or a bookmark; `same-site` may be another port
_CLICK = {b"sec-fetch-mode": b"navigate", b"sec-fetch-dest": b"document", b"sec-fetch-user": b"?1"}


def is_browsing(headers: RawHeaders) -> bool:
    """Whether a browser will show the answer in its window.

    Programs ask for HTML too, Java's by default, but only browsers add XHTML. They send Sec-Fetch-Mode only over HTTPS
    and to loopback, so its absence says nothing.
    """
    accepted = headers.get(b"accept", b"")
    if b"text/html" not in accepted:
        return False
    mode = headers.get(b"sec-fetch-mode")
    return b"application/xhtml+xml" in accepted if mode is None else mode == b"navigate"


def asks_for_home_page(headers: RawHeaders) -> bool:
    return is_browsing(headers) or headers.get(b"accept") == b"text/html"


def is_unbidden(headers: RawHeaders) -> bool:
    """Whether another site's page made the request, and no person opened it: an image, a frame, a script's doing."""
    site = headers.get(b"sec-fetch-site")
    if site is None or site == b"same-origin":
        return False
    # A prefetch can look like an address that was typed. If it is refused, the click that follows asks again.
    if b"sec-purpose" in headers or b"purpose" in headers:
        return True
    return site not in _OWN_SITES and any(headers.get(name) != value for name, value in _CLICK.items())


def is_from_own_page(headers: RawHeaders) -> bool:
    if b"sec-fetch-site" in headers:
        return headers[b"sec-fetch-site"] == b"same-origin"
    return b"origin" in headers and headers[b"origin"].partition(b"://")[2] == headers.get(b"host")
