import pickle
import pickletools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256

import joblib
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from betaline.errors import UnavailableError
from betaline.store import Store
from betaline.store.artifacts import DamagedArtifactError, load_artifact
from betaline.store.schema import metadata
from tests.support import new_name, problem_of

LINE = {"x": [1, 2, 3, 4], "y": [2, 4, 6, 9]}


def fit(api, name, formula="y ~ x", **fields):
    return api.fit("ols", formula, LINE, name=name, **fields)


def served_by(api, ref):
    return api.ok(f"/v1/models/{ref}/predict", data={"x": [2]})["model"]


def test_versions_aliases_and_deletion(api):
    name = new_name()
    response = api.send("/v1/models", name=name, family="ols", formula="y ~ x", data=LINE)
    assert response.headers["location"] == f"/v1/models/{name}@1"
    assert [part.split(";")[0] for part in response.headers["server-timing"].split(", ")] == ["read", "fit", "store"]
    assert served_by(api, name) == f"{name}@1"
    fit(api, name)
    api.ok(f"/v1/models/{name}/aliases/live", verb="PUT", version=1)
    assert [served_by(api, name + at) for at in ("", "@latest", "@live")] == [
        f"{name}@{number}" for number in (2, 2, 1)
    ]
    assert api.get(f"/v1/models/{name}@1")["aliases"] == ["live"]
    problem_of(api.client.delete(f"/v1/models/{name}"), 422)
    problem_of(api.client.delete(f"/v1/models/{name}?all=true"), 409)
    problem_of(api.client.delete(f"/v1/models/{name}@1"), 409)
    assert api.client.delete(f"/v1/models/{name}/aliases/live").status_code == 204
    assert api.client.delete(f"/v1/models/{name}?all=true").status_code == 204
    assert api.refused(f"/v1/models/{name}/predict", 404, data=LINE)["code"] == "model_not_found"
    assert fit(api, name)["version"] == 3


@pytest.mark.parametrize(("alias", "version", "status"), [("latest", 1, 422), ("3", 1, 422), ("live", 9, 404)])
def test_bad_aliases(api, alias, version, status):
    name = fit(api, new_name())["name"]
    api.refused(f"/v1/models/{name}/aliases/{alias}", status, verb="PUT", version=version)
    assert api.get(f"/v1/models/{name}")["aliases"] == []


def test_paging(start):
    api = start()
    for name in ("c", "a", "b", "a", "a"):
        fit(api, name)
    first = api.get("/v1/models", limit=2)
    second = api.get("/v1/models", limit=2, cursor=first["next_cursor"])
    assert [(item["name"], item["version"]) for item in first["items"] + second["items"]] == [
        ("a", 3),
        ("b", 1),
        ("c", 1),
    ]
    assert second["next_cursor"] is None
    assert [item["version"] for item in api.get("/v1/models/a/versions", cursor="1")["items"]] == [2, 3]


def test_a_retry_returns_the_first_version(api):
    name, key = new_name(), {"Idempotency-Key": "k"}
    assert fit(api, name, headers=key) == fit(api, name, headers=key)
    problem = api.refused("/v1/models", 409, name=name, family="ols", formula="y ~ 1", data=LINE, headers=key)
    assert problem["code"] == "idempotency_key_reused"
    assert fit(api, name)["version"] == 2


def test_concurrent_fits_on_two_workers(server):
    name = new_name()
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda _: fit(server, name)["version"], range(16)))
        retries = set(pool.map(lambda _: fit(server, name, headers={"Idempotency-Key": "k"})["version"], range(8)))
        assert sorted(versions) == list(range(1, 17))
        assert retries == {17}
        for version in (3, 9):
            server.ok(f"/v1/models/{name}/aliases/live", verb="PUT", version=version)
            assert set(pool.map(lambda _: served_by(server, f"{name}@live"), range(24))) == {f"{name}@{version}"}


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()])
def test_a_damaged_artifact_spoils_only_its_version(start, tmp_path, damage):
    fit(start(), "m")
    damage(next((tmp_path / "store/artifacts").iterdir()))
    api = start()
    fit(api, "m")
    assert api.refused("/v1/models/m@1/predict", 409, data=LINE)["code"] == "artifact_damaged"
    assert served_by(api, "m") == "m@2"
    assert len(api.get("/v1/models/m/versions")["items"]) == 2
    assert api.client.delete("/v1/models/m@1").status_code == 204


def test_an_artifact_holds_builtins_and_no_rows(start, tmp_path, data):
    api = start()
    api.fit("ols", "amount ~ a + g", data, name="m")
    path = next((tmp_path / "store/artifacts").iterdir())
    assert joblib.load(path)["family"] == "ols"
    assert not any("GLOBAL" in opcode.name for opcode, _, _ in pickletools.genops(path.read_bytes()))
    assert data.a.to_numpy()[:1].tobytes() not in path.read_bytes()
    assert len(list((tmp_path / "store/training").iterdir())) == 1
    api.client.delete("/v1/models/m@1")
    assert not list((tmp_path / "store").glob("*/*"))


def test_an_artifact_that_names_code_is_refused_even_with_the_right_checksum():
    content = pickle.dumps({"family": print})
    with pytest.raises(DamagedArtifactError, match="refers to code"):
        load_artifact(content, sha256(content).hexdigest())


def test_the_cache_stays_within_its_bound(start):
    api = start(model_cache_bytes=60_000)
    assert [served_by(api, fit(api, name)["name"]) for name in "abcda"] == ["a@1", "b@1", "c@1", "d@1", "a@2"]
    assert len(api.client.app.state.runtime.services._loaded) == 2


def test_migrations_build_the_declared_schema(tmp_path):
    with closing(Store(tmp_path)) as store, store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_store_is_refused(tmp_path):
    Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "registry.sqlite3")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="newer release"):
        Store(tmp_path)


def test_readiness_checks_the_store(start, tmp_path):
    api = start()
    assert api.get("/readyz")["status"] == "ok"
    (tmp_path / "store/artifacts").rmdir()
    assert problem_of(api.client.get("/readyz"), 503)["code"] == "store_unavailable"
    assert (
        api.refused("/v1/models", 503, name="m", family="ols", formula="y ~ x", data=LINE)["code"]
        == "store_unavailable"
    )
    assert api.get("/v1/models")["items"] == []
