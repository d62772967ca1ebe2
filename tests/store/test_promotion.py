"""`replaces` makes a promotion conditional, on every kind of store."""

from concurrent.futures import ThreadPoolExecutor

LIVE = "/v1/models/line/aliases/live"


def test_an_alias_moves_only_from_the_version_expected(start):
    api = start()
    for _ in range(2):
        api.fit_line("line")
    assert "does not exist" in api.refused(LIVE, 409, verb="PUT", version=1, replaces=2)["detail"]
    api.ok(LIVE, verb="PUT", version=1, replaces=0)
    changes = api.get("/v1/audit")["items"]
    for stale in (0, 2):
        assert api.refused(LIVE, 409, verb="PUT", version=2, replaces=stale)["code"] == "alias_moved"
    assert api.served_by("line@live") == "line@1"
    assert api.get("/v1/audit")["items"] == changes
    assert api.ok(LIVE, verb="PUT", version=2, replaces=1)["previous_version"] == 1


def test_one_promotion_wins_a_race_between_replicas(start):
    replicas = [start(), start()]
    versions = [replicas[0].fit_line("line")["version"] for _ in range(9)][1:]

    def promote(version):
        return replicas[version % 2].send(LIVE, verb="PUT", version=version, replaces=1).status_code

    for _ in range(3):
        replicas[0].ok(LIVE, verb="PUT", version=1)
        with ThreadPoolExecutor(len(versions)) as pool:
            statuses = list(pool.map(promote, versions))
        assert sorted(statuses) == [200] + [409] * 7
        assert {api.served_by("line@live") for api in replicas} == {f"line@{versions[statuses.index(200)]}"}
