"""Half an hour of every kind of caller at once, while the database and the bucket freeze and return by turns.

There must be no 500, memory should level off, and one row should stay quick.
"""

import json
import multiprocessing
import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.harness import MIB, Server, report, serving
from benchmarks.neighbours import Neighbours
from tests.servers import S3, Postgres

SECONDS = 1800
CALM_SECONDS = 150
FROZEN_SECONDS = 30
PAUSE_SECONDS = 0.5  # between a caller's rounds
LIMITS = {"BETALINE_MAX_MEMORY_BYTES": str(256 * MIB), "BETALINE_MAX_UNPACKED_BYTES": str(256 * MIB)}


def time_one_row(port, path, row, until):
    """When each call began and ended, and its status. It has a process to itself, so no other caller delays it."""
    server = Server(None, port)
    calls = []
    while (began := time.monotonic()) < until:
        response, _ = server.exchange("POST", path, json.dumps(row), "application/json")
        calls.append((began, time.monotonic(), response.status))
        time.sleep(0.02)
    return np.array(calls)


def repeat(make_calls, until):
    while time.monotonic() < until:
        with suppress(httpx.HTTPStatusError):
            make_calls()
        time.sleep(PAUSE_SECONDS)


def freeze_by_turns(dependencies, until):
    """When each freeze began and ended."""
    freezes = []
    for dependency in cycle(dependencies):
        if time.monotonic() + CALM_SECONDS + 2 * FROZEN_SECONDS > until:
            break
        time.sleep(CALM_SECONDS)
        began = time.monotonic()
        with dependency.frozen():
            time.sleep(FROZEN_SECONDS)
        freezes.append((began, time.monotonic()))
    return freezes


def watch_memory(server, until):
    sizes = []
    while time.monotonic() < until:
        sizes.append(server.memory("VmRSS") / MIB)
        time.sleep(1)
    return sizes


def report_one_row(named_by, calls, freezes):
    began, ended, statuses = calls.T
    is_frozen = np.any([(ended > start) & (began < end) for start, end in freezes], axis=0)
    assert set(statuses) <= {200, 503}

    def account(chosen):
        milliseconds = 1000 * (ended - began)[chosen]
        refused = np.count_nonzero(statuses[chosen] != 200)
        times = f"p99 {np.quantile(milliseconds, 0.99):.0f} ms, worst {milliseconds.max():,.0f} ms"
        return f"{times}, {refused:,} of {chosen.sum():,} refused"

    report(f"One row meanwhile, by {named_by}", account(~is_frozen), f"in the freezes: {account(is_frozen)}")


def run():
    statuses = []
    with ExitStack() as stack:
        database = stack.enter_context(Postgres(stack.enter_context(TemporaryDirectory())))
        bucket = stack.enter_context(S3(stack.enter_context(TemporaryDirectory())))
        environment = os.environ | bucket.environment | LIMITS | {"BETALINE_DATABASE_URL": database.new_database()}
        server = stack.enter_context(serving(store=bucket.new_location(), env=environment))
        hooks = {"response": [lambda response: statuses.append(response.status_code)]}
        client = httpx.Client(base_url=f"http://127.0.0.1:{server.port}", timeout=120, event_hooks=hooks)
        neighbours = Neighbours(stack.enter_context(client))
        neighbours.call("PUT", "/v1/models/steady/aliases/live", json={"version": 1})
        processes = stack.enter_context(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))
        threads = stack.enter_context(ThreadPoolExecutor(len(neighbours.rounds) + 1))

        until = time.monotonic() + SECONDS
        timed = {
            named_by: processes.submit(time_one_row, server.port, f"/v1/models/{ref}/predict", neighbours.row, until)
            for named_by, ref in (("version", "steady@1"), ("alias", "steady@live"))
        }
        callers = [threads.submit(repeat, make_calls, until) for make_calls in neighbours.rounds]
        memory = threads.submit(watch_memory, server, until)
        freezes = freeze_by_turns([database, bucket], until)
        for caller in callers:
            caller.result()
        for make_calls in (neighbours.release, neighbours.examine):  # all is well again
            make_calls()
        peak = server.memory() / MIB

    counts = ", ".join(f"{count:,} × {status}" for status, count in sorted(Counter(statuses).items()))
    report(f"{SECONDS // 60} minutes of mixed load, with {len(freezes)} freezes", counts)
    means = ", ".join(f"{stretch.mean():.0f}" for stretch in np.array_split(np.array(memory.result()), 6))
    report("Memory meanwhile, in each sixth of the time", f"{means} MiB", f"peak {peak:.0f} MiB")
    for named_by, calls in timed.items():
        report_one_row(named_by, calls.result(), freezes)
    assert all(status < 500 or status == 503 for status in statuses)
