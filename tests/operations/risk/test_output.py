"""`output`: results that build up in a dataset, night after night."""

import threading

import pandas as pd
import pytest

from betaline.operations.risk import delivery
from tests.operations.risk.markets import BETAS, LOADINGS, dated, returns
from tests.operations.risk.test_pipelines import BACKTEST, MAIN, PORTFOLIO, REQUESTS, result_of
from tests.support import eventually, new_name


def rows_of(api, name):
    return pd.DataFrame(api.get(f"/v1/datasets/{name}/rows")["rows"])


@pytest.mark.parametrize("route", [route for route in REQUESTS if route != BACKTEST])
def test_a_new_night_adds_rows_and_a_rerun_changes_nothing(api, route):
    name = new_name()
    fields = REQUESTS[route] | {"output": name}
    first = api.ok(route, **fields, as_of="2024-02-22")
    second = api.ok(route, **fields, as_of="2024-02-23")
    count = len(first[MAIN[route]])
    assert first["output"] == second["output"] == {"dataset": name, "rows_added": count, "rows_replaced": 0}
    before = api.get(f"/v1/datasets/{name}")
    again = result_of(api, api.start_job(route, **fields, as_of="2024-02-25")).json()
    assert again["output"] == {"dataset": name, "rows_added": 0, "rows_replaced": count}
    assert api.get(f"/v1/datasets/{name}") == before
    stored = rows_of(api, name)
    expected = pd.DataFrame(first[MAIN[route]] + second[MAIN[route]])
    pd.testing.assert_frame_equal(stored[list(expected)], expected)
    assert list(stored.end) == ["2024-02-22"] * count + ["2024-02-23"] * count


def test_a_replaced_row_keeps_nothing_of_the_earlier_run(api):
    name = new_name()
    fields = REQUESTS[BETAS] | {"output": name}
    api.ok(BETAS, **fields)
    api.ok(BETAS, **fields, adjust="blume", intercept=True)
    latest = api.ok(BETAS, **fields, as_of="latest", half_life=20, assets=["B"])
    stored = rows_of(api, name)
    assert stored.beta[3] == latest["betas"][0]["beta"]
    assert list(stored.adjusted_beta.isna()) == list(stored.alpha.isna()) == [at == 3 for at in range(6)]


def test_names_that_look_like_numbers_or_missing_values_stay_names(api):
    name = new_name()
    table = returns().reset_index(drop=True).set_axis(["NA", "007", "7", "M"], axis=1)
    for _ in range(2):
        api.ok(BETAS, returns=table, market="M", window="all", output=name)
    assert rows_of(api, name)[["asset", "end"]].values.tolist() == [["NA", 300], ["007", 300], ["7", 300]]


def test_a_dataset_of_another_kind_is_left_alone(api):
    prices = api.upload(dated(returns()))
    loadings = api.ok(LOADINGS, **REQUESTS[LOADINGS], output=new_name())["output"]["dataset"]
    for name in (prices, loadings):
        before = api.get(f"/v1/datasets/{name}")
        assert api.refused(BETAS, 409, **REQUESTS[BETAS], output=name)["code"] == "output_mismatch"
        assert api.get(f"/v1/datasets/{name}") == before


def test_strict_stores_nothing(api):
    name = new_name()
    api.refused(BETAS, **REQUESTS[BETAS], output=name, strict=True)
    assert api.client.get(f"/v1/datasets/{name}").status_code == 404


def test_a_late_retry_does_not_undo_a_later_run(api):
    name = new_name()
    fields = REQUESTS[BETAS] | {"output": name, "headers": {"Idempotency-Key": "night"}}
    first = api.ok(BETAS, **fields)
    corrected = api.ok(BETAS, **REQUESTS[BETAS] | {"returns": dated(returns(seed=1))}, output=name)
    assert api.ok(BETAS, **fields) == first
    assert list(rows_of(api, name).beta) == [row["beta"] for row in corrected["betas"]]


@pytest.fixture
def held_back(monkeypatch):
    """Jobs wait just before they store, until the event is set."""
    reached, release, done = threading.Event(), threading.Event(), threading.Event()
    store_output = delivery.store_output

    def waiting(*arguments):
        reached.set()
        release.wait(60)
        try:
            store_output(*arguments)
        finally:
            done.set()

    monkeypatch.setattr(delivery, "store_output", waiting)
    yield reached, release, done
    release.set()


def test_storing_and_cancelling_need_write_and_a_cancelled_job_stores_nothing(start, held_back):
    api = start(api_keys="w:write,r:read")
    reached, release, done = held_back
    reader, writer = ({"Authorization": f"Bearer {key}"} for key in "rw")
    fields = REQUESTS[BETAS] | {"output": "betas"}
    api.ok(BETAS, **REQUESTS[BETAS], headers=reader)
    for headers in (reader, reader | {"Prefer": "respond-async"}):
        assert api.refused(BETAS, 403, **fields, headers=headers)["code"] == "insufficient_scope"
    job = api.start_job(BETAS, headers=writer, **fields).headers["location"]
    eventually(reached.is_set)
    assert api.client.delete(job, headers=reader).status_code == 403
    assert api.client.delete(job, headers=writer).json()["state"] == "cancelled"
    release.set()
    eventually(done.is_set)
    assert api.client.get("/v1/datasets/betas", headers=reader).status_code == 404


def of_book(*assets):
    holdings = {"asset": list(assets), "desk": [f"desk {asset}" for asset in assets], "value": [100.0] * len(assets)}
    return {"returns": dated(returns()), "market": "M", "risk_free_rate": 0, "holdings": holdings, "by": "desk"}


def test_several_tables_are_stored_and_a_sold_position_goes(api):
    output = {table: new_name() for table in ("holdings", "risk", "groups", "exposures")}
    nights = [api.ok(PORTFOLIO, **of_book("A", "B"), as_of=day, output=output) for day in ("2024-02-22", "2024-02-23")]
    nights[1] = api.ok(PORTFOLIO, **of_book("A", "C"), as_of="2024-02-23", output=output)
    assert {table: receipt["dataset"] for table, receipt in nights[1]["output"].items()} == output
    stored = {table: rows_of(api, name) for table, name in output.items()}
    assert list(stored["holdings"].end.str[-2:] + stored["holdings"].asset) == ["22A", "22B", "23A", "23C"]
    assert list(stored["groups"]["name"].str[-1]) == list("ABAC")
    assert list(stored["risk"].value_at_risk) == [night["risk"]["value_at_risk"] for night in nights]
    assert list(stored["exposures"].exposure) == [night["exposures"][0]["exposure"] for night in nights]


def test_a_backtests_days_are_kept_by_date_and_its_summary_by_its_end(api):
    output = {table: new_name() for table in ("days", "summary", "tests")}
    for end in ("2024-02-01", "2024-02-23", "2024-02-23"):
        answer = api.ok(BACKTEST, **of_book("A"), end=end, output=output)
    assert rows_of(api, output["days"]).to_dict("records") == answer["days"]
    assert list(rows_of(api, output["summary"]).end) == ["2024-02-01", "2024-02-23"]
    assert len(rows_of(api, output["tests"])) == 4


def test_no_table_is_stored_if_one_cannot_be(api):
    name = new_name()
    for other, status in (({"risk": api.upload(dated(returns()))}, 409), ({"rsk": "x"}, 422), ({"risk": name}, 422)):
        api.refused(PORTFOLIO, status, **of_book("A"), output={"holdings": name} | other)
    assert api.client.get(f"/v1/datasets/{name}").status_code == 404
