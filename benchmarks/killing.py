"""Kill a busy server 1,000 times with SIGKILL, and check after each that all it had acknowledged is there."""

import multiprocessing
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness import report
from betaline.cli import main
from tests.crashes import crash_repeatedly
from tests.support import Api, eventually, free_port

STORES = 50  # each check reads back every version, so one store would take ever longer
KILLS_FOR_EACH = 20
STORES_AT_ONCE = 3

# Each server is forked from a process that has only imported the code, which is most of the time that a start takes.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "betaline.api.app", "uvicorn"])


def serve(store, port, environment):
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    main(["serve", "--store", str(store), "--port", str(port)])


def is_ready(client):
    try:
        return client.get("/readyz").is_success
    except httpx.TransportError:
        return False


@contextmanager
def forked_server(store, **environment):
    port = free_port()
    process = FORKS.Process(target=serve, args=(store, port, environment))
    process.start()
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            eventually(lambda: is_ready(client))
            yield Api(client, process)
    finally:
        process.terminate()
        process.join()


def crash_one_store(seed):
    with TemporaryDirectory() as folder:
        return crash_repeatedly(Path(folder), KILLS_FOR_EACH, seed, forked_server)


def run():
    with ThreadPoolExecutor(STORES_AT_ONCE) as pool:
        done = sum(pool.map(crash_one_store, range(STORES)), Counter())
    report(
        f"{STORES * KILLS_FOR_EACH:,} kills of a busy server",
        "nothing lost",
        ", ".join(f"{what.replace('_', ' ')}: {count:,}" for what, count in sorted(done.items())),
    )
