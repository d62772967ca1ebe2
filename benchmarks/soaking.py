"""Five minutes of every kind of request at once. Any error stops it, and memory should level off."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import MIB, arrow_bytes, correlated_columns, named, report, serving

MINUTES = 5
PRICES = (Path(__file__).parent.parent / "examples/prices.csv").read_bytes()
JSON = "application/json"


def callers(server):
    x, signal, random = correlated_columns(20_000, 10)
    table = arrow_bytes(named(x) | {"y": signal + random.logistic(size=len(x)) > 0})
    row = json.dumps({"data": {name: [cells[0]] for name, cells in named(x).items()}})

    def release():
        version = server.fit(table, family="logistic", keep_data="true")[0]["version"]
        server.request("PUT", "/v1/models/m/aliases/live", json.dumps({"version": version}), JSON)
        if version > 1:
            server.request("DELETE", f"/v1/models/m@{version - 1}")

    def examine():
        server.request("PUT", "/v1/datasets/d", table)
        _, headers = server.request("POST", "/v1/models/steady/score", '{"data": "d", "output": "scored"}', JSON)
        for page in ("diagnostics", "evaluation", "report"):
            server.request("GET", f"/v1/models/steady/{page}")
        while (state := json.loads(server.request("GET", headers["location"])[0])["state"]) != "succeeded":
            assert state in ("queued", "running")

    release()
    server.fit(table, name="steady", family="logistic", keep_data="true")
    return [
        release,
        examine,
        lambda: server.request("POST", "/v1/models/m@live/predict", row, JSON),
        lambda: server.request("POST", "/v1/models/m@live/predict", table, format="csv"),
        lambda: server.request("POST", "/v1/capm/betas", PRICES, "text/csv", body="prices", market="INDEX", step=1),
    ]


def repeat(call, until):
    count = 0
    while time.monotonic() < until:
        call()
        count += 1
    return count


def run():
    with serving() as server, ThreadPoolExecutor(5) as pool:
        until = time.monotonic() + 60 * MINUTES
        busy, memory = [pool.submit(repeat, call, until) for call in callers(server)], []
        for _ in range(60 * MINUTES):
            time.sleep(1)
            memory.append(server.memory("VmRSS") / MIB)
        by_minute = ", ".join(f"{sum(memory[at : at + 60]) / 60:.0f}" for at in range(0, len(memory), 60))
        calls = sum(each.result() for each in busy)
        report(f"{MINUTES} minutes of mixed load", f"{calls:,} calls, no error", f"mean MiB by minute: {by_minute}")
