"""What single rows cost a stored dataset in time and disk, and what wide upserts and long downloads cost in memory."""

import json
import os
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.datasets import beside
from benchmarks.harness import arrow_bytes, best_time, compare_memory, serving

APPENDS = 40
BUDGET = 390 * 2**20


def table(rows, width=4):
    random = np.random.default_rng(0)
    keys = pc.binary_join_element_wise("key", pa.array(random.permutation(rows)).cast(pa.string()), "-")
    return arrow_bytes({"id": keys} | {f"x{at}": random.normal(size=rows) for at in range(width)})


def post(server, path, **fields):
    return best_time(partial(server.request, "POST", path, json.dumps(fields), "application/json"), 1)[0]


def append(server, name, key, **cells):
    return post(server, f"/v1/datasets/{name}/rows", key="id", data=[{"id": key, "x0": 0.5, "x1": 1.5} | cells])


def size_of(store):
    return sum(path.stat().st_size for folder in ("datasets", "training") for path in Path(store, folder).glob("*"))


def measure_appends():
    with TemporaryDirectory() as store, serving(store=store) as server:
        server.request("PUT", "/v1/datasets/short", table(90_000))
        size = size_of(store)
        short = median(append(server, "short", f"key-{at}x") for at in range(APPENDS))
        compare_memory(f"The store after {APPENDS} appends of one row", size_of(store), "before", size)
        for at in range(APPENDS):
            append(server, "short", f"key-{at}y")
            post(server, "/v1/models", name="m", family="ols", formula="x0 ~ x1", data="short")
        compare_memory("The same after as many more, with a fit after each", size_of(store), "at first", size)
        server.request("PUT", "/v1/datasets/long", table(900_000))
        first, *later = (append(server, "long", f"key-{at}x") for at in range(APPENDS))
        beside("Append a row by a text key to 900,000", median(later), "to 90,000", short)
        beside("The first such append of a process", first, "the later ones", median(later))


def measure_memory():
    with TemporaryDirectory() as store:
        with serving(store=store) as server:
            server.request("PUT", "/v1/datasets/narrow", table(200_000))
            for part in range(4):
                server.request("PUT", f"/v1/datasets/large/parts/{part}", table(500_000, 30))
        limited = partial(serving, store=store, env=os.environ | {"BETALINE_MEMORY_BUDGET_BYTES": str(BUDGET)})
        with limited() as server:
            seconds = append(server, "narrow", "key-7", **{f"new{at}": at for at in range(1500)})
            compare_memory(f"Add 1,500 columns to a row, in {seconds:.1f} s", server.added_memory, "the budget", BUDGET)
        with limited() as server:
            seconds, (content, _) = best_time(
                partial(server.request, "GET", "/v1/datasets/large/rows", format="arrow"), 1
            )
            compare_memory(f"Download as Arrow, in {seconds:.1f} s", server.added_memory, "the answer", len(content))


def run():
    measure_appends()
    measure_memory()
