"""What is recorded, however it is sent, and what happens when it cannot be."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from betaline.errors import UnavailableError
from tests.operations.served.support import applicants, periods, recorded, score, served, tell
from tests.support import arrow_stream, codes, eventually, problem_of, running_server

ROW = {"loan": 1, "a": 4.5, "g": "mid"}


def test_it_is_off_until_asked_for_and_audited(api):
    name = api.fit_line("unrecorded")["name"]
    path = f"/v1/models/{name}/recording"
    api.served_by(name)
    assert (api.get(path)["enabled"], api.get(path)["days"], served(api, name), periods(api, name)) == (
        False,
        400,
        [],
        [],
    )
    assert api.refused(f"/v1/models/{name}/outcomes", 409, data={"id": [1], "y": [2]})["code"] == "not_recorded"
    assert "Turn recording on" in api.refused(f"/v1/models/{name}/drift", data=f"served:{name}")["detail"]
    api.ok(path, verb="PUT", enabled=True, days=30)
    api.served_by(name)
    assert api.ok(path, verb="PUT", enabled=False)["days"] == 30
    api.served_by(name)
    assert [(row["x"], row["id"], row["version"]) for row in served(api, name)] == [(2, None, 1)]
    assert [change["action"] for change in api.get("/v1/audit", name=name)["items"]][:2] == ["recording.set"] * 2
    api.refused("/v1/models/absent/recording", 404, verb="PUT", enabled=True)
    api.refused(path, verb="PUT", enabled=True, days=0)


def test_every_way_of_sending_gives_the_same_record(api):
    name, rows = recorded(api, setting={"id": "loan"}), applicants(5)[["loan", "a", "g", "w"]]
    path = f"/v1/models/{name}/predict"
    expected = np.array(score(api, name, rows)["probabilities"])[:, 1]
    score(api, name, rows.to_dict("records"))
    score(api, name, rows.rename(columns={"a": "A"}).to_csv(index=False, sep=";", decimal=",").encode())
    score(api, name, rows.to_parquet())
    arrow = {"content-type": "application/vnd.apache.arrow.stream", "x-request-id": "by-arrow"}
    assert api.client.post(f"{path}?format=csv", content=arrow_stream(rows), headers=arrow).is_success
    kinds = {"loan": "INT64", "a": "FP64", "g": "BYTES", "w": "FP64"}
    inputs = [{"name": key, "shape": [5], "datatype": kind, "data": rows[key].tolist()} for key, kind in kinds.items()]
    api.ok(f"/v2/models/{name}/infer", inputs=inputs)
    score(api, name, api.upload(rows))  # these were not sent
    found = pd.DataFrame(served(api, name))
    assert list(found)[:5] == ["served_at", "request_id", "version", "id", "prediction"]
    wanted = pd.concat([rows.assign(id=rows.loan, prediction=expected)] * 6, ignore_index=True)
    pd.testing.assert_frame_equal(found[list(wanted)], wanted, check_dtype=False, rtol=1e-12)
    assert found.request_id.nunique() == 6 and found.request_id[20] == "by-arrow"


def test_rows_are_paged_filtered_and_downloaded(api):
    name, rows = recorded(api), applicants(50)
    score(api, name, rows)
    page = api.get(f"/v1/models/{name}/served", where='g == "mid" & served_at > "2020-01-01"', offset=2, limit=3)
    assert [row["id"] for row in page["rows"]] == rows.loan[rows.g == "mid"][2:5].tolist()
    assert (page["next_offset"], page["filtered"]) == (5, (rows.g != "mid").sum())
    assert len(pd.read_csv(io.BytesIO(api.client.get(f"/v1/models/{name}/served?format=csv").content))) == 50
    job = api.finished(
        api.start_job(f"/v1/models/{name}/score", data=f"served:{name}", output=f"{name}-again", id="id")
    )
    assert (job["state"], api.get(f"/v1/datasets/{name}-again")["model"]) == ("succeeded", f"{name}@1")
    again = api.get(f"/v1/datasets/{name}-again/rows")["rows"]
    assert [row["probability[1]"] for row in again] == pytest.approx([row["prediction"] for row in served(api, name)])


@pytest.mark.parametrize("apart", [False, True])
def test_callers_with_other_columns_and_types_break_nothing(api, apart):
    name = recorded(api)
    extras = [
        {"note": 1},
        {"note": "x", "version": 9},
        {"note": [1, {"b": 2}]},
        {"note": True, "a\0b": 1},
        {"big": 2**70},
        {"big": 0.5},
    ]
    for number, extra in enumerate(extras):
        score(api, name, [ROW | extra | {"loan": number if number % 2 else f"L{number}"}])
        if apart:
            served(api, name)
    score(api, name, [{"a": 1, "g": "new", "id": 7}], id=None, on_invalid="null")
    rows = served(api, name)
    assert [row["id"] for row in rows] == ["L0", "1", "L2", "3", "L4", "5", None]
    assert [row["note"] and row["note"].lower() for row in rows[:5]] == ["1", "x", '[1,{"b":2}]', "true", None]
    assert (rows[1]["sent_version"], rows[1]["version"], rows[4]["big"]) == (9, 1, str(2**70))
    assert (rows[6]["prediction"], rows[6]["sent_id"], rows[6]["g"]) == (None, 7, "new")
    assert api.ok(f"/v1/models/{name}/drift", data=f"served:{name}")["rows"]["used"] == 7


def test_an_input_keeps_a_name_that_the_record_would_take(api):
    data = applicants().rename(columns={"a": "version"})
    name = api.fit("ols", "amount ~ version", data)["name"]
    api.ok(f"/v1/models/{name}/recording", verb="PUT", enabled=True)
    score(api, name, data)
    assert api.ok(f"/v1/models/{name}/drift", data=f"served:{name}")["drift"][0]["psi"] == 0
    assert served(api, name)[0]["served_version"] == 1


def test_rows_past_the_buffer_are_counted_in_every_answer(start):
    api = start(recording_buffer_bytes=2000)
    name = recorded(api)
    score(api, name, [ROW])
    assert len(score(api, name, applicants(100))["predictions"]) == 100
    answers = [api.get(f"/v1/models/{name}/{route}") for route in ("recording", "served", "performance")]
    answers.append(tell(api, name, {"loan": [1], "event": [1]}))
    assert [answer["rows_lost"] for answer in answers] == [100] * 4
    answers.append(api.ok(f"/v1/models/{name}/drift", data=f"served:{name}"))
    assert all("rows_lost" in codes(answer) for answer in answers)
    assert 'betaline_served_rows_total{state="lost"} 100.0' in api.client.get("/metrics").text
    assert start().get(f"/v1/models/{name}/recording")["rows_lost"] == 100
    score(api, name, applicants(20_000).to_parquet())  # which writes its own rows
    assert api.get(f"/v1/models/{name}/recording")["rows"] == 20_001


def test_rows_wait_for_a_store_that_is_away_but_not_past_an_erasure(start, monkeypatch):
    api, other = start(), start()
    name = recorded(api)

    def refuse(*_, **__):
        raise UnavailableError("store_unavailable", "It is full.")

    with monkeypatch.context() as patch:
        patch.setattr("betaline.datasets.served.recorder.write_file", refuse)
        score(api, name, applicants(3))
        assert (served(api, name), api.get(f"/v1/models/{name}/served")["rows_lost"]) == ([], 3)
        assert other.client.delete(f"/v1/models/{name}/served?id=2").is_success
    score(api, name, [ROW | {"loan": 4}])
    assert [row["id"] for row in served(api, name)] == [1, 3, 4]
    assert api.get(f"/v1/models/{name}/served")["rows_lost"] == 0


def test_scopes(start):
    api = start(api_keys="p:predict,r:read,w:write")
    keys = {key: {"authorization": f"Bearer {key}"} for key in "prw"}
    api.client.headers.update(keys["w"])
    name = recorded(api)
    score(api, name, [ROW], headers=keys["p"])
    for route in ("recording", "served", "performance"):
        statuses = [api.client.get(f"/v1/models/{name}/{route}", headers=keys[key]).status_code for key in "pr"]
        assert statuses == [403, 200]
    for verb, route in (("PUT", "recording"), ("POST", "outcomes"), ("DELETE", "served?all=true")):
        problem_of(api.client.request(verb, f"/v1/models/{name}/{route}", headers=keys["r"]), 403)
    api.refused(f"/v1/models/{name}/predict", 403, data=f"served:{name}", headers=keys["p"])


def test_every_worker_records_and_sigterm_loses_nothing(start, place):
    with running_server(place["store"], "--workers", "2") as api:
        name = recorded(api)
        api.ok(f"/v1/models/{name}/aliases/live", verb="PUT", version=1)
        for number in range(20):
            score(api, f"{name}@live", [ROW | {"loan": number}])
        eventually(lambda: len(served(api, name)) == 20)
        lines = [json.loads(line) for line in api.log.read_text().splitlines()]
        assert [line["model"] for line in lines if line.get("path", "").endswith("/predict")] == [f"{name}@1"] * 20
        for number in range(20, 40):
            score(api, name, [ROW | {"loan": number}])
    assert sorted(row["id"] for row in served(start(), name)) == list(range(40))
