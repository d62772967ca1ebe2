import numpy as np
import pandas as pd
import pytest

from tests.support import mixed_data, path_of


def evaluation(api, model, data, **fields):
    return api.ok(f"{path_of(model)}/evaluation", data=data, **fields)


def test_groups_are_weighted_sums_by_a_column_outside_the_model(api, data):
    model = api.fit("poisson", "count ~ a", data, exposure="years", weights="w")
    new = mixed_data(seed=1)
    new.loc[:9, "g"] = None
    new.loc[10:14, "a"] = np.nan
    used = new.dropna(subset="a")
    terms = pd.DataFrame(
        {"weight": used.years, "actual": used["count"], "expected": api.predict(model, used)["predictions"]}
    )
    expected = terms.mul(used.w, axis=0).assign(n=1).groupby(used.g, dropna=False).sum()
    found = evaluation(api, model, new, by="g")["groups"]
    assert [row["name"] for row in found] == ["low", "mid", "top", None]
    np.testing.assert_allclose(pd.DataFrame(found)[expected.columns], expected)
    np.testing.assert_allclose([row["ratio"] for row in found], expected.actual / expected.expected)


def test_a_tariff_is_ranked_by_rate_and_its_cells_stay_together(api, data):
    model = api.fit("poisson", "count ~ g", data, exposure="years")
    cells = data.groupby("g")[["years", "count"]].sum()
    cells = cells.loc[(cells["count"] / cells.years).sort_values(ascending=False).index]
    answer = api.get(f"{path_of(model)}/evaluation")
    lift = pd.DataFrame(answer["lift"])
    assert lift.group.tolist() == [1, 2, 3]
    np.testing.assert_allclose(lift[["weight", "actual", "expected"]], cells[["years", "count", "count"]], rtol=1e-6)
    across, up = (np.append(0, cells[name].cumsum() / cells[name].sum()) for name in ("years", "count"))
    assert answer["metrics"]["gini"] == pytest.approx(2 * np.trapezoid(up, across) - 1)


@pytest.mark.parametrize("event", [0, 1])
def test_a_classifier_counts_its_event(api, data, event):
    model = api.fit("logistic", "event ~ a + g", data, positive_class=event)
    answer = api.get(f"{path_of(model)}/evaluation", by="g")
    events = (data.event == event).groupby(data.g).sum()
    assert [row["actual"] for row in answer["groups"]] == events.tolist()
    assert [row["ratio"] for row in answer["groups"]] == pytest.approx([1] * 3)
    chances = np.array(api.predict(model, data)["probabilities"])[:, event]
    top = np.argsort(-chances)[:30]
    hits = (data.event[top] == event).sum()
    expected = {
        "group": 1,
        "n": 30,
        "actual": hits,
        "expected": chances[top].sum(),
        "share_captured": hits / events.sum(),
    }
    assert {name: answer["lift"][0][name] for name in expected} == pytest.approx(expected)


def test_shares_are_counted_in_rows_and_summed_in_trials(api):
    data = {"x": [1, 2, 3, 4], "share": [0.1, 0.3, 0.5, 1.0], "trials": [10, 10, 20, 10]}
    answer = api.get(path_of(api.fit("logistic", "share ~ x", data, weights="trials")) + "/evaluation", by="x")
    assert [(row["n"], row["weight"], row["actual"]) for row in answer["lift"]] == [
        (1, 10, 10),
        (1, 20, 10),
        (1, 10, 3),
        (1, 10, 1),
    ]
    assert [row["actual"] for row in answer["groups"]] == [1, 3, 10, 10]


def test_held_out_predictions_are_grouped_with_their_own_rows(api, data):
    model = api.fit("poisson", "count ~ a", data, exposure="years")
    answer = evaluation(api, model, data, by="g", folds=3)
    assert [row["actual"] for row in answer["groups"]] == data.groupby("g")["count"].sum().tolist()
    assert sum(row["expected"] for row in answer["lift"]) == pytest.approx(
        sum(row["expected"] for row in answer["groups"])
    )


def test_a_target_that_can_be_negative_has_lift_but_no_shares(api, data):
    answer = api.get(path_of(api.fit("ols", "shift ~ a", data)) + "/evaluation")
    assert "gini" not in answer["metrics"]
    assert [(row["n"], row["share_captured"]) for row in answer["lift"]] == [(30, None)] * 10


def test_thresholds_follow_the_scores_of_a_rare_event(api):
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    data = pd.DataFrame({"x": x, "y": (0.4 * x + random.logistic(size=2000) > 4).astype(int)})
    model = api.fit("logistic", "y ~ x", data)
    rows = evaluation(api, model, data)["quantile_thresholds"]
    assert [row["flagged_share"] for row in rows] == pytest.approx([1 - row["quantile"] for row in rows])
    for row in rows[::8]:
        metrics = evaluation(api, model, data, threshold=row["threshold"])["metrics"]
        flagged = np.array(api.predict(model, data, threshold=row["threshold"])["predictions"])
        assert (row["precision"], row["recall"]) == pytest.approx((metrics["precision"], metrics["recall"]))
        assert flagged.mean() == pytest.approx(row["flagged_share"])


def test_what_by_cannot_do_is_refused(api, data):
    model = api.fit("ols", "amount ~ a", data)
    path = f"{path_of(model)}/evaluation"
    assert api.refused(path, data=mixed_data(1001), by="b")["code"] == "too_many_groups"
    assert api.refused(path, data=data, by="nowhere")["errors"][0]["field"] == "by"
    assert api.refused(f"{path}?format=csv", data=data, table="groups")["code"] == "option_not_applicable"
    response = api.client.get(path, params={"by": "g"})
    assert response.status_code == 422 and "POST" in response.json()["detail"]
    several = api.fit("softmax", "kind ~ a", data)
    assert api.refused(f"{path_of(several)}/evaluation", data=data, by="g")["code"] == "option_not_applicable"


def test_na_among_numbers_is_a_missing_group(api, data):
    model = api.fit("ols", "amount ~ a", data)
    file = b"amount,a,year\n10,5,2024\n11,6,NA\n9,4,2023\n8,4,\n"
    found = evaluation(api, model, file, by="year")["groups"]
    assert [(row["name"], row["n"]) for row in found] == [("2023", 1), ("2024", 1), (None, 2)]


def test_the_report_draws_them(api, data):
    path = path_of(api.fit("poisson", "count ~ a + g", data, exposure="years"))
    page = api.send(f"{path}/report", data=data, by="kind").text
    assert all(f'alt="{title}"' in page for title in ("Lift", "Cumulative gains", "Actual against expected, by kind"))
    for plot in ("lift.svg", "lorenz.svg", "groups.svg?by=g"):
        assert api.client.get(f"{path}/plots/{plot}").text.count("<svg") == 1
