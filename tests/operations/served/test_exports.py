"""A model that is moved to another server can be watched there."""

import pytest

from tests.operations.served.support import applicants, periods, score
from tests.support import assert_same, new_name


@pytest.mark.parametrize(("family", "formula"), [("logistic", "event ~ a + k + g"), ("softmax", "kind ~ a + C(k)")])
def test_an_export_carries_its_origin_and_what_drift_needs(api, data, family, formula):
    staged, name, rows = api.fit(family, formula, data), new_name(), applicants()
    exported = api.get(f"/v1/models/{staged['name']}/export")
    api.ok(f"/v1/models/import?name={name}", **exported)
    assert exported["origin"] == {"model": f"{staged['name']}@1", "created_at": staged["created_at"]}
    assert api.get(f"/v1/models/{name}/export") == exported | {"name": name}
    drift = api.ok(f"/v1/models/{name}/drift", data=rows)
    assert_same(drift, api.ok(f"/v1/models/{staged['name']}/drift", data=rows) | {"model": f"{name}@1"})
    api.ok(f"/v1/models/{name}/recording", verb="PUT", enabled=True)
    score(api, name, rows)
    assert periods(api, name)[0]["psi"] == pytest.approx(drift["drift"][-1]["psi"])
    first, *others = exported["baseline"]
    for baseline in (others, [first | {"counts": [1]}, *others], [first | {"breaks": first["breaks"][::-1]}, *others]):
        api.refused("/v1/models/import", **exported | {"baseline": baseline})
