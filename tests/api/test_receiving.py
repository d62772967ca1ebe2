"""Large bodies, which are received into a buffer of their own, and the account of a request's time."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from betaline.api.telemetry.metrics import server_timing
from betaline.tables.memory_file import MemoryFile
from tests.support import arrow_stream, new_name


def test_a_memory_file_reads_as_bytes_io_does():
    random = np.random.default_rng(0)
    ours, theirs = MemoryFile(1000), io.BytesIO()
    for piece in map(random.bytes, random.integers(3000, size=10)):
        assert ours.write(piece) == theirs.write(piece)
    assert ours.getbuffer() == theirs.getvalue()
    for offset, size in random.integers(-1, 20_000, size=(100, 2)).tolist():
        place = (abs(offset), io.SEEK_SET) if size % 2 else (-abs(offset), io.SEEK_END)
        assert ours.seek(*place) == theirs.seek(*place)
        assert (ours.readline(), ours.read(size), ours.tell()) == (theirs.readline(), theirs.read(size), theirs.tell())


def zipped(content):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr("rows.csv", content)
    return sink.getvalue()


@pytest.mark.parametrize("as_form", [False, True])
def test_every_format_gives_the_same_fit_from_a_large_body(api, monkeypatch, as_form):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])
    expected = api.fit("ols", "y ~ x", rows)
    text = rows.to_csv(index=False)
    irregular = text.replace("\n", "\n\n", 5)
    monkeypatch.setattr("betaline.api.requests.receiving._HUGE_PAGES_FROM", 1)
    bodies = [text.encode(), text.encode("utf-16"), irregular.encode(), zipped(text)]
    for body in [*bodies, arrow_stream(rows), rows.to_parquet()]:
        fields = {"name": new_name(), "family": "ols", "formula": "y ~ x"}
        sent = {"data": fields, "files": {"data": body}} if as_form else {"params": fields, "content": body}
        assert api.client.post("/v1/models", **sent).json()["data_sha256"] == expected["data_sha256"]


def test_the_parts_of_server_timing_add_up():
    assert server_timing({"read": 0.1, "fit": 0.25}, 0.5) == b"read;dur=100.00, fit;dur=250.00, other;dur=150.00"
