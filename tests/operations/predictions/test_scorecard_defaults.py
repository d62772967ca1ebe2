"""The bad outcome of a scorecard, amounts from logarithms, and bands under a crowded maximum."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from tests.support import new_name, path_of, terms

SCALE = {"base": 600, "odds": 50, "double": 20}
LATE = np.repeat([0, 1], 4)
DEFAULTED = np.array([0, 0, 0, 1, 1, 1, 1, 0])
EXPLAINED = {"data": {"late": [0, 1]}, "points": SCALE, "include": ["reasons"]}
POINTS = 600 + 20 * np.log2(np.array([3, 1 / 3]) / 50)


def loans(good, bad):
    return {"late": LATE.tolist(), "status": [bad if each else good for each in DEFAULTED]}


def assert_lateness_costs_points(answer):
    np.testing.assert_allclose(answer["points"], POINTS)
    assert answer["reasons"] == [[], [{"input": "late", "amount": pytest.approx(np.log(3))}]]


@pytest.mark.parametrize(("good", "bad"), [(0, 1), (False, True), ("no", "yes"), ("No", "Yes")])
def test_plain_labels_tell_the_bad_outcome(api, good, bad):
    assert_lateness_costs_points(api.predict(api.fit("logistic", "status ~ late", loans(good, bad)), **EXPLAINED))


@pytest.mark.parametrize("family", ["logistic", "softmax"])
@pytest.mark.parametrize(("good", "bad"), [("good", "bad"), ("current", "default"), (2, 1)])
def test_other_labels_need_the_bad_outcome_named(api, family, good, bad):
    data = loans(good, bad)
    model = api.fit(family, "status ~ late", data)
    refitted = api.ok(f"{path_of(model)}/refit", data=data)
    for each in (model, refitted):
        assert api.refused(f"{path_of(each)}/predict", **EXPLAINED)["code"] == "adverse_unknown"
    answer = api.predict(model, **EXPLAINED, adverse=bad)
    assert_lateness_costs_points(answer)
    assert answer["adverse"] == bad
    assert api.refused(f"{path_of(model)}/predict", **EXPLAINED, adverse="lost")["code"] == "unknown_level"


@pytest.mark.parametrize(("good", "bad"), [("good", "bad"), ("current", "default")])
def test_a_named_event_outlives_refits_and_exports(api, good, bad):
    model = api.fit("logistic", "status ~ late", loans(good, bad), positive_class=bad)
    refitted = api.ok(f"{path_of(model)}/refit", data=loans(good, bad))
    imported = api.ok("/v1/models/import", **api.get(f"{path_of(model)}/export") | {"name": new_name()})
    for each in (model, refitted, imported):
        assert_lateness_costs_points(api.predict(each, **EXPLAINED))


@pytest.mark.parametrize("target", ["log(wage)", "log10(wage / 1000)"])
def test_lift_and_groups_undo_a_logarithm(api, target):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    then = pd.DataFrame({"x": x, "wage": np.exp(3 + 0.3 * x + random.normal(0, 0.5, 200)), "g": np.sign(x)})
    now = then.assign(wage=1.5 * then.wage)
    fitted = np.exp(np.polyval(np.polyfit(x, np.log(then.wage), 1), x))
    expected = pd.Series(fitted * np.mean(then.wage / fitted))
    answer = api.ok(f"{path_of(api.fit('ols', f'{target} ~ x', then))}/evaluation", data=now, by="g")
    groups, lift = pd.DataFrame(answer["groups"]), pd.DataFrame(answer["lift"])
    np.testing.assert_allclose(groups.actual, now.groupby("g").wage.sum())
    np.testing.assert_allclose(groups.expected, expected.groupby(now.g).sum())
    np.testing.assert_allclose(lift.expected, np.sort(expected)[::-1].reshape(10, 20).sum(axis=1))
    np.testing.assert_allclose(lift.share_captured, lift.actual.cumsum() / now.wage.sum())


def test_without_a_smearing_factor_nothing_is_expected(api):
    given = {"family": "ols", "target": "log(y)", "coefficients": {"Intercept": 0, "x": 1}}
    model = api.ok("/v1/models/import", name=new_name(), **given)
    answer = api.ok(f"{path_of(model)}/evaluation", data={"x": [1, 2, 3], "y": [3, 9, 20], "g": ["a"] * 3}, by="g")
    assert (answer["groups"][0]["actual"], answer["groups"][0]["ratio"]) == (pytest.approx(32), None)
    assert {row["expected"] for row in answer["lift"]} == {None}
    assert "smearing" in str(answer["unavailable"])


@pytest.fixture
def capped():
    x = np.minimum(np.arange(200.0), 30)
    return pd.DataFrame({"x": x, "y": 5.0 * (x == 30)})


def test_a_crowded_maximum_is_a_band_of_bins(api, capped):
    model = api.fit("ols", "y ~ bins(x, 5)", capped)
    assert terms(model)[1:] == ["bins(x, 5)[[30, Inf]]"]
    rows = pd.DataFrame({"x": [-1, 29.999, 30, 31]})
    wanted = pytest.approx([0, 0, 5, 5], abs=1e-9)
    assert api.predict(model, rows)["predictions"] == wanted
    assert [api.predict(model, [{"x": x}])["predictions"][0] for x in rows.x] == wanted
    database = sqlite3.connect(":memory:")
    rows.to_sql("rows", database)
    query = api.client.get(f"{path_of(model)}/export", params={"format": "sql"}).text
    assert pd.read_sql(query, database).prediction.tolist() == wanted
    database.close()


def test_bins_makes_no_empty_band_below_the_maximum(api):
    data = {"x": [0] * 5 + [1] * 5, "y": list(range(10))}
    assert terms(api.fit("ols", "y ~ bins(x, 5)", data))[1:] == ["bins(x, 5)[(0, Inf]]"]


@pytest.mark.parametrize("moved_to", [29.5, 40])
def test_drift_sees_a_crowded_maximum_move(api, capped, moved_to):
    path = f"{path_of(api.fit('ols', 'y ~ x', capped))}/drift"
    assert api.ok(path, data=capped)["drift"][0]["psi"] == 0
    assert api.ok(path, data=capped.replace({"x": {30: moved_to}}))["drift"][0]["status"] == "shifted"
