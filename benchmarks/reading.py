"""A clean CSV, against the table library's own reader."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import MIB, best_time, compare, compare_memory, named, report, serving
from betaline.runtime.threads import each
from betaline.tables.context import ReadOptions
from betaline.tables.files import read_file


def read_numbers(content):
    table = read_file(io.BytesIO(content), "data", ReadOptions())
    return list(each(lambda name: table.column(name).kind() and table.column(name).numbers(), table.names))


def run():
    sink = io.BytesIO()
    columns = named(np.random.default_rng(0).normal(size=(1_000_000, 20)).round(6))
    pyarrow.csv.write_csv(pa.table(columns), sink)
    content = sink.getvalue()
    readers = (lambda: read_numbers(content), lambda: pyarrow.csv.read_csv(pa.BufferReader(content)).columns)
    assert all(map(np.array_equal, *(read() for read in readers)))
    # In turns, since the cost of fresh memory swings and is much of either time.
    seconds, peer_seconds = np.min([[best_time(read, 1)[0] for read in readers] for _ in range(9)], axis=0)
    compare("Read a CSV of 1,000,000 × 20", seconds, "pyarrow", peer_seconds)
    header, _, rows = content.partition(b"\n")
    for copies in (1, 10):
        body, size = b"".join([header, b"\n", *[rows] * copies]), f"{copies},000,000 × 20"
        with serving() as server:
            seconds, _ = best_time(lambda: server.request("PUT", "/v1/datasets/d", body, "text/csv"), 1)  # noqa: B023
            report(f"Store a CSV of {size} as a dataset", f"{seconds:.1f} s, {server.added_memory / MIB:.0f} MiB")
        with serving() as server:
            seconds, _ = best_time(lambda: server.fit(body, family="ols", target="x0", content_type="text/csv"), 1)  # noqa: B023
            compare_memory(
                f"Upload and fit a CSV of {size} ({seconds:.1f} s)", server.added_memory, "the file", len(body)
            )
