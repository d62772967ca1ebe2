"""`betaline backup`, `restore` and `verify`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from betaline.settings import Settings
from betaline.store import Store
from betaline.store.copying import copy_store
from tests.support import LINE, betaline, environment_of, path_of


def everything(api, model):
    paths = ["/v1/models", "/v1/audit", "/v1/datasets", "/v1/datasets/rows/rows", f"{path_of(model)}/residuals"]
    return [*map(api.get, paths), api.get("/v1/models/m@live")]


def test_an_embedded_store_is_restored_whole(start, place, tmp_path, data):
    original = start(store=str(tmp_path / "original"), database_url=None)
    model = original.fit("logistic", "event ~ a + g", data, name="m")
    original.fit_line("m")
    original.client.delete("/v1/models/m@2")
    original.ok("/v1/models/m/aliases/live", verb="PUT", version=1)
    original.upload(data, name="rows")
    assert betaline("backup", tmp_path / "copy", "--store", tmp_path / "original").returncode == 0
    assert "1 version(s) and 1 dataset(s)" in betaline("restore", tmp_path / "copy", **environment_of(place)).stdout
    restored = start()
    assert everything(restored, model) == everything(original, model)
    assert restored.fit_line("m")["version"] == 3
    again = betaline("restore", tmp_path / "copy", **environment_of(place))
    assert (again.returncode, "has been used" in again.stderr) == (1, True)
    assert restored.served_by("m") == "m@3"


def test_backup_and_verify_while_the_store_changes(start, place, tmp_path):
    api, done = start(), threading.Event()

    def churn():
        while not done.wait(0.02):
            version = api.fit_line("m")["version"]
            api.client.delete(f"/v1/models/m@{version - 3}")
            api.upload(LINE, name="rows")

    api.fit_line("m")
    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        runs = [betaline(*command, **environment_of(place)) for command in (["backup", tmp_path / "copy"], ["verify"])]
        done.set()
        churning.result()
    runs.append(betaline("verify", "--store", tmp_path / "copy"))
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 3
    assert start(store=str(tmp_path / "copy"), database_url=None).served_by("m")


@pytest.mark.parametrize(
    "damage", [lambda old: old[:500] + b"?" + old[501:], lambda old: old.replace(b"years", b"yearz")]
)
def test_verify_and_backup_name_what_is_damaged(start, place, tmp_path, data, damage):
    api = start()
    api.fit_line("m")
    api.upload(data, name="rows")
    ((key, _),) = api.store.files.listing("datasets")
    with api.store.files.open(key) as file:
        content = damage(file.read())
    with api.store.files.writing(key) as path:
        path.write_bytes(content)
    run = betaline("verify", **environment_of(place))
    assert run.returncode == betaline("backup", tmp_path / "copy", **environment_of(place)).returncode == 1
    assert run.stdout.splitlines() == [
        f"dataset rows: The file {key} is damaged.",
        "1 of 2 versions, datasets and results are whole.",
    ]
    assert api.refused("/v1/models", 409, name="m", family="ols", target="a", data="rows")["code"] == "dataset_damaged"


def test_an_empty_registry_is_no_store_to_verify_or_back_up(place, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/registry.sqlite3").touch()
    for command in (["verify"], ["backup", tmp_path / "copy"], ["verify"]):
        run = betaline(*command, **environment_of(place))
        assert (run.returncode, "holds no Betaline registry" in run.stderr) == (1, True)


@pytest.mark.parametrize("is_marked", [True, False], ids=["this release's", "the first release's"])
def test_an_interrupted_backup_is_refused(start, place, tmp_path, monkeypatch, is_marked):
    original = start(store=str(tmp_path / "original"), database_url=None)
    original.fit_line("m")

    def interrupt(*_):
        raise KeyboardInterrupt

    with closing(Store(Settings(store=str(tmp_path / "copy")))) as copy, pytest.raises(KeyboardInterrupt):
        monkeypatch.setattr(copy.database, "writing", interrupt)
        copy_store(original.store, copy)
    if not is_marked:
        (tmp_path / "copy/unfinished-copy").unlink()
    run = betaline("restore", tmp_path / "copy", **environment_of(place))
    assert (run.returncode, "is incomplete" in run.stderr) == (1, True)
    assert betaline("restore", tmp_path / "original", **environment_of(place)).returncode == 0
