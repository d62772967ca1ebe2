"""`betaline refit`, `promote`, `export` and `import`, against a real server."""

import json

import pytest
from click.testing import CliRunner

from betaline.cli import main
from tests.support import EXAMPLES, LINE, new_name


@pytest.fixture
def run(server):
    def invoke(*arguments, **options):
        environment = {"BETALINE_URL": str(server.client.base_url)}
        return CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False, **options)

    return invoke


def test_refit_takes_a_file_or_the_source_dataset(run, server):
    name = server.fit("ols", "y ~ x", server.upload(LINE))["name"]
    assert f"{name}@2" in run("refit", name).stdout
    assert json.loads(run("refit", name, "--description", "a & b", "--json").stdout)["description"] == "a & b"
    assert json.loads(run("refit", name, "-", "--json", input="x,y\n1,1\n2,3\n3,4\n").stdout)["rows"]["used"] == 3
    refused = run("refit", name)
    assert (refused.exit_code, "send the rows" in refused.stderr) == (1, True)


def test_a_promotion_that_is_out_of_date_fails(run, server):
    name = new_name()
    for _ in range(2):
        server.fit_line(name)
    assert run("promote", f"{name}@1", "live").stdout == f"{name}@live is now version 1.\n"
    late = run("promote", name, "live", "--replaces", 0)
    assert (late.exit_code, "alias_moved" in late.stderr, server.served_by(f"{name}@live")) == (1, True, f"{name}@1")
    assert json.loads(run("promote", name, "live", "--replaces", 1, "--json").stdout)["version"] == 2


def test_a_model_travels_by_export_and_import(run, server, tmp_path):
    model = server.fit("logistic", "default ~ income + grade", (EXAMPLES / "loans.csv").read_bytes())
    copy = new_name()
    run("export", model["name"], "-o", tmp_path / "model.json")
    assert f"{copy}@1" in run("import", tmp_path / "model.json", "--name", copy).stdout
    again = json.loads(run("import", "-", "--json", input=run("export", copy).stdout).stdout)
    assert again["coefficients"] == model["coefficients"]
    run("export", copy, "--table", "loans", "--id", "a,b", "-o", tmp_path / "model.sql")
    query = {"format": "sql", "table": "loans", "id": ["a", "b"]}
    served = server.client.get(f"/v1/models/{copy}/export", params=query).content
    assert (tmp_path / "model.sql").read_bytes() == served
    for failing in (["import", tmp_path / "absent.json"], ["export", copy, "-o", tmp_path / "absent" / "model.json"]):
        assert run(*failing).exit_code == 1


def test_predict_shows_points_and_reasons(run, server):
    name = server.fit("logistic", "default ~ income + debt_ratio", (EXAMPLES / "loans.csv").read_bytes())["name"]
    options = ["--include", "reasons", "--points", '{"base": 600, "odds": 50, "double": 20}']
    header, row = run("predict", name, "-", *options, input="income,debt_ratio\n30,0.7\n").stdout.splitlines()
    assert header.split()[-2:] == ["points", "reasons"]
    assert row.endswith("debt_ratio, income")
