"""A slip in a request never changes a score, whatever carries the request."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

import betaline
from tests.support import codes, path_of

ROWS = {
    "body": ["suv", "van", "cab", "suv", "van", "suv"] * 10 + ["secret"],
    "y": [1, 0, 1, 0, 0, 1, 0, 1, 0, 1] * 6 + [1],
}
CLOSED = [
    "body",
    'C(body, ref="van")',
    "woe(body)",
    'ordinal(body, "cab", "van", "suv", "secret")',
    "impute(C(body))",
    'woe(impute(body, "none"))',
    'I(body == "suv")',
    'I(body %in% c("suv", "cab"))',
    'ifelse(body != "suv", 1, 2)',
]
OPEN = ["lump(body, 5)", "lump(body, 1)", "woe(lump(body, 5))", 'lump(body, 15) + I(body == "cab")']


def fitted(api, terms):
    return api.fit("logistic", f"y ~ {terms}", ROWS, penalty=0.01)


def by_every_route(api, model, level):
    """The event's probability, or None where the row is refused."""
    path = path_of(model)
    tensor = {"name": "body", "shape": [1], "datatype": "BYTES", "data": [level]}
    answers = [api.send(f"{path}/predict", data=data) for data in ([{"body": level}], f"body\n{level}\n".encode())]
    found = [each.json()["probabilities"][0][1] if each.is_success else None for each in answers]
    inferred = api.send(f"/v2/models/{model['name']}/infer", inputs=[tensor])
    found.append(inferred.json()["outputs"][1]["data"][1] if inferred.is_success else None)
    try:
        found.append(betaline.load(api.get(f"{path}/export")).predict([{"body": level}]).probabilities[0][1])
    except betaline.ServiceError:
        found.append(None)
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE rows AS SELECT ? AS body", [level])
    found += database.execute(api.client.get(f"{path}/export?format=sql").text).fetchone()
    database.close()
    return found


@pytest.mark.filterwarnings("ignore::betaline.ServiceWarning")
@pytest.mark.parametrize("terms", CLOSED + OPEN)
def test_another_case_is_the_same_level_and_any_other_needs_a_lump(api, terms):
    model = fitted(api, terms)
    exact = api.predict(model, [{"body": "suv"}])["probabilities"][0][1]
    assert by_every_route(api, model, "SUV") == pytest.approx([exact] * 5)
    assert codes(api.predict(model, [{"body": "SECRET"}])) == []
    unseen = by_every_route(api, model, "boat")
    assert unseen == (pytest.approx([float(unseen[0])] * 5) if terms in OPEN else [None] * 5)
    said = api.send(f"{path_of(model)}/predict", data=[{"body": "boat"}]).text
    assert ("unseen_level" if terms in OPEN else "unknown_level") in said
    assert not any(level in said for level in ROWS["body"])


def test_a_gap_that_training_never_saw_draws_a_warning_that_names_no_level(api):
    (warning,) = api.predict(fitted(api, 'impute(body, "none")'), [{"body": None}])["warnings"]
    assert "suv" not in warning["message"]


def test_a_level_that_could_be_either_of_two_is_refused(api):
    model = api.fit("ols", "y ~ body", {"body": ["suv", "SUV"] * 2, "y": [1, 5, 1, 5]})
    assert api.predict(model, {"body": ["suv", "SUV"]})["predictions"] == pytest.approx([1, 5])
    assert by_every_route(api, model, "Suv") == [None] * 5


def test_two_columns_are_compared_whatever_their_levels(api):
    model = api.fit("ols", "y ~ I(a == b)", {"a": ["p", "q"] * 2, "b": ["p", "r"] * 2, "y": [1, 0] * 2})
    rows = {"a": ["new", "new", "Q", "P"], "b": ["new", "other", "Q", "p"]}
    assert api.predict(model, rows)["predictions"] == pytest.approx([1, 0, 1, 1])


@pytest.fixture(scope="module")
def imputing(api):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "net_income", "age"])
    return api.fit("ols", "y ~ impute(net_income) + impute(age)", table)


@pytest.mark.parametrize("key", ["netincome", "Net Income", "net_incme", "net_incomes", "net_incone", "net_incoem"])
def test_a_misspelt_input_is_refused_in_any_row(api, imputing, key):
    good = {"net_income": 0, "age": 0}
    for rows in ([{key: 0, "age": 0}], [good, {key: 0, "age": 0}]):
        problem = api.refused(f"{path_of(imputing)}/predict", data=rows)
        assert key in problem["detail"]
        assert (problem["errors"][0]["row"], problem["errors"][0]["column"]) == (len(rows), "net_income")
    assert api.predict(imputing, [good | {key: 0}, {"net_income": None, "age": 0, key: 0}])["predictions"][1]


@pytest.mark.parametrize(
    "rows", [[{"id": 1}], [{"age": 0}, {}], [{"age": 0}, {"id": 1}], b"age\n0\n", [{"net_income": 0, "a_g_e": 0}]]
)
def test_a_file_that_lacks_an_input_or_a_row_that_lacks_all_is_refused(api, imputing, rows):
    assert api.refused(f"{path_of(imputing)}/predict", data=rows)["code"] == "unknown_column"


def test_a_row_may_leave_out_an_input_where_nothing_suggests_a_slip(api, imputing):
    nulls = api.predict(imputing, [{"net_income": 0, "age": None}, {"net_income": None, "age": None}])["predictions"]
    assert api.predict(imputing, [{"net_income": 0}, {"net_income": None}])["predictions"] == nulls
    assert codes(api.predict(imputing, [{"net_income": 0, "wage": 1}])) == ["input_absent"]


def test_absent_inputs_are_refused_by_the_other_routes_too(api, imputing):
    tensors = [{"name": name, "shape": [1], "datatype": "FP64", "data": [0]} for name in ("age", "net-income")]
    assert "net-income" in api.send(f"/v2/models/{imputing['name']}/infer", inputs=tensors).json()["error"]
    api.refused(f"{path_of(imputing)}/predict", data=api.upload({"age": [0]}))
    loaded = betaline.load(api.get(f"{path_of(imputing)}/export"))
    many = [{"net_income": 0, "age": 0}] * 3000
    for rows in (pd.DataFrame({"age": [0]}), [{"age": 0, "netincome": 0}], [*many, {"age": 0, "netincome": 0}]):
        with pytest.raises(betaline.ServiceError, match="unknown_column"):
            loaded.predict(rows)


def test_a_condition_under_a_lag_knows_the_levels_of_the_rows_that_it_read(api):
    rows = {"g": ["first", "a", "b", "a", "a", "b"], "y": [0, 1, 5, 1, 5, 5]}
    model = api.fit("ols", 'y ~ lag(g == "a")', rows, panel=[])
    assert api.predict(model, {"g": ["first", "A", "b"]})["predictions"][1:] == pytest.approx([1, 5])
    assert api.refused(f"{path_of(model)}/predict", data={"g": ["new", "a"]})["code"] == "unknown_level"


def test_an_outcome_in_another_case_is_that_class(api):
    table = pd.DataFrame(ROWS).assign(y=lambda rows: rows.y.map({0: "No", 1: "Yes"}))
    path = f"{path_of(api.fit('logistic', 'y ~ body', table, penalty=0.01))}/evaluation"
    later = table[3:40]
    mixed = later.assign(y=later.y.where(later.index % 2 == 0, later.y.str.upper()))
    found, expected = (api.ok(path, data=rows, include_training=True)["metrics"] for rows in (mixed, later))
    assert found == expected
    assert api.refused(path, data=later.assign(y="Y"))["code"] == "unknown_level"
