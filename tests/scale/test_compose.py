"""The commands and settings of docker-compose.yml, run as plain processes on loopback. No image is built."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from tests import servers
from tests.support import ROOT, Api, assert_same_fit, eventually, free_port

pytestmark = pytest.mark.servers


def configuration(*options, **secrets):
    command = [servers.program("docker-compose"), "--env-file", os.devnull, *options, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"], **secrets}))


def test_by_default_one_container_keeps_its_models_and_listens_on_loopback():
    (service,) = configuration()["services"].values()
    assert [volume["source"] for volume in service["volumes"]] == [str(ROOT / "models")]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]


def test_the_cluster_has_no_default_secrets_and_publishes_only_its_proxy():
    services = configuration("--profile", "cluster")["services"]
    settings = [item for service in services.values() for item in service.get("environment", {}).items()]
    assert {value for name, value in settings if re.search("PASSWORD|SECRET|API_KEYS", name)} == {""}
    assert {name for name, service in services.items() if "ports" in service} == {"betaline", "proxy"}
    assert "BETALINE_ALLOW_NO_AUTH" not in services["replica"]["environment"]


@contextmanager
def as_a_process(service, places, folder, *more):
    def local(text):
        return places.get(text, text)

    program, *arguments = service["command"]
    command = [Path(sys.executable).with_name(program), *map(local, arguments), *more]
    settings = {name: local(value) for name, value in service.get("environment", {}).items()}
    with subprocess.Popen(command, cwd=folder, env=os.environ | settings, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def test_two_replicas_and_two_workers_behind_the_proxy(api, postgres, s3, tmp_path, data):
    """With REFERENCE_CHECK naming a script that takes a server's address, that runs against the cluster too."""
    described = configuration("--profile", "cluster", BETALINE_API_KEYS="k:write", S3_SECRET="dummy")
    services, dask_port, ports = described["services"], free_port(), [free_port(), free_port()]
    places = {
        "postgresql://betaline@postgres:5432/betaline": postgres.new_database(),
        "http://s3:8333": s3.environment["AWS_ENDPOINT_URL"],
        "tcp://scheduler:8786": f"tcp://127.0.0.1:{dask_port}",
        "8786": str(dask_port),
    }
    services["scheduler"]["command"] = (
        " ".join(services["scheduler"]["command"]).replace("--host scheduler", "--host 127.0.0.1").split()
    )
    services["replica"]["environment"]["BETALINE_DASK_FROM_RETURNS"] = "0"
    site = described["configs"]["proxy"]["content"].replace("$$", "$").replace("replica:8000", "replicas")
    site = re.sub(
        "resolver .*", f"upstream replicas {{ {''.join(f'server 127.0.0.1:{port};' for port in ports)} }}", site
    )
    site = site.replace("location / {", 'location / { proxy_set_header Authorization "Bearer k";')
    with ExitStack() as stack:
        stack.enter_context(as_a_process(services["scheduler"], places, tmp_path))
        for port in ports:
            stack.enter_context(as_a_process(services["worker"], places, tmp_path, "--host", "127.0.0.1"))
            stack.enter_context(as_a_process(services["replica"], places, tmp_path, "--port", str(port)))
        eventually(lambda: all(map(servers.is_listening, [dask_port, *ports])))
        url = f"http://127.0.0.1:{stack.enter_context(servers.Nginx(tmp_path, site)).port}"
        cluster = Api(stack.enter_context(httpx.Client(base_url=url, timeout=120)))
        model = cluster.fit("poisson", "count ~ a + g", cluster.upload_in_parts(data, 100), name="m")
        assert_same_fit(model, api.fit("poisson", "count ~ a + g", data))
        assert cluster.predict(model, data) == cluster.predict(model, data)
        if check := os.environ.get("REFERENCE_CHECK"):
            run = subprocess.run([sys.executable, check, url], capture_output=True, text=True)
            assert run.returncode == 0, run.stdout[-5000:]
