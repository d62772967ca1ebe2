"""Requests that share a run of their plan get the answers that they would get alone."""

import asyncio

import httpx
import pytest

from betaline.api.scheduling import batching
from tests.support import eventually, mixed_data, path_of

DATA = mixed_data()
RECORDS = DATA[["a", "b", "g", "k", "years"]][:24].to_dict("records")
EXPLAINED = {"interval": "confidence", "include": ["reasons", "contributions"], "id": "k"}


@pytest.fixture
def shared(monkeypatch, quiet_registry):
    """Whether each request of a batch took its answer from it."""
    found = []

    def watched(*arguments):
        shares = score_together(*arguments)
        found.extend(share is not None for share in shares)
        return shares

    score_together = batching.score_together
    monkeypatch.setattr(batching, "score_together", watched)
    return found


def at_once(api, model, bodies):
    async def send():
        transport = httpx.ASGITransport(api.client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as each:
            path = f"{path_of(model)}/predict"
            headers = ({"x-request-id": f"r{number}"} for number in range(len(bodies)))
            return await asyncio.gather(*(each.post(path, json=body, headers=next(headers)) for body in bodies))

    return [response.content for response in api.client.portal.call(send)]


def in_turn(api, model, bodies):
    return [api.client.post(f"{path_of(model)}/predict", json=body).content for body in bodies]


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("logistic", "event ~ ns(impute(a), df=4) + b * g", EXPLAINED | {"threshold": 0.3}),
        ("ols", "log(amount) ~ poly(a, 3) + b + g", {"interval": "prediction", "include": ["reasons"]}),
        ("poisson", "count ~ a + g + offset(log(years))", {"interval": "prediction", "counts": [0, 1]}),
        ("ols", "amount ~ a + b + (1 | g)", EXPLAINED),
        ("ols", "amount ~ a + b | g", EXPLAINED),
        ("softmax", "kind ~ a + b + g", {"include": ["link", "odds"]}),
    ],
)
def test_the_same_bytes(api, shared, family, formula, options):
    model = api.fit(family, formula, DATA)
    bodies = [{"data": RECORDS[start : start + 1 + start % 2], **options} for start in range(len(RECORDS))]
    assert in_turn(api, model, bodies) == at_once(api, model, bodies)
    assert sum(shared) > len(bodies) / 2


@pytest.mark.parametrize("on_invalid", ["error", "null"])
@pytest.mark.parametrize("odd", [{"a": 1e3}, {"b": None}, {"g": "new"}, {"b": "12"}, {"a": ...}])
def test_one_callers_rows_do_not_touch_anothers_answer(api, shared, odd, on_invalid):
    model = api.fit("logistic", "event ~ impute(a) + b + g", DATA)
    record = {name: cell for name, cell in (RECORDS[0] | odd).items() if cell is not ...}
    bodies = [{"data": [each], "on_invalid": on_invalid} for each in (*RECORDS[:3], record, *RECORDS[3:6])]
    assert in_turn(api, model, bodies) == at_once(api, model, bodies)
    assert not shared[3]


def test_each_request_is_recorded_with_its_own_rows(api, shared):
    model = api.fit("ols", "amount ~ a + g", DATA)
    path = f"/v1/models/{model['name']}"
    api.ok(f"{path}/recording", verb="PUT", enabled=True)
    expected = api.predict(model, RECORDS[:5])["predictions"]
    at_once(api, model, [{"data": [record]} for record in RECORDS[:5]])
    rows = eventually(lambda: (found := api.get(f"{path}/served")["rows"])[9:] and found)
    served = {row["request_id"]: (row["a"], row["prediction"]) for row in rows}
    assert [served[f"r{at}"] for at in range(5)] == [(RECORDS[at]["a"], expected[at]) for at in range(5)]
    assert shared == [True] * 5
