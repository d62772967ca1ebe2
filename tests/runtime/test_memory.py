"""Memory is bounded for each request, and for the server as a whole."""

import gzip
import json
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pytest

from tests import bad_inputs
from tests.bad_inputs import ARROW, MIB
from tests.support import environment_of, eventually, problem_of, running_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
LIMIT = 256 * MIB
FIT = "/v1/models?name=m&family=ols&formula=y~x"


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    limits = environment_of({"max_memory_bytes": LIMIT, "max_unpacked_bytes": LIMIT})
    with running_server(tmp_path_factory.mktemp("limited"), fresh=True, **limits) as server:
        server.fit_line("line")
        yield server


def send(server, path, content, content_type, verb="POST"):
    return server.client.request(verb, path, content=content, headers={"content-type": content_type})


def with_its_peak(server, *request):
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    before = server.memory()
    return send(server, *request), server.memory("VmHWM") - before


def line_of(rows):
    """As an Arrow body that takes an eighth of the room of its numbers."""
    x = np.resize(np.arange(100, dtype=np.int8), rows)
    table, sink = pa.table({"x": x, "y": x % 7}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def largest_allowed(server, path, make, rows):
    """Within a tenth. Returns it, and one that is just too large."""
    while (response := send(server, path, *make(rows))).status_code == 413:
        rows = int(rows / 1.1)
    assert response.is_success, response.text
    return make(rows), make(int(rows * 1.1) + 1)


@pytest.mark.parametrize("make", bad_inputs.TOO_LARGE)
def test_a_small_file_that_swells_is_refused_within_the_limit(limited, make):
    response, peak = with_its_peak(limited, FIT, *make())
    assert "BETALINE_MAX_" in problem_of(response, 413)["detail"]
    assert peak < 1.5 * LIMIT


@pytest.mark.parametrize("make", bad_inputs.HARMLESS_UNLESS_USED[:-1])
def test_a_column_that_would_swell_costs_nothing_unless_it_is_stored(limited, make):
    response, peak = with_its_peak(limited, FIT, *make())
    assert (response.status_code, peak < LIMIT / 4) == (201, True)
    response, peak = with_its_peak(limited, "/v1/datasets/d", *make(), "PUT")
    assert (response.status_code, peak < LIMIT) == (413, True)


def test_records_with_keys_of_their_own_are_not_spread_into_a_square(limited):
    content, content_type = bad_inputs.json_with_a_key_for_each_record()
    assert send(limited, FIT, content, content_type).status_code == 201
    response, peak = with_its_peak(limited, "/v1/datasets/d", content, content_type, "PUT")
    assert (response.status_code, peak < 1.5 * LIMIT) == (413, True)


@pytest.mark.parametrize("query", ["format=json", "format=arrow", "format=arrow&interval=prediction"])
def test_the_largest_prediction_keeps_to_the_limit_and_its_memory_comes_back(limited, query):
    path = f"/v1/models/line/predict?{query}"
    largest, _ = largest_allowed(limited, path, lambda rows: (line_of(rows), ARROW), LIMIT // 32)
    before = limited.memory()
    response, peak = with_its_peak(limited, path, *largest)
    assert (response.status_code, peak < 1.25 * LIMIT) == (200, True)
    eventually(lambda: limited.memory() < before + LIMIT / 4)


@contextmanager
def capped_server(folder, cap):
    """In a cgroup of its own. Where none can be made, it is given the budget that it would find there."""
    own = re.search(r"^\d+:memory:(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    group = Path(f"/sys/fs/cgroup/memory{own[1] if own else '/none/none'}/betaline-{uuid4().hex}")
    try:
        group.mkdir()
        (group / "memory.limit_in_bytes").write_text(str(cap))
        options = {"prefix": ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]}
    except OSError:
        options = environment_of({"memory_budget_bytes": int(0.8 * (cap - 280 * MIB))})
    try:
        with running_server(folder, fresh=True, **options) as server:
            yield server
    finally:
        with suppress(OSError):
            group.rmdir()


def as_csv(rows):
    return gzip.compress(b"x,y\n" + b"1.25,2\n3.5,9\n0.5,3\n" * (rows // 3), 1), "application/gzip"


def as_json(rows):
    return json.dumps([{"x": 1.5, "y": 2}, {"x": 2.5, "y": 7}] * (rows // 2)).encode(), "application/json"


@pytest.mark.servers
def test_fifty_callers_at_the_limits_cannot_kill_a_capped_server(tmp_path):
    cap = 768 * MIB
    with capped_server(tmp_path, cap) as server:
        server.fit_line("line")
        kinds = [
            (FIT, lambda rows: (line_of(rows), ARROW), 6_000_000),
            (FIT, as_csv, 6_000_000),
            ("/v1/models/line/predict", as_json, 900_000),
            ("/v1/models/line/predict?format=csv", lambda rows: (line_of(rows), ARROW), 6_000_000),
            ("/v1/models/line/evaluation", lambda rows: (line_of(rows), ARROW), 3_000_000),
        ]
        requests = [(path, *body) for path, *search in kinds for body in largest_allowed(server, path, *search)]
        server.client.timeout = 600
        with ThreadPoolExecutor(50) as callers:
            answers = list(callers.map(lambda request: send(server, *request).status_code, requests * 5))
        assert set(answers[::2]) <= {200, 201, 503} and set(answers[1::2]) <= {413, 503}, Counter(answers)
        assert {200, 201, 413} <= set(answers)
        assert server.served_by("line") == "line@1"
        assert server.memory("VmHWM") < cap


def test_many_values_outside_a_requests_tables_are_refused(api):
    content = b'{"data": [{"x": 1}], "tags": [' + b"[], " * 2_000_000 + b"[]]}"
    assert "Outside its tables" in problem_of(send(api, "/v1/models", content, "application/json"), 413)["detail"]


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_unusual_parquet_is_read_as_the_usual_is(api, encoding):
    lists = pa.array([["a", "b"], None, []] * 100, pa.list_view(pa.string()))
    table = bad_inputs.beside_a_line(g=["low", "mid", "top"] * 100, z=lists)
    options = {"use_dictionary": False, "column_encoding": {"g": encoding}, "store_schema": True}
    content = bad_inputs.as_parquet(table, **options).content
    expected = api.fit("ols", "y ~ x + g", table.drop_columns("z").to_pydict())["coefficients"]
    assert api.fit("ols", "y ~ x + g", content)["coefficients"] == expected
    rows = api.get(f"/v1/datasets/{api.upload(content)}")["rows"]
    assert rows == 300
