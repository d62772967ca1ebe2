"""A model fitted on a dataset keeps its rows by sharing the dataset's files."""

import numpy as np
import pandas as pd
import pytest

from betaline.datasets.training import RowsInMemory, StreamedRows
from betaline.operations.verify import inspect_store
from betaline.settings import Settings
from betaline.store import Store
from betaline.store.copying import copy_store
from tests.support import LINE, path_of

FORMULA = "y ~ x + g + C(code)"


@pytest.fixture(params=["in memory", "streamed"])
def api(request, start):
    return start(stream_from_bytes=1) if request.param == "streamed" else start()


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=60).round(3), "g": random.choice(["a", "b", "?"], 60)})
    return frame.assign(code=random.integers(3, size=60), y=frame.x + random.normal(size=60), id=range(60))


def files(store, folder):
    return [key for key, _ in store.files.listing(folder)]


def faults(api):
    return {name: fault for name, fault in inspect_store(api.client.app.state.runtime.services) if fault}


def residuals(api, model):
    return pd.DataFrame(api.get(f"{path_of(model)}/residuals")["residuals"])


def test_shared_rows_answer_as_a_copy_does(api, rows):
    name = api.upload_in_parts(rows, 25, lambda part, index: part.to_csv(index=index).encode())
    fields = {"na_values": ["?"], "where": "x > -1.5"}
    shared = api.fit("ols", FORMULA, name, **fields)
    copied = api.fit("ols", FORMULA, rows.to_csv(index=False).encode(), **fields)
    assert shared["data_kept"]
    assert shared["data_sha256"] == copied["data_sha256"]
    assert sorted(key.rpartition(".")[2] for key in files(api.store, "training")) == ["json", "parquet"]
    api.client.delete(f"/v1/datasets/{name}")
    pd.testing.assert_frame_equal(residuals(api, shared), residuals(api, copied))
    drifts = [api.ok(f"{path_of(model)}/drift", data=rows[:30])["drift"] for model in (shared, copied)]
    assert [item["psi"] for item in drifts[0]] == pytest.approx([item["psi"] for item in drifts[1]])
    assert api.client.get(f"{path_of(shared)}/residuals", params={"where": "id > 3"}).status_code == 422
    assert all("shared_files" not in item for item in api.get("/v1/models")["items"])


@pytest.mark.parametrize("change", ["replace", "extend", "delete"])
def test_a_file_goes_with_its_last_user(api, rows, change):
    name = api.upload(rows)
    (key,) = files(api.store, "datasets")
    first, second = (api.fit("ols", FORMULA, name) for _ in range(2))
    before = residuals(api, second)
    if change == "replace":
        api.upload(LINE, name=name)
    if change == "extend":
        api.ok(f"/v1/datasets/{name}/rows", data=rows[:5].assign(y=0.5), key="id")
    if change == "delete":
        api.client.delete(f"/v1/datasets/{name}")
    api.store.remove_retired(-5)
    assert api.store.orphans(-5) == []
    api.client.delete(path_of(first))
    pd.testing.assert_frame_equal(residuals(api, second), before)
    assert faults(api) == {}
    api.client.delete(f"/v1/datasets/{name}")
    assert files(api.store, "datasets") == [key]
    api.client.delete(path_of(second))
    assert files(api.store, "datasets") + files(api.store, "training") == []


def test_deleting_the_model_leaves_the_dataset(api, rows):
    name = api.upload(rows)
    api.client.delete(path_of(api.fit("ols", FORMULA, name)))
    assert len(api.get(f"/v1/datasets/{name}/rows")["rows"]) == len(rows)


def test_a_dataset_replaced_during_the_fit_is_copied(api, rows, monkeypatch):
    name = api.upload(rows)
    expected = api.fit("ols", FORMULA, rows)
    for kind in (RowsInMemory, StreamedRows):

        def train(self, original=kind.train):
            api.upload(LINE, name=name)
            return original(self)

        monkeypatch.setattr(kind, "train", train)
    model = api.fit("ols", FORMULA, name)
    api.store.remove_retired(-5)
    assert len(files(api.store, "datasets")) == 1
    assert [key.rpartition(".")[2] for key in files(api.store, "training")] == ["parquet", "parquet"]
    pd.testing.assert_frame_equal(residuals(api, model), residuals(api, expected))


def test_a_refused_fit_leaves_no_file(api, rows):
    for data in (rows, api.upload(rows)):
        assert api.fit_refused("ols", "y ~ x + I(2 * x)", data, strict=True)["code"] == "strict_warnings"
    assert files(api.store, "training") == []


@pytest.mark.parametrize("folder", ["datasets", "training"])
def test_backup_and_verify_know_of_shared_files(api, rows, tmp_path, folder):
    name = api.upload(rows)
    model = api.fit("ols", FORMULA, name, name="m")
    api.client.delete(f"/v1/datasets/{name}")
    (key,) = files(api.store, folder)
    backup = Store(Settings(store=str(tmp_path / "backup"), database_url=None))
    copy_store(api.store, backup)
    assert files(backup, folder) == [key]
    backup.close()
    with api.store.files.writing(key) as path:
        path.write_bytes(b"something else")
    assert faults(api) == {"m@1": f"The file {key} is damaged."}
    assert api.refused(f"{path_of(model)}/residuals", 409, verb="GET")["code"] == "data_damaged"


def test_a_restored_file_goes_once_it_is_replaced(start, rows, tmp_path):
    api = start()
    name = api.upload(rows)
    restored = Store(Settings(store=str(tmp_path / "restored"), database_url=None))
    copy_store(api.store, restored)
    restored.retire(name, restored.catalog.remove(name))
    restored.remove_retired(-5)
    assert files(restored, "datasets") + files(restored, "retired") == []
    restored.close()
