"""A record stays small, can be erased, and is backed up."""

import time
from pathlib import Path

import pandas as pd
import pytest

from betaline.datasets.served.upkeep import Upkeep
from tests.operations.served.support import applicants, periods, recorded, score, served, tell
from tests.support import assert_same, betaline, eventually, problem_of


def tidy(api):
    Upkeep(api.store).run(lambda name, error: pytest.fail(str(error)))


def files_in(place):
    return list(Path(place["store"]).glob("served/*"))


def test_merging_changes_nothing_but_the_files(start, place):
    api = start()
    name, rows = recorded(api), applicants(120)
    for first in range(0, 120, 10):
        score(api, name, rows[first : first + 10].assign(note=first if first % 20 else "text"))
        tell(api, name, rows[: first + 5].assign(event=(rows.event + first // 10) % 2))
        if first == 50:
            api.ok(f"/v1/models/{name}/refit", data=f"served:{name}")
    before = served(api, name), periods(api, name)
    tidy(api)
    assert len(files_in(place)) <= 6
    assert_same([served(api, name), periods(api, name)], list(before))
    compared = api.ok("/v1/comparisons", models=[f"{name}@1", f"{name}@2"], data=f"served:{name}")
    assert (compared["rows"]["in_training"], compared["rows"]["used"]) == (55, 60)


def test_erasure_reaches_every_file(start, place):
    api = start()
    name, rows = recorded(api), applicants(16_000)
    rows = rows.assign(loan=[f"L,{number}" for number in rows.loan], who=[f"person {n}" for n in rows.loan])
    for first in range(0, len(rows), 4000):
        score(api, name, rows[first : first + 4000].to_parquet())
        tell(api, name, rows[first : first + 4000].to_parquet())
    tidy(api)  # which leaves the merged files to any request that still reads them
    path = f"/v1/models/{name}/served"
    erased = api.client.delete(path, params={"id": '["L,7", "L,9000", "nobody"]'}).json()
    assert (erased["rows"], erased["outcomes"]) == (2, 2)
    people = pd.concat(map(pd.read_parquet, files_in(place)))["sent.who"].dropna()
    assert sorted(people) == sorted(rows.who.drop([6, 8999]))
    assert api.get("/v1/audit", name=name)["items"][0]["detail"] == {"ids": 3}
    score(api, name, rows[6:7])
    assert [periods(api, name)[0][key] for key in ("n", "pending")] == [15_999, 1]
    for query in ("", "?all=true&id=1"):
        assert problem_of(api.client.delete(path + query))["code"] == "ambiguous_deletion"
    assert api.client.delete(f"{path}?all=true").json()["rows"] == 15_999
    assert (files_in(place), api.get(f"/v1/models/{name}/recording")["enabled"]) == ([], True)


def test_old_rows_expire_and_an_outcome_lasts_as_long_as_its_row(start, place):
    api = start()
    name, rows = recorded(api), applicants(10)
    score(api, name, rows)
    tell(api, name, rows)
    time.sleep(0.02)
    moment = time.time()
    score(api, name, rows[:3])
    api.client.app.state.runtime.services.recorder.flush()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("betaline.store.served.Recording.cutoff", moment)
        tidy(api)
    counts = api.get(f"/v1/models/{name}/recording")
    assert [counts[key] for key in ("rows", "outcomes", "with_outcome")] == [3, 3, 3]
    api.ok(f"/v1/models/{name}/recording", verb="PUT", enabled=True, days=1e-9)
    tidy(api)
    eventually(lambda: not files_in(place))


def test_the_record_goes_with_the_last_version(start, place):
    api = start()
    name = recorded(api)
    api.fit("logistic", "event ~ a", applicants(), name=name)
    score(api, name, applicants(5))
    assert api.client.delete(f"/v1/models/{name}@1").is_success and len(served(api, name)) == 5
    score(api, name, applicants(5))
    assert api.client.delete(f"/v1/models/{name}@2").is_success
    api.fit("logistic", "event ~ a", applicants(), name=name)
    assert (served(api, name), files_in(place), api.get(f"/v1/models/{name}/recording")["enabled"]) == ([], [], False)


def test_backup_restore_and_verify(start, place, tmp_path):
    api = start()
    name, rows = recorded(api), applicants(20)
    score(api, name, rows)
    tell(api, name, rows)
    assert betaline("backup", tmp_path / "backup", "--store", place["store"]).returncode == 0
    assert betaline("restore", tmp_path / "backup", "--store", tmp_path / "new").returncode == 0
    restored = start(store=str(tmp_path / "new"))
    assert (served(restored, name), periods(restored, name)) == (served(api, name), periods(api, name))
    assert betaline("verify", "--store", place["store"]).returncode == 0
    for file in files_in(place):
        file.write_bytes(b"damaged")
    run = betaline("verify", "--store", place["store"])
    assert run.returncode == 1 and f"served:{name}" in run.stdout + run.stderr
    problem_of(api.client.get(f"/v1/models/{name}/performance"), 409)
    assert api.client.delete(f"/v1/models/{name}/served?all=true").is_success
