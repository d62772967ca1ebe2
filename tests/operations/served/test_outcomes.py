"""Outcomes, performance, and served rows as a table."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from betaline.datasets.served.ids import NO_ID, keys_of
from betaline.datasets.served.joining import last_of_each
from tests.operations.served.support import applicants, periods, recorded, score, served, tell
from tests.support import assert_same, codes, figures

INPUTS = ["loan", "a", "b", "g", "w", "years"]


@given(st.lists(st.tuples(st.integers(-3, 4), st.integers(0, 3))))
def test_the_last_of_each_key_is_found(rows):
    keys, ranks = np.array(rows, dtype=np.int64).reshape(-1, 2).T.copy()
    last = {key: at for _, at, key in sorted((rank, at, key) for at, (key, rank) in enumerate(rows)) if key != NO_ID}
    found = last_of_each(keys, lambda: ranks)
    assert list(zip(*(each.tolist() for each in found), strict=True)) == sorted(last.items())


def test_ids_are_compared_as_text():
    texts = ["17", "017", "17.0", "-4", str(10**18), "ab", "ba", "é", None]
    keys = keys_of(pa.array(texts))
    assert len(set(keys)) == len(texts) and keys[-1] == NO_ID
    assert keys_of(pa.array([17, -4, 10**18, None])).tolist() == keys[[0, 3, 4, 8]].tolist()
    assert keys_of(pa.array(texts[::-1])).tolist() == keys[::-1].tolist()


def test_performance_counts_each_id_once_by_its_last_score(api):
    name, rows = recorded(api), applicants(400)
    api.fit("logistic", "event ~ a + b + g", applicants(300, 5), name=name)
    early = tell(api, name, rows[["loan", "event"]][:50].assign(event=0).to_csv(index=False).encode())
    assert (early["matched"], early["unmatched"]) == (0, 50)
    score(api, f"{name}@1", rows[INPUTS][:300])
    score(api, f"{name}@2", rows[INPUTS][200:].astype({"loan": str}))
    score(api, f"{name}@2", rows[INPUTS][:7], id=None)
    late = tell(api, name, pd.concat([rows[:350], applicants(2, first=1000)])[["loan", "event"]])
    assert (late["matched"], late["unmatched"], codes(late)) == (350, 2, ["served_without_id"])
    first, second = periods(api, name, period="day")
    for found, own in ((first, rows[:200]), (second, rows[200:350])):
        other = api.ok(f"/v1/models/{name}@{found['version']}/predict", data=api.upload(own))
        chances = np.array(other["probabilities"])[:, 1]
        expected = {"actual": own.event.sum(), "expected": chances.sum(), "auc": roc_auc_score(own.event, chances)}
        assert {key: found[key] for key in expected} == pytest.approx(expected)
        assert found["ratio"] == pytest.approx(own.event.sum() / chances.sum())
    assert [(row["n"], row["with_outcome"], row["pending"]) for row in (first, second)] == [
        (200, 200, 0),
        (207, 150, 50),
    ]
    assert first["psi"] == pytest.approx(api.ok(f"/v1/models/{name}@1/drift", data=rows[:200])["drift"][-1]["psi"])
    today = pd.Timestamp(first["period"])
    assert pd.Timestamp(periods(api, name, period="week")[0]["period"]) == today.to_period("W").start_time
    assert pd.Timestamp(periods(api, name)[0]["period"]) == today.replace(day=1)
    counts = api.get(f"/v1/models/{name}/recording")
    assert [counts[key] for key in ("rows", "outcomes", "with_outcome", "pending")] == [507, 352, 350, 50]
    assert api.client.delete(f"/v1/models/{name}@1").is_success
    assert periods(api, name, period="day") == [first | {"psi": None}, second]


@pytest.mark.parametrize(
    ("family", "formula", "fit", "asked", "metric"),
    [
        ("ols", "log(amount) ~ a", {}, {"back_transform": "median"}, "rmse"),
        ("poisson", "count ~ a", {"exposure": "years", "weights": "w"}, {}, "rmse"),
        ("logistic", "event ~ a", {"weights": "w", "positive_class": 0}, {}, "auc"),
        ("logistic", "cbind(count, k) ~ a", {}, {}, "auc"),
        ("qda", "event ~ a + b", {}, {}, "auc"),
        ("softmax", "kind ~ a + b", {}, {}, "accuracy"),
        ("perceptron", "event ~ a", {}, {}, "accuracy"),
    ],
)
def test_performance_agrees_with_an_evaluation_of_the_same_rows(api, family, formula, fit, asked, metric):
    name, rows = recorded(api, family, formula, **fit), applicants().assign(everyone="all")
    answer = score(api, name, rows[INPUTS], **asked)
    tell(api, name, rows)
    grouping = {} if metric == "accuracy" else {"by": "everyone"}
    evaluation = api.ok(f"/v1/models/{name}/evaluation", data=rows, **grouping)
    (found,) = periods(api, name)
    assert found[metric] == pytest.approx(evaluation["metrics"][metric])
    assert found["psi"] == pytest.approx(api.ok(f"/v1/models/{name}/drift", data=rows)["drift"][-1]["psi"])
    if grouping:
        (group,) = evaluation["groups"]
        assert (found["actual"], found["expected"]) == pytest.approx((group["actual"], group["expected"]))
    if metric != "auc":
        assert [row["prediction"] for row in served(api, name)] == answer["predictions"]
    assert_same(api.ok(f"/v1/models/{name}/evaluation", data=f"served:{name}")["metrics"], evaluation["metrics"])


@pytest.mark.parametrize(
    ("data", "code"),
    [
        ({"loan": [1, 2], "kind": ["ant", "dog"]}, "unknown_level"),
        ({"loan": [1, "1"], "kind": ["ant", "bee"]}, "duplicate_id"),
        ({"loan": [1, None], "kind": ["ant", "bee"]}, "missing_id"),
        ({"loan": ["1", " "], "kind": ["ant", "bee"]}, "missing_id"),
        ({"number": [1], "kind": ["ant"]}, "unknown_column"),
        ({"loan": [1], "sort": ["ant"]}, "unknown_column"),
    ],
)
def test_bad_outcomes_are_refused_whole(api, data, code):
    name = recorded(api, "softmax", "kind ~ a")
    assert api.refused(f"/v1/models/{name}/outcomes", data=data, id="loan")["code"] == code
    assert api.get(f"/v1/models/{name}/recording")["outcomes"] == 0


def test_a_missing_outcome_clears_nothing_and_a_sent_target_is_none(api):
    name = recorded(api, "softmax", "kind ~ a")
    score(api, name, {"loan": [1, 2], "a": [1, 2], "kind": ["cat", "cat"]})
    tell(api, name, {"loan": [1], "kind": ["ANT"]})
    assert tell(api, name, {"loan": [1], "kind": [None]})["skipped"] == 1
    assert [(row["kind"], row["outcome_kind"]) for row in served(api, name)] == [("cat", "ant"), ("cat", None)]
    assert api.ok(f"/v1/models/{name}/evaluation", data=f"served:{name}")["rows"]["used"] == 1


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("where", [None, "!is_missing(event) & a > 2"])
def test_a_refit_knows_its_served_training_rows(start, streamed, where):
    api = start(**({"stream_from_bytes": 0} if streamed else {}))
    name, rows = recorded(api), applicants(600)
    data, pair = f"served:{name}", [f"{name}@1", f"{name}@2"]
    score(api, name, rows[INPUTS][:400])
    tell(api, name, rows[:300])
    refit = api.ok(f"/v1/models/{name}/refit", data=data, where=where)
    is_fitted = (rows.index < 300) & ((rows.a > 2) | (where is None))
    assert figures(refit) == pytest.approx(figures(api.fit("logistic", "event ~ a + g", rows[is_fitted])))
    assert refit["source"]["dataset"] == data
    if where is None:
        assert api.refused("/v1/comparisons", models=pair, data=data)["code"] == "training_rows"
    score(api, name, pd.concat([rows[400:], rows[:40].assign(a=9.0)])[INPUTS])  # some of its own come again
    tell(api, name, rows)
    rows.loc[:39, "a"] = 9.0
    found = api.ok("/v1/comparisons", models=pair, data=data)
    assert (found["rows"]["in_training"], found["rows"]["used"]) == (is_fitted.sum(), (~is_fitted).sum())
    assert_same(found["differences"], api.ok("/v1/comparisons", models=pair, data=rows[~is_fitted])["differences"])
    assert api.ok(f"/v1/models/{name}/refit", where="TRUE")["rows"]["used"] == 600
    assert api.get(f"/v1/models/{name}@2/evaluation")["rows"]["used"] == is_fitted.sum()


def test_the_page(api):
    name, rows = recorded(api), applicants()
    path = f"/v1/models/{name}/performance?format=html"
    assert "No rows have been recorded" in api.client.get(path).text
    score(api, name, rows[INPUTS])
    tell(api, name, rows[:120])
    page = api.client.get(path).text
    assert all(words in page for words in ("80 outcomes still to come", "Volume", "Drift", "Actual against expected"))
    assert path in api.client.get(f"/ui/models/{name}").text


def test_a_model_with_lags_is_judged_by_what_it_served(api, series):
    name = api.fit("ols", "y ~ lag(y)", series)["name"]
    api.ok(f"/v1/models/{name}/recording", verb="PUT", enabled=True)
    sent = [[{"loan": day, "y": day}, {"loan": day + 1, "y": None}] for day in (0, 1)]
    forecasts = [score(api, name, rows)["predictions"][1] for rows in sent]
    assert tell(api, name, {"loan": [1, 2], "y": [1, 2]})["matched"] == 2
    (found,) = periods(api, name)
    assert (found["with_outcome"], found["expected"]) == (2, pytest.approx(sum(forecasts)))
    assert codes(api.get(f"/v1/models/{name}/performance")) == ["few_rows"]
    for route in ("evaluation", "drift", "diagnostics"):
        assert "not one series" in api.refused(f"/v1/models/{name}/{route}", data=f"served:{name}")["detail"]


def test_weights_that_come_with_the_outcomes_replace_those_that_were_served(api):
    name, rows = recorded(api, "ols", "b ~ a", weights="w"), applicants(60)
    scores = score(api, name, rows[["loan", "a"]][:30])["predictions"]
    scores += score(api, name, rows[["loan", "a", "w"]][30:].assign(w=[9.0] * 10 + [*rows.w[40:]]))["predictions"]
    tell(api, name, rows[["loan", "b", "w"]][:40])
    tell(api, name, rows[["loan", "b"]][40:])
    (found,) = periods(api, name)
    assert (found["actual"], found["expected"]) == pytest.approx((rows.w @ rows.b, rows.w @ scores))
    assert [row["w"] for row in served(api, name)] == pytest.approx(rows.w.tolist())
    refit = api.ok(f"/v1/models/{name}/refit", data=f"served:{name}")
    direct = api.fit("ols", "b ~ a", rows, weights="w")
    assert refit["coefficients"][1]["estimate"] == pytest.approx(direct["coefficients"][1]["estimate"])
    refused = api.refused(f"/v1/models/{name}/outcomes", data=rows[:1].assign(w=-1), id="loan")
    assert refused["code"] == "invalid_value"


def test_an_id_with_a_comma_is_erased_and_its_halves_are_not(api):
    name = recorded(api)
    score(api, name, applicants(4).assign(loan=["Smith, J", "Smith", "J", "K"]))
    for ids, left in (("Smith, J", ["Smith", "J", "K"]), ("Smith,K", ["J"])):
        assert api.client.delete(f"/v1/models/{name}/served", params={"id": ids}).status_code == 200
        assert [row["id"] for row in served(api, name)] == left


def test_screening_served_rows_leaves_out_the_records_own_columns(api):
    name, rows = recorded(api), applicants()
    score(api, name, rows[["loan", "a", "b", "g"]])
    tell(api, name, rows[["loan", "event"]])
    found = api.ok("/v1/screening", data=f"served:{name}", target="event")
    assert {column["name"] for column in found["candidates"] + found["set_aside"]} == {"loan", "a", "b", "g"}


def test_a_dot_on_served_rows_leaves_out_the_records_own_columns(api):
    name, rows = recorded(api), applicants()
    score(api, name, rows[["loan", "a", "b", "g"]])
    tell(api, name, rows[["loan", "event"]])
    for formula, more in (("event ~ . - loan - prediction", []), ("event ~ . - loan + prediction", ["prediction"])):
        model = api.fit("logistic", formula, f"served:{name}")
        assert [column["name"] for column in model["inputs"]] == ["a", "b", "g", *more]
