"""Crashes, shutdown, and disks that cannot be written."""

import json
import os
import re
import socket
import subprocess
import sys
import time

import pytest

from betaline.store.files import Folder
from tests.crashes import crash_repeatedly
from tests.servers import is_listening
from tests.support import LINE, ROOT, eventually, free_port, mixed_data, problem_of, running_server

FIT = {"name": "m", "family": "ols", "formula": "y ~ x", "data": LINE}


def test_nothing_acknowledged_is_lost_to_sigkill(tmp_path):
    done = crash_repeatedly(tmp_path, 4)
    assert done["fit"] > 0 and done["serve"] > 0


def test_a_crash_loses_no_row_that_was_served_two_seconds_before(start, place):
    with running_server(place["store"]) as api:
        api.ok(f"/v1/models/{api.fit_line('r')['name']}/recording", verb="PUT", enabled=True)
        api.served_by("r")
        time.sleep(2)
        api.process.kill()
    assert start().get("/v1/models/r/recording")["rows"] == 1


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_lets_requests_and_jobs_finish(start, place, data, workers):
    body = json.dumps(FIT).encode()
    with running_server(place["store"], "--workers", workers) as server:
        port, network = server.client.base_url.port, {"family": "mlp", "formula": "kind ~ a + b", "hidden_units": 20}
        with socket.create_connection(("127.0.0.1", port)) as slow:
            slow.sendall(
                b"POST /v1/models HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
                % len(body)
            )
            assert slow.recv(1000).startswith(b"HTTP/1.1 100")
            accepted = server.start_job("/v1/models", name="slow", data=data, **network)
            server.process.terminate()
            eventually(lambda: "Shutting down" in server.log.read_text())
            slow.sendall(body)
            assert slow.recv(1000).startswith(b"HTTP/1.1 201")
        server.process.wait(60)
    assert not is_listening(port)
    assert start().get(accepted.headers["location"])["state"] == "succeeded"


@pytest.mark.skipif(sys.platform != "linux", reason="uses prlimit")
@pytest.mark.parametrize("room", [0, 8192])
def test_when_files_cannot_grow_writes_fail_clearly_and_predictions_go_on(tmp_path, room):
    """With no room the model's file fails; with a little, the registry's log does."""
    import resource

    with running_server(tmp_path) as server:
        server.fit_line("m")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, -1))
        refusals = [
            server.send("/v1/models", **FIT),
            server.send("/v1/models", headers={"Prefer": "respond-async"}, **FIT),
            server.send("/v1/models/m/aliases/live", verb="PUT", version=1),
            server.send("/v1/datasets/d", verb="PUT", data=mixed_data(20_000).to_csv().encode()),
            server.client.put("/v1/datasets/d", content=b"x\n" + b"1\n" * 9000, headers={"content-type": "text/csv"}),
            server.client.delete("/v1/models/m@1"),
        ]
        assert {problem_of(each, 503)["code"] for each in refusals} == {"store_unavailable"}
        assert server.served_by("m") == "m@1"
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        assert server.fit_line("m")["version"] == 2
    assert len(list(tmp_path.glob("*/*"))) == 4


def test_a_read_only_store_serves_and_refuses_writes(start, place, monkeypatch):
    with running_server(place["store"]) as server:
        server.fit_line("m")
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    api = start()
    assert api.served_by("m") == "m@1"
    assert "readonly" in api.refused("/v1/models", 503, **FIT)["detail"]


def test_readiness_checks_the_store(start, tmp_path):
    api = start()
    assert api.get("/readyz")["status"] == "ok"
    (tmp_path / "store").rename(tmp_path / "moved")
    assert problem_of(api.client.get("/readyz"), 503)["code"] == "store_unavailable"
    assert api.refused("/v1/models", 503, **FIT)["code"] == "store_unavailable"


def test_a_read_only_store_follows_the_server_that_writes_it(start, place, monkeypatch):
    with running_server(place["store"]) as writer:
        writer.fit_line("m")
    monkeypatch.setattr("os.access", lambda *_: False)
    reader = start()
    assert reader.served_by("m") == "m@1"
    with running_server(place["store"]) as writer:
        writer.fit_line("m")
    assert reader.served_by("m") == "m@2"
    with running_server(place["store"]) as writer:
        for version in (3, 4):
            writer.fit_line("m")
            assert reader.served_by("m") == f"m@{version}"


def test_on_macos_files_are_flushed_past_the_drives_cache(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr("fcntl.fcntl", lambda _, command: commands.append(command))
    with Folder(tmp_path).writing("file") as path:
        path.write_bytes(b"rows")
    assert commands == [51, 51]  # the file, and its folder


def test_the_images_health_check_takes_the_port_and_no_proxy(server):
    command = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text())[1])
    proxy = dict.fromkeys(["HTTP_PROXY", "http_proxy"], f"http://127.0.0.1:{free_port()}") | {
        "NO_PROXY": "",
        "no_proxy": "",
    }
    for port, status in ((server.client.base_url.port, 0), (free_port(), 1)):
        environment = os.environ | proxy | {"BETALINE_PORT": str(port), "BETALINE_HOST": "0.0.0.0"}
        assert subprocess.run([sys.executable, *command[1:]], env=environment, capture_output=True).returncode == status
