"""The commands and the client's methods for what a model has served."""

import pandas as pd
import pytest

import betaline as package
from tests.operations.served.support import applicants, recorded, served
from tests.support import betaline, eventually


@pytest.mark.filterwarnings("ignore::betaline.ServiceWarning")
def test_the_client_and_the_gates(server, tmp_path):
    url = str(server.client.base_url)
    name, rows = recorded(server), applicants(300).assign(loan=lambda frame: "L," + frame.loan.astype(str))

    def run(*arguments):
        return betaline(*arguments, BETALINE_URL=url)

    assert "the ratio is undefined" in run("performance", name, "--fail-above", "ratio=1.2").stderr
    assert "on, for 30 days" in run("recording", name, "on", "--days", "30", "--id", "loan").stdout
    with package.Client(url) as client:
        client.predict(name, rows[["loan", "a", "g"]])
        eventually(lambda: all(len(served(server, name)) == 300 for _ in range(6)))  # on either worker
        assert client.send_outcomes(name, rows.assign(event=1)[:200]).matched == 200
        assert client.erase_served(name, id="L,1").rows == 1
        assert client.served(name).to_pandas().id.tolist() == rows.loan[1:].tolist()
        assert client.performance(name).to_pandas()[["n", "pending"]].values.tolist() == [[299, 100]]
        assert client.drift(name, f"served:{name}").rows.used == client.recording(name).rows == 299
    failed = run("performance", name, "--fail-above", "ratio=1.2", "--output", tmp_path / "page.html")
    assert (failed.returncode, "the ratio of version 1" in failed.stderr) == (1, True)
    assert run("performance", name, "--fail-above", "psi=0.25").returncode == 0
    assert "Erased 2 rows and 1 outcomes" in run("erase", name, "L,2", "L,300").stdout
    assert run("served", name, "--output", tmp_path / "rows.csv").returncode == 0
    assert len(pd.read_csv(tmp_path / "rows.csv")) == 297
