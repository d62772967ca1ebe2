"""`export?format=sql`: the query runs on tables as people keep them, and what users name stays text."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.databases import Database
from tests.support import mixed_data, new_name, path_of, problem_of


def exported(api, model, **query):
    response = api.client.get(f"{path_of(model)}/export", params={"format": "sql", "id": "row", **query})
    assert response.status_code == 200, response.text
    return response.text


def served(api, model, rows):
    return np.array(api.predict(model, rows, on_invalid="null")["predictions"], dtype=float)


def test_odd_names_and_levels_stay_text(api, database):
    levels = ["it's", "'); DROP TABLE rows; --", 'a "b"', "back\\slash", "100%s?", "Zürich", "v1"]
    rows = {'my "g"': levels * 3, "select": [float(at % 5) for at in range(21)], "v0": list(range(21))}
    model = api.fit("ols", 'y ~ `my "g"` + select + v0', rows | {"y": [at**1.5 % 7 for at in range(21)]})
    for table in ('odd "name"; --', "step_1"):
        database.load(rows, table)
        assert_allclose(database.predictions(exported(api, model, table=table)), served(api, model, rows), rtol=1e-9)


def test_integers_booleans_and_codes_for_missing_are_read_as_the_service_reads_them(api, database):
    data = mixed_data().assign(n=lambda data: data["count"] + 1, flag=lambda data: data.a > 5, code=lambda data: data.k)
    model = api.fit("ols", "amount ~ I(k / n) + I(n * n) + flag + C(code) + g", data, na_values=["-99", "unknown"])
    rows = {
        "k": [1, 2, -99, 3, 1, 1],
        "n": [2, 2_000_000_000, 1, 0, 3, 3],
        "flag": [True, False, True, False, True, False],
        "code": [1.0, 2.0, 3.0, 1.0, 2.0, 3.0],
        "g": ["low", " mid ", "top", "low", "unknown", "top"],
    }
    database.load(rows)
    expected = served(api, model, rows)
    assert np.isnan(expected).tolist() == [False, False, True, True, True, False]
    assert_allclose(database.predictions(exported(api, model)), expected, rtol=1e-9)


def test_an_infinity_is_not_imputed(api, database):
    model = api.fit("ols", "amount ~ impute(a)", mixed_data())
    database.load({"a": [np.inf, None, 1.0]})
    assert np.isnan(database.predictions(exported(api, model))).tolist() == [True, False, False]


def test_text_in_a_numeric_column_of_sqlite_is_not_taken_for_zero(api):
    model = api.fit("ols", "amount ~ impute(a)", mixed_data())
    with closing(sqlite3.connect(":memory:")) as connection:
        database = Database(connection, "?")
        database.load({"a": ["4.5", "", "NA", "oops"]})
        expected = [*served(api, model, {"a": [4.5, None, None]}), np.nan]
        assert_allclose(database.predictions(exported(api, model)), expected, rtol=1e-9)
        database.load({"b": [1.0]})
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.predictions(exported(api, model))


def test_a_wide_imported_model_runs(api, database):
    coefficients = {f"x{at}": 1 / (at + 3) for at in range(1100)}
    model = api.ok("/v1/models/import", name=new_name(), family="ols", coefficients=coefficients)
    rows = {name: [1.5] for name in coefficients}
    database.load(rows, types=dict.fromkeys(rows, "REAL"))
    with database.planning_quickly():
        found = database.predictions(exported(api, model))
    assert_allclose(found, served(api, model, rows), rtol=1e-12)


def test_a_model_of_many_categories_runs(api, database, monkeypatch):
    monkeypatch.setattr("betaline.engine.sql.query._MOST_COLUMNS", 14)
    generator = np.random.default_rng(0)
    rows = {f"g{at}": generator.choice(["north", "south"], 40).tolist() for at in range(12)}
    model = api.fit("ols", "y ~ .", rows | {"y": generator.normal(size=40).tolist()})
    rows["g0"][:3] = ["\tnorth ", "SOUTH", "west"]
    database.load(rows)
    assert_allclose(database.predictions(exported(api, model)), served(api, model, rows), rtol=1e-9)


def test_by_default_it_selects_only_the_prediction_from_rows(api):
    model = api.fit_line(new_name())
    response = api.client.get(f"{path_of(model)}/export", headers={"Accept": "application/sql"})
    assert response.text.startswith("SELECT")
    assert response.headers["betaline-model"] == f"{model['name']}@1"
    with closing(sqlite3.connect(":memory:")) as connection:
        Database(connection, "?").load({"x": [2]})
        assert connection.execute(response.text).fetchall() == [pytest.approx(tuple(served(api, model, {"x": [2]})))]
        assert len(connection.execute(exported(api, model, table_schema="main")).fetchall()) == 1


@pytest.mark.parametrize(
    ("family", "formula", "cause"),
    [
        ("softmax", "kind ~ a", "one linear predictor"),
        ("perceptron", "event ~ a", "one linear predictor"),
        ("ols", "amount ~ lag(a, 1)", "earlier rows"),
        ("ols", "amount ~ words(g, 2)", "words"),
        ("ols", "amount ~ poly(I(a + 2000), 3)", "Centre the columns"),
    ],
)
def test_what_cannot_be_exported_says_why(api, data, family, formula, cause):
    problem = problem_of(api.client.get(f"{path_of(api.fit(family, formula, data))}/export?format=sql"))
    assert (problem["code"], cause in problem["detail"]) == ("not_exportable", True)


@pytest.mark.parametrize(
    "query", ["table=rows", "format=sql&table=a%00b", "format=sql&id=Prediction", "format=csv", "tabel=x"]
)
def test_a_faulty_request_is_refused(api, query):
    problem_of(api.client.get(f"{path_of(api.fit_line(new_name()))}/export?{query}"))
