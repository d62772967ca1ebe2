"""Kill a busy server at random moments, and check its store after each."""

import random
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from math import inf

import httpx
import pytest

from tests.support import betaline, eventually, running_server

_TABLES_OF_FILES = ("dataset_parts", "served_files")


class Ledger:
    """What the server has acknowledged. Each fit has a slope of its own, by which its version is recognised."""

    def __init__(self):
        self.slopes, self.next_slope = {}, count(1)
        self.maybe_deleted, self.deleted = set(), set()
        self.possible_aliases, self.jobs, self.done = {None}, {}, Counter()
        self.batches, self.next_batch = {0}, count(1)
        self.answered, self.outcomes, self.erased, self.next_id = {}, set(), set(), count(1)
        self.killed_at = 0

    def request(self):
        slope = next(self.next_slope)
        data = {"x": [0, 1, 2, 3], "y": [1, slope - 1, 2 * slope - 1, 3 * slope + 1]}
        return slope, {"name": "m", "family": "ols", "target": "y", "data": data, "description": str(slope)}

    def fit(self, api, _):
        slope, fields = self.request()
        version = api.ok("/v1/models", **fields)["version"]
        assert self.slopes.setdefault(version, slope) == slope, "a number was reused"

    def start_job(self, api, _):
        slope, fields = self.request()
        self.jobs[api.start_job("/v1/models", **fields).headers["location"]] = slope
        time.sleep(0.05)

    def move_alias(self, api, chance):
        version = chance.choice([0, *self.slopes.keys() - self.deleted])
        self.possible_aliases.add(version)
        if api.send("/v1/models/m/aliases/live", verb="PUT", version=version).is_success:
            self.possible_aliases = {version}

    def delete(self, api, chance):
        version = chance.choice([0, *self.slopes.keys() - self.deleted])
        self.maybe_deleted.add(version)
        if api.client.delete(f"/v1/models/m@{version}").is_success:
            self.deleted.add(version)
        self.maybe_deleted.discard(version)

    def add_rows(self, api, _):
        """Each batch adds two rows, and writes its number into the first row of all."""
        batch = next(self.next_batch)
        api.ok("/v1/datasets/d/rows", key=["id"], data={"id": [0, batch, -batch], "batch": [batch] * 3})
        self.batches.add(batch)

    def check_rows(self, api):
        first, *rows = api.client.get("/v1/datasets/d/rows", params={"limit": 10**6}).json()["rows"]
        batches = Counter(row["batch"] for row in rows)
        assert self.batches - {0} <= batches.keys(), "acknowledged rows were lost"
        assert set(batches.values()) <= {2} and first["batch"] == max(batches, default=0), "a batch was stored in part"

    def serve(self, api, chance):
        """Scores a row, and then may send its outcome, which is its id, or erase it."""
        number = next(self.next_id)
        api.ok("/v1/models/r/predict", data={"id": [number], "x": [number]}, id="id")
        if chance.random() < 0.05:
            assert api.client.delete(f"/v1/models/r/served?id={number}").is_success
            self.erased.add(number)
            return
        self.answered[number] = time.monotonic()
        if chance.random() < 0.3:
            api.ok("/v1/models/r/outcomes", data={"id": [number], "y": [number]})
            self.outcomes.add(number)

    def check_served(self, api):
        rows = api.get("/v1/models/r/served", limit=10**6)["rows"]
        ids = {row["id"] for row in rows}
        assert len(ids) == len(rows), "a row was recorded twice"
        assert all(row["x"] == row["id"] and row.get("y") in (None, row["id"]) for row in rows)
        due = {number for number, at in self.answered.items() if at < self.killed_at - 2}
        assert due <= ids, "a row was lost that had been answered over two seconds before the crash"
        assert self.outcomes <= {row.get("y") for row in rows}, "an acknowledged outcome was lost"
        assert not self.erased & ids, "an erased row came back"
        self.answered = dict.fromkeys(ids, -inf)

    def keep_doing(self, action, api, chance):
        with suppress(httpx.TransportError):
            while True:
                action(api, chance)
                self.done[action.__name__] += 1

    def check(self, api):
        self.check_rows(api)
        self.check_served(api)
        ended = {
            slope: eventually(lambda at=at: (job := api.get(at))["finished_at"] and job)
            for at, slope in self.jobs.items()
        }
        listed = all_versions(api)
        slopes = {item["version"]: int(item["description"]) for item in listed}
        assert len(set(slopes.values())) == len(slopes), "a request stored two versions"
        assert all(slopes[version] == slope for version, slope in self.slopes.items() if version in slopes)
        assert self.slopes.keys() - self.deleted - self.maybe_deleted <= slopes.keys(), "a version was lost"
        assert not self.deleted & slopes.keys(), "a deleted version came back"
        assert next((item["version"] for item in listed if item["aliases"]), None) in self.possible_aliases
        for slope, job in ended.items():
            assert (slope in slopes.values()) == (job["state"] == "succeeded")
            self.done[f"job {job['state']}"] += 1
        for version, slope in slopes.items():
            assert api.ok(f"/v1/models/m@{version}/predict", data={"x": [1]})["predictions"] == pytest.approx([slope])
        self.slopes, self.jobs = self.slopes | slopes, {}
        self.deleted, self.maybe_deleted = self.slopes.keys() - slopes.keys(), set()


def all_versions(api):
    items, cursor = [], "0"
    while cursor and (response := api.client.get("/v1/models/m/versions", params={"cursor": cursor})).is_success:
        items, cursor = items + response.json()["items"], response.json()["next_cursor"]
    return items


def count_segments(store):
    """The files of the datasets and of what was served. One part, as the service lists it, may have several."""
    with closing(sqlite3.connect(store / "registry.sqlite3")) as registry:
        return sum(registry.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in _TABLES_OF_FILES)


def crash_repeatedly(store, rounds, seed=0, running_server=running_server):
    """Returns how often each thing was done."""
    ledger, chance, settings = Ledger(), random.Random(seed), {"BETALINE_JOB_LEASE_SECONDS": "1.5"}
    actions = [
        ledger.fit,
        ledger.fit,
        ledger.start_job,
        ledger.move_alias,
        ledger.delete,
        ledger.add_rows,
        ledger.serve,
    ]
    for done in range(rounds):
        with running_server(store, **settings) as api, ThreadPoolExecutor(len(actions)) as pool:
            if not done:
                api.upload({"id": [0], "batch": [0]}, name="d")
                api.fit_line("r")
                api.ok("/v1/models/r/recording", verb="PUT", enabled=True)
            ledger.check(api)
            ledger.fit(api, chance)
            busy = [pool.submit(ledger.keep_doing, each, api, random.Random(chance.random())) for each in actions]
            time.sleep(chance.uniform(0.05, 0.6))
            ledger.killed_at = time.monotonic()
            api.process.kill()
            for each in busy:
                each.result()
    files = len(list(store.glob("*/*")))
    with running_server(store, BETALINE_ORPHAN_SECONDS="0", BETALINE_REPLACED_SECONDS="0") as api:
        ledger.check(api)
        of_models = 2 * (len(all_versions(api)) + 1)  # a version has its kept rows too
        named = of_models + count_segments(store)
        eventually(lambda: len(list(store.glob("*/*"))) == of_models + count_segments(store))
    assert betaline("verify", "--store", store).returncode == 0
    return ledger.done + Counter(orphans=files - named)
