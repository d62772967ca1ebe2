import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

from tests.support import codes, new_name

SEVERITY = "I(cost / claims) ~ lump(body, 100) + impute(age) + car"


def book(count=900, seed=0):
    rng = np.random.default_rng(seed)
    years = rng.uniform(0.2, 1, count)
    claims = rng.poisson(years)
    return pd.DataFrame(
        {
            "body": rng.choice(["van", "suv", "mini", "bus"], count, p=[0.5, 0.34, 0.1, 0.06]),
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(20, 35, count)),
            "car": rng.integers(0, 9, count),
            "years": years,
            "claims": claims,
            "claimed": (claims > 0).astype(int),
            "cost": claims * rng.gamma(2, 500, count),
        }
    )


BOOK = book()
QUOTES = pd.DataFrame({"body": ["bus", "new", "van"], "age": [22, np.nan, 30], "car": [1, 4, 8], "years": [1, 2, 0.5]})


def path(model, rest=""):
    return f"/v1/models/{model['name']}{rest}"


def predicted(api, model, rows=QUOTES, **fields):
    return np.array(api.ok(path(model, "/predict"), data=rows, **fields)["predictions"], dtype=float)


def combined(api, *parts, **fields):
    return api.ok("/v1/combinations", name=new_name(), multiply=[part["name"] for part in parts], **fields)


def fitted_parts(api):
    """They learn different things under the same text, and from different rows."""
    frequency = api.fit("poisson", "claims ~ lump(body, 40) + impute(age)", BOOK, exposure="years")
    return frequency, api.fit("gamma", SEVERITY, BOOK[BOOK.claims > 0], weights="claims")


@pytest.fixture(scope="module")
def parts(api):
    return fitted_parts(api)


@pytest.fixture(scope="module")
def premium(api, parts):
    return combined(api, *parts)


def test_it_predicts_the_product_after_its_parts_are_deleted_and_once_imported(api):
    frequency, severity = fitted_parts(api)
    product = predicted(api, frequency) * predicted(api, severity)
    premium = combined(api, severity, frequency)
    for part in (frequency, severity):
        assert api.client.delete(path(part, "@1")).status_code == 204
    copy = api.ok("/v1/models/import", **api.get(path(premium, "/export")) | {"name": new_name()})
    assert copy["multiply"] == [f"{severity['name']}@1", f"{frequency['name']}@1"]
    for model in (premium, copy):
        np.testing.assert_allclose(predicted(api, model), product, rtol=1e-12)
        np.testing.assert_allclose(predicted(api, model, QUOTES[:1]), product[:1], rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "formula"), [("logistic", "claimed ~ body + log(car + 1)"), ("ols", "claims ~ body")]
)
def test_the_query_and_the_service_refuse_what_a_part_refuses(api, parts, family, formula):
    first = api.fit(family, formula, BOOK)
    model = combined(api, first, parts[1])
    rows = pd.concat([QUOTES, QUOTES.assign(car=[-1, 2, np.nan])], ignore_index=True)
    own = api.ok(path(first, "/predict"), data=rows, on_invalid="null")
    means = [each and each[1] for each in own["probabilities"]] if family == "logistic" else own["predictions"]
    product = np.array(means, dtype=float) * predicted(api, parts[1], rows, on_invalid="null")
    np.testing.assert_allclose(predicted(api, model, rows, on_invalid="null"), product, rtol=1e-12)
    query = api.client.get(path(model, "/export"), params={"format": "sql"}).text
    np.testing.assert_allclose(duckdb.sql(query).df().prediction, product, rtol=1e-9)
    assert api.refused(path(model, "/predict"), data=QUOTES)["code"] == "unknown_level"
    assert api.client.get(path(model, "/table")).json()["code"] == "no_table"


def test_its_query_gives_its_predictions(api, premium):
    database = sqlite3.connect(":memory:")
    QUOTES.to_sql("rows", database)
    query = api.client.get(path(premium, "/export"), params={"format": "sql"}).text
    np.testing.assert_allclose(pd.read_sql(query, database).prediction, predicted(api, premium), rtol=1e-9)
    database.close()


def test_its_table_has_each_input_once(api, premium):
    table = api.ok(path(premium, "/table"), data=BOOK)
    relativity = {(line["input"], line["level"]): line["relativity"] for line in table["rows"]}
    quotes = [("bus", "22", "1"), ("(any other)", "(missing)", "4"), ("van", "30", "8")]
    rates = [
        np.prod([relativity[pair] for pair in zip(("body", "age", "car"), quote, strict=True)]) for quote in quotes
    ]
    np.testing.assert_allclose(table["base"] * QUOTES.years * rates, predicted(api, premium), rtol=1e-12)
    assert sum(line["actual"] for line in table["rows"] if line["input"] == "body") == pytest.approx(BOOK.cost.sum())


@pytest.mark.parametrize("formula", [SEVERITY, "mean_cost ~ car"])
def test_it_is_evaluated_against_losses(api, parts, formula):
    rows = BOOK.assign(mean_cost=BOOK.cost / BOOK.claims)
    model = combined(api, parts[0], api.fit("gamma", formula, rows[rows.claims > 0], weights="claims"))
    groups = pd.DataFrame(api.ok(path(model, "/evaluation"), data=rows, by="body")["groups"])
    expected = rows.assign(expected=predicted(api, model, rows)).groupby("body")[["cost", "expected"]].sum()
    np.testing.assert_allclose(groups[["actual", "expected"]], expected)


def test_its_training_rows_are_those_of_its_largest_part(api, premium):
    assert api.ok(path(premium, "/evaluation"), data=BOOK)["method"] == "training"
    grown = api.ok(path(premium, "/evaluation"), data=pd.concat([BOOK, book(200, seed=1)]))
    assert (grown["method"], grown["rows"]["used"]) == ("new_data", 200)


def test_it_is_watched(api, parts, premium):
    older = BOOK.assign(age=BOOK.age + 8)
    drift = api.ok(path(premium, "/drift"), data=older)
    assert {row["name"]: row["status"] for row in drift["drift"]}.items() >= {
        "age": "shifted",
        "body": "stable",
    }.items()
    assert "prediction_not_compared" in codes(drift)
    assert api.send(path(premium, "/drift?format=html"), data=older).status_code == 200
    by_body = combined(api, parts[0], api.fit("gamma", "cost ~ body", BOOK[BOOK.claims > 0]))
    last = api.ok(path(by_body, "/drift"), data=BOOK)["drift"][-1]
    assert (last["name"], last["psi"]) == ("prediction", 0)


def test_what_only_a_fit_has_is_refused(api, premium):
    for route in ("diagnostics", "residuals", "effects", "report", "refit"):
        assert api.refused(path(premium, f"/{route}"), data=BOOK)["code"] == "is_combination"
    assert api.refused(path(premium, "/evaluation"), data=BOOK, folds=3)["code"] == "is_combination"
    assert api.refused(path(premium, "/predict"), data=QUOTES, include=["reasons"])["code"] == "option_not_applicable"


@pytest.mark.parametrize(
    ("family", "formula"), [("softmax", "body ~ car"), ("ols", "log(years) ~ car"), ("poisson", "claims ~ lag(car)")]
)
def test_a_part_must_predict_an_amount_from_one_row(api, parts, family, formula):
    refs = [parts[0]["name"], api.fit(family, formula, BOOK)["name"]]
    assert api.refused("/v1/combinations", name=new_name(), multiply=refs)["code"] == "not_combinable"


def test_its_performance_counts_the_policies_without_claims(api, parts):
    rows = BOOK.assign(mean_cost=BOOK.cost / BOOK.claims, policy=range(len(BOOK)))
    model = combined(api, parts[0], api.fit("gamma", "mean_cost ~ car", rows[rows.claims > 0], weights="claims"))
    api.ok(path(model, "/recording"), verb="PUT", enabled=True)
    premiums = predicted(api, model, rows, id="policy")
    told = api.ok(path(model, "/outcomes"), data=rows[["policy", "claims", "mean_cost"]], id="policy")
    assert (told["matched"], told["skipped"]) == (len(rows), 0)
    performance = api.get(path(model, "/performance"))
    (found,) = performance["periods"]
    assert (found["actual"], found["expected"]) == pytest.approx((rows.cost.sum(), premiums.sum()))
    assert found["psi"] is None and codes(performance) == ["no_baseline"]
