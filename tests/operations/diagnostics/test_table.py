import io
import json

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support import codes

SCALE = {"base": 600, "odds": 50, "double": 20}


def policies(count=600):
    rng = np.random.default_rng(0)
    years = rng.uniform(0.2, 1, count)
    return {
        "area": rng.choice(["=1+1", "<b>", "c", "rare"], count, p=[0.4, 0.3, 0.28, 0.02]).tolist(),
        "use": rng.choice(["home", "work"], count).tolist(),
        "age": rng.integers(18, 80, count).tolist(),
        "years": years.tolist(),
        "claims": rng.poisson(years).tolist(),
        "risk": rng.choice(["good", "bad"], count).tolist(),
    }


def route(model):
    return f"/v1/models/{model['name']}/table"


def entries(table, **row):
    """Looks a row up as a clerk would: by the names of its inputs and levels."""
    for line in table["rows"]:
        if line["level"] == ":".join(str(row[name]) for name in line["input"].split(":")):
            yield line[table["measure"]]


@pytest.fixture(scope="module")
def tariff(api):
    return api.fit("poisson", "claims ~ lump(area, 20) * use + ns(age, df=3)", policies(), exposure="years")


def test_relativities_multiply_to_what_is_served(api, tariff):
    table = api.get(route(tariff), at=json.dumps({"age": [18, 33]}))
    row = {"area": "c", "use": "work", "age": 33, "years": 1}
    served = api.ok(f"/v1/models/{tariff['name']}/predict", data=[row])["predictions"]
    assert [table["base"] * np.prod(list(entries(table, **row)))] == pytest.approx(served, rel=1e-12)
    assert [line["includes"] for line in table["rows"] if line["level"] == "other"] == ["rare, (any other)"]
    assert table["interactions"][0]["inputs"] == ["area", "use"]


def test_shares_and_totals_are_those_of_the_rows(api, tariff):
    data = pd.DataFrame(policies())
    for table, rows in [
        (api.get(route(tariff)), data),
        (api.get(route(tariff), where="age < 40"), data[data.age < 40]),
        (api.ok(route(tariff), data=data[:100].to_dict("list")), data[:100]),
    ]:
        lines = pd.DataFrame(table["rows"])
        totals = rows.groupby("use")[["years", "claims"]].sum()
        np.testing.assert_allclose(lines[lines.input == "use"][["share", "actual"]], totals / [rows.years.sum(), 1])
        np.testing.assert_allclose(lines.groupby("input").share.sum(), 1)
        assert lines[lines.input == "age"].level.tolist() == [str(age) for age in range(15, 85, 5)]


@pytest.mark.parametrize("adverse", ["bad", "good"])
def test_points_add_up_to_what_is_served(api, adverse):
    model = api.fit("logistic", "risk ~ woe(area) + use + age", policies())
    table = api.get(route(model), points=json.dumps(SCALE), adverse=adverse)
    row = {"area": "<b>", "use": "work", "age": 45}
    served = api.ok(f"/v1/models/{model['name']}/predict", data=[row], points=SCALE, adverse=adverse)["points"]
    assert [table["base"] + sum(entries(table, **row))] == pytest.approx(served, rel=1e-12)


def test_files_hold_the_same_table_and_keep_text_as_text(api, tariff):
    table = api.get(route(tariff))
    figures = [table["base"], *(line["relativity"] for line in table["rows"])]
    csv, workbook, page = (api.client.get(route(tariff), params={"format": each}) for each in ("csv", "xlsx", "html"))
    assert pd.read_csv(io.StringIO(csv.text)).relativity.tolist() == pytest.approx(figures, rel=1e-12)
    book = openpyxl.load_workbook(io.BytesIO(workbook.content))
    assert book.sheetnames == ["Table", "Interaction 1", "Notes"]
    assert [cell.value for cell in book["Table"]["C"][1:]] == pytest.approx(figures, rel=1e-14)
    assert {cell.data_type for cell in book["Table"]["B"] if cell.value == "=1+1"} == {"s"}
    assert "&lt;b&gt;" in page.text and "area \\ use" in page.text


def test_a_model_without_kept_rows_has_its_relativities(api):
    model = api.fit("poisson", "claims ~ use", policies(), keep_data=False)
    table = api.get(route(model))
    assert (codes(table), table["rows"][0]["relativity"], table["rows"][0]["share"]) == (["no_experience"], 1, None)
    assert [api.client.get(route(model), params={"format": each}).status_code for each in ("xlsx", "html")] == [200] * 2


@pytest.mark.parametrize(
    ("family", "formula", "why"),
    [
        ("ols", "claims ~ age", "identity"),
        ("logistic", "risk ~ age", "give a scale"),
        ("softmax", "area ~ age", "no single score"),
        ("poisson", "claims ~ lag(age)", "lag()"),
    ],
)
def test_a_model_with_no_table_says_why(api, family, formula, why):
    response = api.client.get(route(api.fit(family, formula, policies())))
    assert (response.status_code, response.json()["code"]) == (422, "no_table")
    assert why in response.json()["detail"]


@pytest.mark.parametrize("adverse", ["bad", "good"])
def test_the_query_gives_the_points_that_are_served(api, adverse):
    rows = pd.DataFrame(policies())
    name = api.fit("logistic", "risk ~ woe(area) + age", rows)["name"]
    asked = {"format": "sql", "points": json.dumps(SCALE), "adverse": adverse}
    query = api.client.get(f"/v1/models/{name}/export", params=asked).text
    served = api.ok(f"/v1/models/{name}/predict", data=rows, points=SCALE, adverse=adverse)["points"]
    np.testing.assert_allclose(duckdb.sql(query).df().points, served, rtol=1e-12)


def test_a_model_with_groups_has_a_table_for_each(api):
    rows = pd.DataFrame(policies())
    model = api.fit("poisson", "claims ~ risk", rows, by="use")
    alone = api.get(route(api.fit("poisson", "claims ~ risk", rows[rows.use == "work"])))
    table = api.get(route(model), group="work")
    pd.testing.assert_frame_equal(pd.DataFrame(table["rows"]), pd.DataFrame(alone["rows"]))
    assert api.client.get(route(model)).json()["code"] == "group_needed"
