"""schemathesis, seeded, against a real server: no 500 and no answer outside the schema, on any route."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import EXAMPLES, running_server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.servers
def test_no_request_gives_a_500_or_breaks_the_schema(tmp_path):
    with running_server(tmp_path / "store") as server:
        # The examples' names, so that generated requests get past the 404.
        server.fit("ols", "rent ~ area + district", (EXAMPLES / "flats.csv").read_bytes(), name="rent")
        server.ok("/v1/models/rent/recording", verb="PUT", enabled=True)
        options = f"--seed 1 --max-examples 25 --checks {CHECKS} --suppress-health-check all --no-color --no-shrink"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.client.base_url}/openapi.json"]
        run = subprocess.run([*command, *options.split()], cwd=tmp_path, capture_output=True, text=True)
        report = "\n".join(line[:500] for line in run.stdout.splitlines())  # one long URL would hide the rest
        assert run.returncode == 0, report[-10_000:] + run.stderr
        assert '"level":"error"' not in server.log.read_text()
