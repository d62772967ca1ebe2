import json

import pandas as pd
import pytest
from click.testing import CliRunner

from betaline.cli import main
from tests.support import mixed_data


@pytest.fixture(scope="module")
def run(server):
    server.fit("logistic", "event ~ g", mixed_data(), name="gated")
    server.fit("logistic", "event ~ a + b + g", mixed_data(), name="gated")
    rows = mixed_data(seed=1)

    def invoke(line, data=rows):
        environment = {"BETALINE_URL": str(server.client.base_url)}
        return CliRunner().invoke(main, line.split(), data.to_csv(index=False), environment, catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("evaluate gated --folds 3 --by g", 0, "cross validation"),
        ("evaluate gated - --fail-below auc=0.6 --fail-above brier=0.3", 0, "share_captured"),
        ("evaluate gated - --fail-below auc=0.99", 1, "below 0.99"),
        ("evaluate gated - --by g --fail-above ratio=0.1", 1, "the ratio of 'mid' is"),
        ("evaluate gated - --fail-below acu=0.6", 2, "no figure 'acu'"),
        ("evaluate gated - --fail-below auc=nan", 2, "a number"),
        ("compare gated@1 gated@2 - --fail-unless better", 0, "challenger"),
        ("compare gated@2 gated@1 - --fail-unless no-worse", 1, "worse in auc and mean_deviance"),
        ("compare gated gated - --fail-unless no-worse", 0, "std_error"),
        ("compare gated gated - --fail-unless better", 1, "not shown to be better"),
        ("compare gated@1 gated@2 - --fail-below auc=0.9", 1, "the difference in auc is"),
        ("drift gated - --fail-above psi=0.25", 0, "stable"),
        ("drift gated - --fail-above psi=0.001", 1, "the psi of the prediction is"),
    ],
)
def test_the_exit_status_follows_the_thresholds(run, line, status, said):
    result = run(line)
    assert (result.exit_code, said in result.output) == (status, True), result.output


@pytest.mark.parametrize("flags", ["", "--include-training"])
@pytest.mark.parametrize("gate", ["--fail-unless no-worse", "--fail-below auc=0"])
def test_training_rows_pass_no_gate(run, gate, flags):
    result = run(f"compare gated@1 gated@2 - {gate} {flags}", mixed_data())
    assert (result.exit_code, "training rows" in result.stderr) == (1, True), result.output


def test_an_undefined_figure_fails(run):
    result = run("evaluate gated - --fail-below auc=0.5 --json", mixed_data().assign(event=1))
    assert (result.exit_code, json.loads(result.stdout)["metrics"]["auc"]) == (1, None)
    assert "auc is undefined" in result.stderr


def test_a_result_is_saved_even_if_it_fails(run, tmp_path):
    result = run(f"drift gated - --fail-above unseen_share=0 -o {tmp_path}/drift.csv", mixed_data().assign(g="new"))
    assert result.exit_code == 1
    assert pd.read_csv(tmp_path / "drift.csv").unseen_share.max() == 1
