"""Another site's page cannot start work, and a person's click on its link can."""

import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import orjson
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import CHROMIUM, PATIENCE_MS, needs_chromium
from tests.support import LINE, eventually, new_name, problem_of


def fetched(site, mode="navigate", dest="document", **others):
    named = {"site": site, "mode": mode, "dest": dest, **others}
    return {f"Sec-Fetch-{name}": value for name, value in named.items()}


CLICK = fetched("cross-site", user="?1")
IMAGE = fetched("cross-site", "no-cors", "image")
UNBIDDEN = [
    IMAGE,
    fetched("same-site", "no-cors", "empty"),
    fetched("cross-site"),
    fetched("same-site", dest="iframe", user="?1"),
    CLICK | {"Sec-Purpose": "prefetch;prerender"},
    fetched("none") | {"Sec-Purpose": "prefetch"},
]
BIDDEN = [{}, {"Sec-Fetch-Mode": "cors"}, fetched("none"), fetched("same-origin", "cors", "empty"), CLICK]


@pytest.mark.parametrize("headers", UNBIDDEN)
def test_what_a_page_asks_for_by_itself_is_refused(api, headers):
    assert problem_of(api.client.get("/v1/models", headers=headers), 403)["code"] == "foreign_site"
    assert api.client.head("/v1/models", headers=headers).status_code == 403
    assert api.client.get("/healthz", headers=headers).status_code == 200


@pytest.mark.parametrize("headers", BIDDEN)
def test_programs_and_people_are_served(api, headers):
    assert api.client.get("/v1/models", headers=headers).status_code == 200


def test_the_fast_path_is_guarded(api):
    name = api.fit_line(new_name())["name"]
    api.served_by(name)  # from now on it is cached
    assert api.refused(f"/v1/models/{name}/predict", 403, data=[{"x": 1}], headers=IMAGE)["code"] == "foreign_site"


def test_an_allowed_hosts_page_may_show_a_plot(start):
    client = start(allowed_hosts="wiki.example").client
    referers = {"https://wiki.example/a": 200, "https://site.example/wiki.example": 403, "https://wiki.example.x/": 403}
    for referer, status in referers.items():
        assert client.get("/v1/models", headers=IMAGE | {"Referer": referer}).status_code == status


def test_a_remembered_password_is_guarded_too(start):
    client = start(api_keys="k:read").client
    assert client.get("/v1/models", headers=IMAGE, auth=("", "k")).status_code == 403
    assert client.get("/v1/models", headers=CLICK, auth=("", "k")).status_code == 200
    assert client.get("/v1/models", headers=IMAGE | {"Authorization": "Bearer k"}).status_code == 200


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        yield site.server_port
        site.shutdown()


@needs_chromium
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"], ids=["cross-site", "same-site"])
def test_in_chromium_only_a_click_gets_through(server, tmp_path, host):
    name = server.upload(LINE)
    target = f"{server.client.base_url}/ui/datasets/{name}"
    (tmp_path / "index.html").write_text(
        f"""<img src="{target}"><iframe src="{target}"></iframe><link rel="prefetch" href="{target}?prefetch">
        <script>fetch("{target}?fetch", {{mode: "no-cors"}})</script><a href="{target}">Look</a>"""
    )
    (tmp_path / "moving.html").write_text(f'<script>location = "{target}"</script>')

    earlier = server.log.stat().st_size

    def logged():
        lines = map(orjson.loads, server.log.read_bytes()[earlier:].splitlines())
        return Counter(line["code"] or line["route"] for line in lines if line["event"] == "request")

    with serving(tmp_path) as port, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page = browser.new_page(base_url=f"http://{host}:{port}")
        page.goto("/moving.html", wait_until="commit")
        page.get_by_role("link", name="Open this address").click(timeout=PATIENCE_MS)
        expect(page.locator("h1")).to_contain_text(name, timeout=PATIENCE_MS)
        page.goto("/")
        page.get_by_role("link", name="Look").click()
        expect(page.locator("h1")).to_contain_text(name, timeout=PATIENCE_MS)
        assert page.reload().status == 200
        browser.close()
    assert eventually(lambda: logged()["/ui/datasets/{name}"] == 3 and logged()["foreign_site"] >= 4, 20)
