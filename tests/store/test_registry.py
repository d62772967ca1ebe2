import io
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256

import joblib
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from betaline.errors import UnavailableError
from betaline.settings import Settings
from betaline.store import Store
from betaline.store.artifacts import DamagedArtifactError, load_artifact
from betaline.store.schema import metadata
from tests.support import LINE, eventually, new_name, problem_of


@pytest.fixture
def api(start):
    return start()


def test_versions_aliases_and_deletion(api):
    name = new_name()
    response = api.send("/v1/models", name=name, family="ols", formula="y ~ x", data=LINE)
    assert response.headers["location"] == f"/v1/models/{name}@1"
    parts = [part.split(";")[0] for part in response.headers["server-timing"].split(", ")]
    assert parts == ["read", "fit", "store", "receive", "queue", "parse", "other"]
    assert api.served_by(name) == f"{name}@1"
    api.fit_line(name)
    api.ok(f"/v1/models/{name}/aliases/live", verb="PUT", version=1)
    assert [api.served_by(name + at) for at in ("", "@latest", "@live")] == [f"{name}@{number}" for number in (2, 2, 1)]
    assert api.get(f"/v1/models/{name}@1")["aliases"] == ["live"]
    problem_of(api.client.delete(f"/v1/models/{name}"), 422)
    problem_of(api.client.delete(f"/v1/models/{name}?all=true"), 409)
    problem_of(api.client.delete(f"/v1/models/{name}@1"), 409)
    assert api.client.delete(f"/v1/models/{name}/aliases/live").status_code == 204
    assert api.client.delete(f"/v1/models/{name}?all=true").status_code == 204
    assert api.refused(f"/v1/models/{name}/predict", 404, data=LINE)["code"] == "model_not_found"
    assert api.fit_line(name)["version"] == 3


@pytest.mark.parametrize(("alias", "version", "status"), [("latest", 1, 422), ("3", 1, 422), ("live", 9, 404)])
def test_bad_aliases(api, alias, version, status):
    name = api.fit_line(new_name())["name"]
    api.refused(f"/v1/models/{name}/aliases/{alias}", status, verb="PUT", version=version)
    assert api.get(f"/v1/models/{name}")["aliases"] == []


def test_paging(start):
    api = start()
    for name in ("c", "a", "b", "a", "a"):
        api.fit_line(name)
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
    assert api.fit_line(name, headers=key) == api.fit_line(name, headers=key)
    problem = api.refused("/v1/models", 409, name=name, family="ols", formula="y ~ 1", data=LINE, headers=key)
    assert problem["code"] == "idempotency_key_reused"
    assert api.fit_line(name)["version"] == 2


def test_concurrent_fits_on_two_workers(server):
    name = new_name()
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda _: server.fit_line(name)["version"], range(16)))
        retries = set(pool.map(lambda _: server.fit_line(name, headers={"Idempotency-Key": "k"})["version"], range(8)))
        assert sorted(versions) == list(range(1, 17))
        assert retries == {17}
        for version in (3, 9):
            server.ok(f"/v1/models/{name}/aliases/live", verb="PUT", version=version)
            assert set(pool.map(lambda _: server.served_by(f"{name}@live"), range(24))) == {f"{name}@{version}"}


def stored_files(api, folder):
    return [key for key, _ in api.store.files.listing(folder)]


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_damaged_artifact_spoils_only_its_version(api, start, is_lost):
    api.fit_line("m")
    (key,) = stored_files(api, "artifacts")
    api.store.files.delete(key)
    if not is_lost:
        with api.store.files.writing(key) as path:
            path.write_bytes(b"something else")
    api = start()
    api.fit_line("m")
    assert api.refused("/v1/models/m@1/predict", 409, data=LINE)["code"] == "artifact_damaged"
    assert api.served_by("m") == "m@2"
    assert len(api.get("/v1/models/m/versions")["items"]) == 2
    assert api.client.delete("/v1/models/m@1").status_code == 204


def test_an_artifact_holds_builtins_and_no_rows(api, data):
    api.fit("ols", "amount ~ a + g", data, name="m")
    with api.store.files.open(*stored_files(api, "artifacts")) as file:
        content = file.read()
    assert joblib.load(io.BytesIO(content))["family"] == "ols"
    assert not any("GLOBAL" in opcode.name for opcode, _, _ in pickletools.genops(content))
    assert data.a.to_numpy()[:1].tobytes() not in content
    assert len(stored_files(api, "training")) == 1
    api.client.delete("/v1/models/m@1")
    assert stored_files(api, "artifacts") + stored_files(api, "training") == []


def test_an_artifact_that_names_code_is_refused_even_with_the_right_checksum():
    content = pickle.dumps({"family": print})
    with pytest.raises(DamagedArtifactError, match="refers to code"):
        load_artifact(content, sha256(content).hexdigest())


def test_the_cache_stays_within_its_bound(start):
    api = start(model_cache_bytes=60_000)
    assert [api.served_by(api.fit_line(name)["name"]) for name in "abcda"] == ["a@1", "b@1", "c@1", "d@1", "a@2"]
    assert len(api.client.app.state.runtime.services._loaded) == 2


def test_deleted_models_leave_the_cache_of_every_replica(api, start):
    services = api.client.app.state.runtime.services
    assert [api.served_by(api.fit_line(name)["name"]) for name in "ab"] == ["a@1", "b@1"]
    start().client.delete("/v1/models/a@1")
    services.forget_deleted()
    assert [document.name for document, _, _ in services._loaded.values()] == ["b"]


def test_migrations_build_the_declared_schema(api):
    with api.store.database.reading() as connection:
        options = {"version_table": "betaline_version", "include_name": lambda name, *_: name != "alembic_version"}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []


def test_a_newer_store_is_refused_untouched(place, tmp_path):
    with closing(Store(Settings(**place))) as store, store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE betaline_version SET version_num = '9999'")
    before = {path: path.read_bytes() for path in tmp_path.glob("store/*")}
    for _ in range(2):
        with pytest.raises(UnavailableError, match="newer release"):
            Store(Settings(**place))
    assert {path: path.read_bytes() for path in tmp_path.glob("store/*")} == before


def test_the_audit_trail_holds_each_change_and_no_refusal(start):
    api = start(api_keys="other:read,mine:write")
    api.client.headers.update({"Authorization": "Bearer mine", "X-Request-ID": "deploy-7"})
    for _ in range(2):
        api.fit_line("m", headers={"Idempotency-Key": "k"})
    api.ok("/v1/models/m/aliases/live", verb="PUT", version=1)
    problem_of(api.client.delete("/v1/models/m@1"), 409)
    api.upload(LINE, name="rows")
    for path in ("models/m/aliases/live", "models/m@1"):
        api.client.delete(f"/v1/{path}")
    first = api.get("/v1/audit", name="m", limit=3)
    entries = first["items"] + api.get("/v1/audit", name="m", cursor=first["next_cursor"])["items"]
    assert [entry["action"] for entry in entries] == ["model.delete", "alias.delete", "alias.set", "model.fit"]
    assert {(entry["actor"], entry["request_id"]) for entry in entries} == {("key-2", "deploy-7")}
    assert len(api.get("/v1/audit")["items"]) == 5


def test_only_old_files_of_this_registry_that_nothing_names_are_removed(api, start):
    api.fit_line("m")
    (named,), orphan, foreign = stored_files(api, "artifacts"), api.store.new_key("artifacts"), "artifacts/notes"
    for key in (orphan, foreign):
        with api.store.files.writing(key) as path:
            path.write_bytes(b"x")
    assert api.store.orphans(3600) == []
    start(orphan_seconds=0)
    eventually(lambda: orphan not in stored_files(api, "artifacts"))
    assert set(stored_files(api, "artifacts")) == {named, foreign}


@pytest.mark.parametrize("text", ["%00", "%27%3B--", "%F0%9F%98%80", "m@%00", "m@99999999999999999999"])
def test_odd_names_are_simply_unknown(api, text):
    api.fit_line("m", description="a\0b", tags={"k\0": "\0"})
    assert api.get("/v1/models")["items"][0]["description"] == "a\0b"
    for path in (f"models/{text}", f"datasets/{text}", f"jobs/{text}", f"models/{text}/versions"):
        assert api.client.get(f"/v1/{path}").status_code in (404, 422)
    assert api.client.get(f"/v1/models?cursor={text}").status_code == 200
