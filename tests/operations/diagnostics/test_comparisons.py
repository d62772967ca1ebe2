import numpy as np
import pytest

from tests.support import codes, mixed_data, path_of


def refs(*models):
    return [f"{model['name']}@{model['version']}" for model in models]


def comparison(api, champion, challenger, data, **fields):
    return api.ok("/v1/comparisons", models=refs(champion, challenger), data=data, **fields)


@pytest.mark.parametrize(
    ("family", "target", "fields"),
    [
        ("logistic", "event", {"weights": "w"}),
        ("softmax", "kind", {}),
        ("poisson", "count", {"exposure": "years"}),
        ("ols", "log(amount)", {}),
    ],
)
def test_each_model_has_its_own_metrics_on_the_rows_that_both_can_score(api, data, family, target, fields):
    champion = api.fit(family, f"{target} ~ g", data, **fields)
    challenger = api.fit(family, f"{target} ~ a + b", data, **fields)
    new = mixed_data(seed=1)
    new.loc[:4, "g"] = "unheard of"
    new.loc[5:11, "a"] = np.nan
    new.loc[12:13, ["event", "kind", "count", "amount"]] = np.nan
    answer = comparison(api, champion, challenger, new)
    assert (answer["rows"]["used"], answer["rows"]["dropped"]) == (286, 14)
    assert codes(answer) == ["rows_dropped", "rows_unscored"]
    assert "champion cannot score 5 row(s)" in answer["warnings"][1]["message"]
    assert "challenger cannot score 7 row(s)" in answer["warnings"][1]["message"]
    alone = [api.ok(f"{path_of(model)}/evaluation", data=new[14:])["metrics"] for model in (champion, challenger)]
    assert [each["metrics"] for each in answer["models"]] == [pytest.approx(metrics) for metrics in alone]
    for row in answer["differences"]:
        assert row["estimate"] == pytest.approx(alone[1][row["name"]] - alone[0][row["name"]])
        assert row["ci_low"] < row["estimate"] < row["ci_high"]
    page = api.send("/v1/comparisons?format=html", models=refs(champion, challenger), data=new).text
    assert ("ROC of" if family in ("logistic", "softmax") else "Lift of the challenger") in page


@pytest.mark.parametrize(
    ("champion", "challenger", "code"),
    [
        (("ols", "amount ~ a"), ("ols", "count ~ a"), "different_targets"),
        (("ols", "amount ~ a"), ("ols", "log(amount) ~ a"), "different_scales"),
        (("ols", "event ~ a"), ("logistic", "event ~ a"), "different_targets"),
        (("logistic", "I(amount > 9) ~ a"), ("logistic", "I(amount > 10) ~ a"), "different_targets"),
    ],
)
def test_models_of_different_things_are_refused(api, data, champion, challenger, code):
    models = refs(api.fit(*champion, data), api.fit(*challenger, data))
    assert api.refused("/v1/comparisons", models=models, data=data)["code"] == code


@pytest.mark.parametrize(
    ("family", "first", "second"),
    [("ols", "log(amount+1)", "np.log(amount + 1)"), ("logistic", "cbind(count,k)", "cbind(count, k)")],
)
def test_two_spellings_of_a_target_are_one_target(api, data, family, first, second):
    models = refs(api.fit(family, f"{first} ~ a", data), api.fit(family, f"{second} ~ a", data))
    assert {
        row["estimate"] for row in api.ok("/v1/comparisons", models=models, data=mixed_data(seed=1))["differences"]
    } == {0}


@pytest.mark.parametrize("target", ["scale(amount)", "center(log(amount))"])
def test_a_target_that_learns_is_on_one_scale_only_if_it_learnt_the_same(api, data, target):
    champion = api.fit("ols", f"{target} ~ a", data)
    same_rows = api.fit("ols", f"{target} ~ a + b", data)
    other_rows = api.fit("ols", f"{target} ~ a", data, where="a > 5")
    assert comparison(api, champion, same_rows, mixed_data(seed=1))["differences"][0]["estimate"] < 0
    problem = api.refused("/v1/comparisons", models=refs(champion, other_rows), data=data)
    assert (problem["code"], "each learnt its own" in problem["detail"]) == ("different_scales", True)


def test_what_cannot_be_tested_is_null_with_its_reason(api, data):
    logistic = api.fit("logistic", "event ~ a", data)
    new = mixed_data(seed=1)
    for challenger, rows in [(logistic, new), (api.fit("perceptron", "event ~ a", data), new), (logistic, new[:1])]:
        answer = comparison(api, logistic, challenger, rows)
        assert [(row["p_value"], row["better"]) for row in answer["differences"]] == [(None, None)] * 2
        assert {"the test of auc", "the test of mean_deviance"} <= {row["figure"] for row in answer["unavailable"]}


def test_no_common_row_is_refused_with_the_cause(api, data):
    models = refs(api.fit("ols", "amount ~ a", data), api.fit("ols", "amount ~ g", data))
    problem = api.refused("/v1/comparisons", models=models, data=mixed_data(seed=1).assign(g="other"))
    assert problem["code"] == "no_rows" and "'other' is not a known level" in problem["detail"]


def test_training_rows_and_unequal_terms_draw_warnings(api, data):
    champion = api.fit("ols", "count ~ a", data)
    challenger = api.fit("poisson", "count ~ a", data, weights="w")
    answer = comparison(api, champion, challenger, data, include_training=True)
    assert codes(answer) == ["judged_as_champion", "training_rows"]


def test_each_model_keeps_its_own_codes_for_missing(api, data):
    champion = api.fit("ols", "amount ~ a", data, na_values=["2"])
    challenger = api.fit("ols", "amount ~ k", data)
    new = mixed_data(seed=1).to_csv(index=False).encode()
    assert comparison(api, champion, challenger, new)["rows"]["used"] == len(data)


def test_where_picks_the_rows_of_events_among_trials(api, data):
    data["others"] = data.k
    models = [api.fit("logistic", f"cbind(count, others) ~ {x}", data, where="w < 1") for x in "ab"]
    found = comparison(api, *models, data, where="w >= 1")
    expected = comparison(api, *models, data[data.w >= 1])
    assert found["rows"] == expected["rows"] | {"filtered": (data.w < 1).sum()}
    assert found["differences"] == [pytest.approx(row) for row in expected["differences"]]
    alone = api.ok(f"{path_of(models[1])}/evaluation", data=data, where="w >= 1")
    assert found["models"][1]["metrics"] == pytest.approx(alone["metrics"])


def test_quantiles_are_compared_by_their_check_loss_and_only_with_their_like(api, data):
    models = [api.fit("quantile", f"amount ~ {x}", data, quantile=0.9) for x in ("a", "a + b")]
    answer = comparison(api, *models, mixed_data(seed=1))
    losses = [each["metrics"]["check_loss"] for each in answer["models"]]
    (row,) = answer["differences"]
    assert (row["name"], row["estimate"]) == ("check_loss", pytest.approx(losses[1] - losses[0]))
    of_the_mean = api.fit("ols", "amount ~ a", data)
    problem = api.refused("/v1/comparisons", models=refs(models[0], of_the_mean), data=data)
    assert problem["code"] == "different_targets" and "0.9 quantile" in problem["detail"]
