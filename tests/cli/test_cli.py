import json

import pandas as pd
import pytest
from click.testing import CliRunner

from betaline.cli import main
from tests.support import EXAMPLES, betaline, free_port, new_name


@pytest.fixture
def run(server):
    def invoke(*arguments, **options):
        environment = {"BETALINE_URL": str(server.client.base_url)}
        return CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False, **options)

    return invoke


def test_fit_predict_and_list(run, tmp_path):
    name = new_name()
    fitted = run(
        "fit",
        EXAMPLES / "loans.csv",
        "--name",
        name,
        "--family",
        "logistic",
        "--target",
        "default",
        "--features",
        "income,debt_ratio",
    )
    assert "debt_ratio" in fitted.stdout
    scored = run("predict", name, "-", "--threshold", "0.2", input="income,debt_ratio\n9999,0.3\n")
    assert scored.stdout.split()[:4] == ["row", "prediction", "P(no)", "P(yes)"]
    assert "extrapolation" in scored.stderr
    run("predict", name, EXAMPLES / "loans.csv", "-o", tmp_path / "scores.parquet")
    assert len(pd.read_parquet(tmp_path / "scores.parquet")) == 400
    assert name in run("models").stdout
    assert json.loads(run("models", name, "--json").stdout)["family"] == "logistic"


def test_betas_and_loadings(run):
    betas = run(
        "betas",
        EXAMPLES / "prices.csv",
        "--market",
        "INDEX",
        "--window",
        "252",
        "--step",
        "21",
        "--intercept",
        "--json",
    )
    assert json.loads(betas.stdout)["conventions"].items() >= {"window": 252, "intercept": True}.items()
    loadings = run(
        "loadings", EXAMPLES / "prices.csv", "--factors", EXAMPLES / "factors.csv", "--factors-unit", "percent"
    )
    assert "SMB" in loadings.stdout


def test_failures_exit_with_the_cause_and_keep_the_output_file(run, tmp_path):
    kept = tmp_path / "scores.csv"
    kept.write_text("earlier")
    for arguments, said in [
        (["predict", "nobody", EXAMPLES / "loans.csv", "-o", kept], "There is no model 'nobody'"),
        (["predict", "nobody", tmp_path / "absent.csv"], "Cannot read"),
        (["models", "--url", f"http://127.0.0.1:{free_port()}"], "Cannot reach"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, said in result.stderr) == (1, True)
    assert kept.read_text() == "earlier"


@pytest.mark.parametrize("key", ["secret\r", "secreté", "sec\nret"])
def test_a_key_is_never_printed(server, key):
    run = betaline("models", "--url", server.client.base_url, BETALINE_API_KEY=key)
    assert (run.returncode, "sec" in run.stderr) == (int(key != "secret\r"), False)


def test_a_backtest_can_fail_on_its_light(run, tmp_path):
    """The last 12 losses each dwarf all before them."""
    (returns := tmp_path / "returns.csv").write_text(
        "M\n" + "".join(f"{move}\n" for move in [1e-7, -1e-7] * 200 + [-1e-6 * 3**day for day in range(12)])
    )
    book = ["backtest", "--returns", returns, "--market", "M", "--holdings", "-"]
    held = {"input": "asset,value\nM,100\n"}
    shown = run(*book, **held)
    assert (shown.exit_code, "red" in shown.stdout.split()) == (0, True)
    saved = run(*book, "--fail-on", "red", "--output", tmp_path / "days.csv", **held)
    assert (saved.exit_code, pd.read_csv(tmp_path / "days.csv").exception.sum()) == (1, 12)
    assert "the light is red" in saved.stderr
    exits = [run(*book, "--end", 405, "--fail-on", light, **held).exit_code for light in ("red", "yellow")]
    assert exits == [0, 1]


def test_attribution_prints_each_part_and_stores_the_named_tables(run):
    name = new_name()
    series = [EXAMPLES / "prices.csv", "--market", "INDEX", "--start", "2025-12-01"]
    shown = run(
        "attribution", *series, "--holdings", "-", "--output-dataset", f"factors={name}", input="asset,value\nACME,4\n"
    )
    assert {"profit", "specific", "ACME"} <= {line.split()[0] for line in shown.stdout.splitlines() if line}
    assert f"Dataset {name}: 3 row(s) added" in shown.stderr


def test_portfolio_prints_each_part_and_stores_the_holdings(run, server):
    name = new_name()
    book = ["--holdings", "-", "--cash", "USD", "--output-dataset", name]
    series = [EXAMPLES / "prices.csv", "--market", "INDEX", "--as-of", "latest"]
    shown = run("portfolio", *series, *book, input="Ticker,MV\nACME,400\nBOLT,-150\nUSD,50\n")
    first_words = [line.split()[0] for line in shown.stdout.splitlines() if line]
    assert {"value_at_risk", "market", "ACME", "USD"} <= set(first_words)
    assert "risk_free_assumed" in shown.stderr
    assert f"Dataset {name}: 3 row(s) added, 0 replaced" in shown.stderr
    assert server.get(f"/v1/datasets/{name}")["rows"] == 3
