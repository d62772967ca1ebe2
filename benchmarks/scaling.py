"""A dataset of 8 GB, streamed in one process and then on Dask. It needs that much free disk."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from distributed import Client, LocalCluster

from benchmarks.harness import MIB, arrow_bytes, best_time, estimates, named, report, serving

PART_ROWS, PARTS, DASK_PARTS, WIDTH = 1_000_000, 50, 6, 20
ROW_GROUPS = DASK_PARTS * PART_ROWS // 100_000
TRUTH = np.linspace(-0.3, 0.3, WIDTH)
TARGETS = {"ols": "amount", "logistic": "event"}


def part(number):
    random = np.random.default_rng(number)
    x = random.standard_normal((WIDTH, PART_ROWS)).T
    amount = x @ TRUTH + random.logistic(size=PART_ROWS)
    return arrow_bytes(named(x) | {"amount": amount, "event": (amount > 0).astype(np.int8)})


def fit(server, family, dataset):
    features = ",".join(f"x{at}" for at in range(WIDTH))
    model, _ = server.fit(None, family=family, target=TARGETS[family], features=features, data=dataset, content_type="")
    np.testing.assert_allclose(estimates(model)[1:], TRUTH, atol=10 / np.sqrt(model["rows"]["used"]))
    return estimates(model)


def loopback_bytes():
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])


def on_dask(store, workers, expected):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=workers, **options) as cluster,
        Client(cluster) as client,
        serving(store=store, env=os.environ | {"BETALINE_DASK_SCHEDULER": cluster.scheduler_address}) as server,
    ):

        def tasks():
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        fit(server, "ols", "some")  # workers import Betaline
        for family in TARGETS:
            before = tasks(), loopback_bytes()
            seconds, found = best_time(partial(fit, server, family, "some"), 1)
            np.testing.assert_allclose(found, expected[family], rtol=1e-9)
            sweeps = (tasks() - before[0]) / ROW_GROUPS
            moved = (loopback_bytes() - before[1]) / sweeps / MIB
            work = f"{family} on {DASK_PARTS},000,000 × {WIDTH}, {workers} Dask worker(s) of one thread"
            report(work, f"{seconds:.1f} s", f"{sweeps:.1f} sweeps, {moved:.2f} MiB on the network in each")


def run():
    with TemporaryDirectory() as store:
        with serving(store=store) as server:
            for number in range(PARTS):
                body = part(number)
                for dataset in ("all", "some") if number < DASK_PARTS else ("all",):
                    server.request("PUT", f"/v1/datasets/{dataset}/parts/{number}", body)
            report(f"Upload {PARTS},000,000 × {WIDTH} in {PARTS} parts", f"peak {server.memory() / MIB:.0f} MiB")
            expected = {family: fit(server, family, "some") for family in TARGETS}
        for family in TARGETS:
            with serving(store=store) as server:
                seconds, _ = best_time(partial(fit, server, family, "all"), 1)
                report(
                    f"{family} on {PARTS},000,000 × {WIDTH}", f"{seconds:.0f} s, peak {server.memory() / MIB:.0f} MiB"
                )
        for workers in (1, 2):
            on_dask(store, workers, expected)
