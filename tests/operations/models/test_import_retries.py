"""Import honours Idempotency-Key, as a fit does."""

from tests.support import LINE, new_name, path_of, problem_of


def test_a_retried_import_makes_one_version(start):
    api = start()
    name, headers = new_name(), {"Idempotency-Key": "once"}
    given = {"name": name, "family": "ols", "coefficients": {"Intercept": 1, "x": 2}}
    exported = api.get(f"{path_of(api.fit('ols', 'y ~ x', LINE))}/export") | {"name": f"{name}-copy"}
    for body in (given, exported):
        first, again = (api.client.post("/v1/models/import", json=body, headers=headers) for _ in range(2))
        assert (again.status_code, again.json()) == (201, first.json())
        assert [each.headers.get("idempotent-replayed") for each in (first, again)] == [None, "true"]
        other = api.client.post("/v1/models/import", json=body | {"description": "other"}, headers=headers)
        assert problem_of(other, 409)["code"] == "idempotency_key_reused"
        assert api.client.post("/v1/models/import", json=body).json()["version"] == 2
    assert api.store.orphans(0) == []
