"""Reading pages over HTTP, as a browser asks for them."""

import re
from html import unescape

# What a browser sends over plain HTTP to another machine, where it leaves out the Sec-Fetch headers.
BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
MARKUP = "<script>alert(1)</script><img src=x>\"'{{7*7}}"


def page_at(api, path, status=200, **options):
    response = api.client.get(path, **options | {"headers": BROWSER | options.get("headers", {})})
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8"), (
        response.text
    )
    return response.text


def text_of(page):
    return " ".join(unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", re.sub("</?code>", "", page))).split())


def links(page, label=".*?"):
    """The addresses of the links whose text matches."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', page)
    return [unescape(address) for address, text in found if re.fullmatch(label, unescape(text))]


def follow(api, page, label):
    return page_at(api, links(page, label)[0])
