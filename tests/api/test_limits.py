"""Each limit is a setting, and its refusal names it."""

import gzip
import io
import socket
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from tests.support import EXAMPLES, LINE, mixed_data, path_of, problem_of, running_server

ZEROS = pd.DataFrame({"x": np.zeros(300_000), "y": np.zeros(300_000)})


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", content)
    return file.getvalue()


def packed_arrow(table):
    with pa.ipc.new_stream(
        file := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as to:
        to.write_table(table)
    return file.getvalue()


def workbook_with_a_far_cell():
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    book.active["XFD1000000"] = 1
    book.save(file := io.BytesIO())
    return file.getvalue()


def one_long_text_many_times():
    return pd.DataFrame({"x": pd.Categorical.from_codes(np.zeros(10_000, int), ["a" * 10**6]), "y": 1.0})


SWELLING = {
    "gzip": lambda: gzip.compress(ZEROS.to_csv(index=False).encode()),
    "zip": lambda: zipped(ZEROS.to_csv(index=False)),
    "xlsx": workbook_with_a_far_cell,
    "parquet": ZEROS.to_parquet,
    "parquet dictionary": lambda: one_long_text_many_times().to_parquet(),
    "arrow": lambda: packed_arrow(pa.table(ZEROS)),
    "arrow dictionary": lambda: packed_arrow(pa.table(one_long_text_many_times())),
}


@pytest.mark.parametrize("kind", SWELLING)
def test_a_small_file_that_unpacks_too_far(start, kind):
    api, content = start(max_unpacked_bytes=2 * 10**6, max_dataset_bytes=2 * 10**6), SWELLING[kind]()
    assert len(content) < 10**5 or "dictionary" in kind
    problem = api.refused("/v1/models", 413, name="m", family="ols", target="y", data=content)
    assert f"BETALINE_MAX_{'MEMORY' if kind == 'xlsx' else 'UNPACKED'}_BYTES" in problem["detail"]
    assert "BETALINE_MAX_" in api.refused("/v1/datasets/d", 413, verb="PUT", data=content)["detail"]
    assert api.store.orphans(0) == []


@pytest.mark.parametrize(
    ("setting", "value", "status", "fields"),
    [
        ("max_body_bytes", 1000, 413, {}),
        ("max_json_bytes", 1000, 413, {}),
        ("max_json_depth", 2, 413, {}),
        ("max_rows", 299, 413, {}),
        ("max_rows", 299, 413, {"data": mixed_data().to_csv().encode()}),
        ("max_rows", 299, 413, {"data": mixed_data().to_parquet()}),
        ("max_design_columns", 3, 422, {}),
        ("max_levels", 2, 422, {}),
        ("max_classes", 2, 422, {}),
        ("max_memory_bytes", 10_000, 413, {}),
        ("max_fit_seconds", 1e-9, 413, {}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fit_past_a_limit(start, data, setting, value, status, fields):
    api, fit = start(**{setting: value}), {"name": "m", "family": "softmax", "formula": "kind ~ a + g", "data": data}
    assert f"BETALINE_{setting.upper()}" in api.refused("/v1/models", status, **fit | fields)["detail"]
    assert api.get("/v1/models")["items"] == []


def test_a_fit_at_its_limits(start, data):
    api = start(max_rows=300, max_design_columns=4, max_levels=3, max_classes=3, max_json_depth=3)
    assert api.fit("softmax", "kind ~ a + g", data)["converged"]


def test_a_chunked_body_is_counted(start):
    chunks, headers = iter([b" " * 600] * 2), {"content-type": "text/csv"}
    response = start(max_body_bytes=1000).client.post("/v1/models", content=chunks, headers=headers)
    assert "BETALINE_MAX_BODY_BYTES" in problem_of(response, 413)["detail"]


def test_brackets_in_text_are_not_depth(start):
    table = LINE | {"note": ['[{"\\' * 50] * 4}
    assert start(max_json_depth=3).fit("ols", "y ~ x", table)["rows"]["used"] == 4


def test_results_past_a_limit(start):
    api = start(max_json_cells=3, max_result_cells=100)
    predict = f"{path_of(api.fit_line('m'))}/predict"
    assert "BETALINE_MAX_JSON_CELLS" in api.refused(predict, 413, data=LINE)["detail"]
    assert api.send(f"{predict}?format=arrow", data=LINE).is_success
    prices = (EXAMPLES / "prices.csv").read_bytes()
    problem = api.refused("/v1/capm/betas?format=arrow", 413, prices=prices, market="INDEX")
    assert "BETALINE_MAX_RESULT_CELLS" in problem["detail"]


def test_a_stalled_upload_gives_up_its_place(tmp_path):
    settings = {"BETALINE_UPLOAD_IDLE_SECONDS": "1", "BETALINE_CONCURRENT_FITS": "1", "BETALINE_QUEUED_FITS": "0"}
    with (
        running_server(tmp_path, **settings) as server,
        socket.create_connection(("127.0.0.1", server.client.base_url.port)) as stalled,
    ):
        stalled.sendall(b"POST /v1/models HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
        assert stalled.recv(1000).startswith(b"HTTP/1.1 400")
        assert server.fit_line("m")["version"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_refusals_take_little_memory(tmp_path):
    ids = np.arange(40_000).astype(str).astype(object)
    wide = pd.DataFrame({"x": "a" + ids, "z": "b" + ids, "y": 1.0}).to_parquet()
    requests = [
        ("y ~ x", gzip.compress(b"x,y\n") + gzip.compress(b"0,0\n" * 2**22) * 200),
        ("y ~ x", workbook_with_a_far_cell()),
        ("y ~ x", one_long_text_many_times().to_parquet()),
        ("y ~ x * z", wide),
        ("y ~ x + z", wide),
        ("x ~ y", wide),
    ]
    with running_server(tmp_path, fresh=True, BETALINE_MAX_UNPACKED_BYTES=str(2**27)) as server:
        for formula, content in requests:
            family = "softmax" if formula.startswith("x") else "ols"
            assert server.send("/v1/models", name="m", family=family, formula=formula, data=content).status_code in (
                413,
                422,
            )
        assert server.memory("VmHWM") < 600 * 2**20
