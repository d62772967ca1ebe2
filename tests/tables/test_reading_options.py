"""The reading options over HTTP, in stored datasets, and from the command line."""

import json

import pytest
from click.testing import CliRunner

from betaline.cli import main
from tests.operations.risk.markets import betas, dated, returns, slope
from tests.support import codes, new_name

HEADLESS = b'1\t3\t"a\n2\t5\tb"\n3\t7\tc\n4\t9\td\n'


def stored(api, content, **options):
    name = new_name()
    return name, api.ok(f"/v1/datasets/{name}", verb="PUT", data=content, **options)


def fit(api, data, formula, **fields):
    return api.send("/v1/models", name=new_name(), family="ols", formula=formula, data=data, **fields).json()


def test_a_dataset_is_read_with_the_options_of_its_upload(api):
    name, _ = stored(api, HEADLESS, column_names=["x", "y", "t"], reading={"data": {"quote": "none"}})
    api.ok(f"/v1/datasets/{name}/rows", data=b"5,11,e\n", column_names=["x", "y", "t"], key=["x"])
    assert [row["t"] for row in api.get(f"/v1/datasets/{name}/rows")["rows"]] == ['"a', 'b"', "c", "d", "e"]
    assert "option_ignored" in codes(fit(api, name, "y ~ x", quote="none"))


def test_a_dataset_keeps_its_zone_or_takes_the_request_s(api):
    table = returns(days=20)
    stamps = table.A.tz_localize("Asia/Tokyo").tz_convert("UTC").to_csv(index_label="date").encode()
    bare, described = stored(api, stamps)
    assert "`timezone`" in described["columns"][0]["problem"]
    zoned, _ = stored(api, stamps, timezone="Asia/Tokyo")
    for fields in ({"returns": zoned}, {"returns": bare, "reading": {"returns": {"timezone": "Asia/Tokyo"}}}):
        found, _ = betas(api, market_returns=dated(table.M), window="all", **fields)
        assert found.beta[0] == pytest.approx(slope(table.A, table.M))


def test_a_dataset_keeps_codes_and_repeated_names_apart(api):
    name, _ = stored(api, b"code,y,n,n\n12E3,1,1,2\n12E3,3,1,2\n120E2,7,3,4\n120E2,9,3,5\n")
    assert [row["estimate"] for row in fit(api, name, "y ~ C(code)")["coefficients"]] == pytest.approx([8, -6])
    assert [fit(api, name, formula)["code"] for formula in ("y ~ n", "y ~ .")] == ["duplicate_columns"] * 2
    assert list(api.get(f"/v1/datasets/{name}/rows")["rows"][3].values()) == ["120E2", 9, "3", "5"]


def test_a_class_that_may_be_missing_is_offered_na_values(api):
    fields = {"name": new_name(), "family": "logistic", "formula": "y ~ 1", "data": b"k,y\n1,no\n2,yes\n3,NA\n4,no\n"}
    assert "`na_values`" in api.refused("/v1/models", **fields)["detail"]
    assert api.ok("/v1/models", na_values=["NA"], **fields)["rows"] == {"used": 3, "dropped": 1}


@pytest.mark.parametrize(
    "option",
    [
        {"timezone": "Mars/Olympus"},
        {"quote": "ab"},
        {"column_names": ["x", " "]},
        {"reading": {"prices": {"quote": "none"}}},
        {"reading": {"data": {"qoute": "none"}}},
    ],
)
def test_a_wrong_option_is_refused_by_name(api, option):
    answer = fit(api, HEADLESS, "y ~ x", **option)
    assert answer["status"] == 422
    assert next(iter(option)) in answer["detail"] or "'quote'" in answer["detail"]


def test_the_command_line_takes_them(server):
    options = ["--column-names", "x,y,t", "--reading", '{"data": {"quote": "none"}}', "--timezone", "UTC", "--json"]
    arguments = ["fit", "-", "--name", new_name(), "--family", "ols", "--formula", "y ~ x", *options]
    result = CliRunner().invoke(main, arguments, input=HEADLESS, env={"BETALINE_URL": str(server.client.base_url)})
    assert [row["estimate"] for row in json.loads(result.stdout)["coefficients"]] == pytest.approx([1, 2])
