"""A PostgreSQL that is frozen, pooled, shared with another application, or set up in an unusual way."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import psycopg
import pytest

from betaline.errors import UnavailableError
from betaline.store.registry import Registry
from tests import servers
from tests.support import LINE, betaline, codes, eventually, free_port, problem_of, running_server

pytestmark = pytest.mark.servers
FIT = {"name": "m", "family": "ols", "formula": "y ~ x", "data": LINE}


def with_an_alias(api):
    api.fit_line("m")
    api.ok("/v1/models/m/aliases/live", verb="PUT", version=1)
    assert api.served_by("m@live") == api.served_by("m@1")
    return api


def is_ready(api):
    return api.client.get("/readyz").is_success


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_frozen_database_is_down_until_it_thaws(postgres, tmp_path, is_pooled):
    with ExitStack() as stack:
        front = stack.enter_context(servers.PgBouncer(postgres)) if is_pooled else postgres
        url = postgres.new_database().replace(str(postgres.port), str(front.port), 1)
        api = with_an_alias(stack.enter_context(running_server(tmp_path, BETALINE_DATABASE_URL=url)))
        api.client.timeout = 30  # the freeze ends only when every call has been answered
        with front.frozen(), ThreadPoolExecutor(40) as pool:
            refusals = [pool.submit(api.client.get, path) for path in ["/v1/models", "/readyz"] * 15]
            refusals += [pool.submit(api.send, "/v1/models", **FIT) for _ in range(5)]
            for ref in ("m@1", "m@live"):
                answer = api.ok(f"/v1/models/{ref}/predict", data=LINE)
                assert (answer["model"], codes(answer)) == ("m@1", ["registry_unreachable"])
            assert api.client.get("/metrics").is_success
            assert {problem_of(each.result(), 503)["code"] for each in refusals} == {"store_unavailable"}
        eventually(lambda: is_ready(api))
        assert api.fit_line("m")["version"] == 2
        assert codes(api.ok("/v1/models/m@live/predict", data=LINE)) == []


def test_a_version_in_memory_predicts_if_the_registry_fails_halfway_through_a_request(start, monkeypatch):
    api = with_an_alias(start())
    api.fit_line("other")  # a change, after which a reference is looked up again

    def down(*_):
        raise UnavailableError("store_unavailable", "The database is down.")

    monkeypatch.setattr(Registry, "resolve", down)
    answer = api.ok("/v1/models/m@1/predict", data=LINE)
    assert (answer["model"], codes(answer)) == ("m@1", ["registry_unreachable"])
    api.refused("/v1/models/m@live/predict", 503, data=LINE)


def test_an_alias_is_trusted_only_as_long_as_the_setting_allows(postgres, start):
    api = with_an_alias(start(database_url=postgres.new_database(), stale_alias_seconds=0))
    with postgres.frozen():
        assert api.refused("/v1/models/m@live/predict", 503, data=LINE)["code"] == "store_unavailable"
        assert api.served_by("m@1") == "m@1"


def test_a_wait_for_another_writer_is_not_taken_for_a_hang(postgres, start):
    api = start(database_url=(url := postgres.new_database()))
    with psycopg.connect(url) as other, ThreadPoolExecutor(1) as pool:
        other.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"betaline")])
        fitting = pool.submit(api.fit_line, "m")
        time.sleep(5)  # longer than a silent database is waited for
        other.commit()
        assert fitting.result()["version"] == 1


def test_a_worker_that_dies_in_an_outage_is_replaced_after_it(postgres, tmp_path):
    def workers():
        children = psutil.Process(api.process.pid).children()
        return [each for each in children if each.status() != "zombie" and "spawn_main" in " ".join(each.cmdline())]

    with running_server(tmp_path, "--workers", "2", BETALINE_DATABASE_URL=postgres.new_database()) as api:
        eventually(lambda: api.log.read_text().count("startup complete") == 2)
        postgres.stop()
        try:
            workers()[0].kill()
            eventually(lambda: "worker_awaits_store" in api.log.read_text())
            assert api.client.get("/healthz").is_success
        finally:
            postgres.start()
        eventually(lambda: api.log.read_text().count("startup complete") == 3 and is_ready(api))
        assert (len(workers()), api.process.poll(), api.fit_line("m")["version"]) == (2, None, 1)


@pytest.mark.parametrize("revision", ["0001", "ab12cd"])
def test_another_applications_migrations_are_left_alone(postgres, start, revision):
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as other:
        other.execute("CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY)")
        other.execute("INSERT INTO alembic_version VALUES (%s)", [revision])
        start(database_url=url).fit_line("m")
        assert start(database_url=url).served_by("m") == "m@1"
        assert other.execute("SELECT * FROM alembic_version").fetchall() == [(revision,)]


def test_the_first_releases_revision_moves_to_our_own_table(postgres, start):
    start(database_url=(url := postgres.new_database())).fit_line("m")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ALTER TABLE betaline_version RENAME TO alembic_version")
        connection.execute("ALTER INDEX betaline_version_pkc RENAME TO alembic_version_pkc")
        connection.execute("UPDATE alembic_version SET version_num = '0001'")
        connection.execute("DELETE FROM identity WHERE id LIKE 'needs%'")
        connection.execute("DROP TABLE served_files, recordings")
        assert start(database_url=url).fit_line("m")["version"] == 2
        assert connection.execute("SELECT to_regclass('alembic_version')").fetchone() == (None,)


def test_another_applications_table_of_the_same_name_is_not_taken_over(postgres, tmp_path):
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as other:
        other.execute("CREATE TABLE jobs (title text)")
    run = betaline("serve", "--store", tmp_path, BETALINE_DATABASE_URL=url)
    assert (run.returncode, "'jobs' that are not Betaline's" in run.stderr) == (1, True)


def test_a_url_may_name_several_hosts(postgres, start):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},") + "?target_session_attrs=read-write"
    assert start(database_url=url).fit_line("m")["version"] == 1


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_the_databases_encoding_does_not_matter(postgres, start, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    start(database_url=url).fit_line("m", description="Größe 東京")
    assert start(database_url=url).get("/v1/models")["items"][0]["description"] == "Größe 東京"


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_schema_of_its_own_keeps_it_apart_from_another_applications_tables(postgres, start, is_pooled):
    direct = postgres.new_database()
    with ExitStack() as stack:
        other = stack.enter_context(psycopg.connect(direct, autocommit=True))
        other.execute("CREATE TABLE jobs (theirs int); CREATE SCHEMA ours")
        front = stack.enter_context(servers.PgBouncer(postgres)) if is_pooled else postgres
        url = direct.replace(str(postgres.port), str(front.port), 1)
        for version in (1, 2):  # the second start finds the tables of the first
            api = start(database_url=f"{url}?options=-csearch_path=ours")
            assert api.fit_line("m")["version"] == version
            assert api.served_by("m") == api.served_by(f"m@{version}")
        assert other.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall() == [("jobs",)]
        with psycopg.connect(url) as neighbour:
            assert "ours" not in neighbour.execute("SHOW search_path").fetchone()[0]
