import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.support import path_of, problem_of


def plots_in(page):
    return re.findall(r'<img alt="([^"]+)"', page)


@pytest.mark.parametrize(
    ("family", "formula", "expected"),
    [
        (
            "ols",
            "amount ~ a",
            {"The fit", "Normal Q-Q", "Histogram", "Leverage", "Residuals and a", "Residuals in row order"},
        ),
        ("ridge", "amount ~ a + g", {"Choice of penalty", "Residuals and g"}),
        ("logistic", "event ~ a + b", {"ROC", "Calibration", "Confusion matrix", "Decision boundary"}),
    ],
)
def test_a_report_holds_the_plots_that_suit_it(api, data, family, formula, expected):
    response = api.client.get(f"{path_of(api.fit(family, formula, data))}/report")
    assert set(plots_in(response.text)) >= expected | {"Coefficients"}
    assert re.findall("<h2>(.*?)</h2>", response.text)[:2] == ["Findings", "Coefficients"]
    assert not re.search(r'(src|href)="(?!data:)', response.text)
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_names_and_labels_stay_text_in_pages_and_plots(api, data):
    table = data.rename(columns={"a": "<b>$x$ \\bad{"}).assign(y=np.where(data.event, "<i>\x07", "_$^$"))
    path = path_of(api.fit("logistic", None, table, target="y", features=["<b>$x$ \\bad{", "b"]))
    assert "<b>$x$" not in api.client.get(f"{path}/report").text
    texts = {
        text.strip()
        for text in ElementTree.fromstring(api.client.get(f"{path}/plots/decision_boundary.svg").content).itertext()
    }
    assert texts >= {"<b>$x$ \\bad{", "<i>\\x07", "_$^$"}
    assert api.client.get(f"{path}/plots/roc.png").content.startswith(b"\x89PNG")
    assert problem_of(api.client.get(f"{path}/plots/qq.svg"), 404)["code"] == "plot_not_found"


def test_a_large_model_has_a_small_report_that_keeps_its_extremes(api):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 16))).add_prefix("x")
    table.loc[12_344, "x0"] = 500
    path = path_of(api.fit("ols", "x0 ~ .", table.to_parquet()))
    assert len(api.client.get(f"{path}/report").content) < 2_000_000
    assert ">500<" in api.client.get(f"{path}/plots/residuals_order.svg").text


def test_correlation_pages(api, data):
    html = {"accept": "text/html"}
    assert (
        len(
            plots_in(
                api.send(
                    "/v1/correlations", data=data, columns=["a", "b", "amount"], method="partial", headers=html
                ).text
            )
        )
        == 3
    )
    assert "Lag 1" in plots_in(api.send("/v1/autocorrelations", data=data, column="a", headers=html).text)
