"""What stands between the client and the server: proxies, redirects, an interrupt, and a console."""

import asyncio
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import uvicorn

import betaline
from betaline.api.app import create_app
from betaline.client import exchange
from betaline.client.proxies import direct_mounts
from betaline.operations.models import fit
from betaline.runtime.progress import checkpoint
from betaline.settings import Settings
from tests.support import LINE, eventually, free_port, new_name


@pytest.fixture
def proxied(monkeypatch):
    """The requests that reach the environment's proxy, which passes none on."""
    seen = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_error(418)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        yield seen
        proxy.shutdown()


def run(*arguments, **environment):
    return subprocess.run([sys.executable, "-m", *arguments], env=os.environ | environment, capture_output=True)


def test_requests_for_loopback_pass_the_proxy_by(server, proxied):
    port = server.client.base_url.port

    async def ask(url):
        async with betaline.AsyncClient(url, "secret") as client:
            await client.alive()

    for host in ("127.0.0.1", "localhost", "LOCALHOST"):
        with betaline.Client(f"http://{host}:{port}", "secret") as client:
            client.alive()
    asyncio.run(ask(f"http://127.0.0.1:{port}"))
    assert run("betaline", "models", BETALINE_URL=f"http://127.0.0.1:{port}").returncode == 0
    assert run("betaline.health_check", BETALINE_PORT=str(port)).returncode == 0
    assert proxied == []
    with betaline.Client("http://betaline.invalid") as client, pytest.raises(betaline.ServiceError, match="418"):
        client.alive()
    assert len(proxied) == 1


def test_every_name_of_this_machine_is_direct_and_no_other():
    usual = len(direct_mounts("localhost"))
    for host in ("127.8.9.1", "127.1", "0.0.0.0", "::", "::ffff:127.0.0.1", "api.localhost", "localhost."):
        assert len(direct_mounts(host)) == usual + 1
    for host in ("192.0.2.1", "localhost.example", "127.0.0.1.example", "notlocalhost", ""):
        assert len(direct_mounts(host)) == usual


class Gateway(httpx.HTTPTransport):
    """It answers with `status` in place of the first request of each method and path."""

    def __init__(self, status, location=None):
        super().__init__()
        self.status, self.location, self.seen = status, location, set()

    def handle_request(self, request):
        if (place := (request.method, request.url.path)) in self.seen or (self.location and self.seen):
            return super().handle_request(request)
        self.seen.add(place)
        return httpx.Response(self.status, headers={"location": self.location} if self.location else {})


def client_behind(gateway, server, **options):
    return betaline.Client(str(server.client.base_url), transport=gateway, **options)


@pytest.mark.parametrize("status", [429, 502, 504])
def test_a_job_outlasts_a_gateways_bad_moments(server, monkeypatch, status):
    monkeypatch.setattr(exchange, "_pause", lambda attempt: 0.0)
    with client_behind(gateway := Gateway(status), server) as client:
        assert client.fit(new_name(), "ols", LINE, target="y").version == 1
        assert len(gateway.seen) == 3
        dataset = server.upload(LINE)
        if status == 429:
            client.delete_dataset(dataset)
        else:  # the deletion may have been made
            with pytest.raises(betaline.ServiceError, match=str(status)):
                client.delete_dataset(dataset)


@pytest.mark.parametrize("follows", [False, True])
@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_never_passes_for_success(server, status, follows):
    name = new_name()
    with client_behind(Gateway(status, "/v1/models"), server, follow_redirects=follows) as client:
        if follows and status >= 307:
            assert client.fit(name, "ols", LINE, target="y").name == name
        else:
            with pytest.raises(betaline.ServiceError, match=r"redirects to http://127\.0\.0\.1"):
                client.fit(name, "ols", LINE, target="y")


def test_a_console_that_lacks_a_levels_letters_gets_their_codes(server):
    model = server.fit("ols", "y ~ g", {"y": [1, 2, 3, 5], "g": ["a", "a", "東京", "東京"]})
    shown = run(
        "betaline", "models", model["name"], BETALINE_URL=str(server.client.base_url), PYTHONIOENCODING="cp1252"
    )
    assert rb"g[\u6771\u4eac]" in shown.stdout


def test_an_interrupt_stops_a_fit_that_is_no_job(served_here, monkeypatch):
    began, stopped = threading.Event(), threading.Event()

    def endless(*_, **__):
        began.set()
        try:
            eventually(checkpoint, 20)
        except betaline.errors.ConflictError:
            stopped.set()
            raise

    async def interrupted():
        async with betaline.AsyncClient(served_here, jobs=False) as client:
            call = asyncio.ensure_future(client.fit("m", "ols", LINE, target="y"))
            await asyncio.to_thread(began.wait, 20)
            call.cancel()
            await asyncio.wait([call])

    monkeypatch.setattr(fit, "document_of", endless)
    asyncio.run(interrupted())
    assert stopped.wait(20)


@pytest.fixture
def served_here(tmp_path):
    config = uvicorn.Config(create_app(Settings(store=str(tmp_path))), port=free_port(), log_config=None, ws="none")
    server = uvicorn.Server(config)
    (thread := threading.Thread(target=server.run)).start()
    eventually(lambda: server.started)
    yield f"http://127.0.0.1:{config.port}"
    server.should_exit = True
    thread.join()
