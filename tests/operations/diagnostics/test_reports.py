import html
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from betaline.reports import canvas, charts
from tests.support import figures, mixed_data, path_of, problem_of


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
    as_page = {"accept": "text/html"}
    assert (
        len(
            plots_in(
                api.send(
                    "/v1/correlations", data=data, columns=["a", "b", "amount"], method="partial", headers=as_page
                ).text
            )
        )
        == 3
    )
    assert "Lag 1" in plots_in(api.send("/v1/autocorrelations", data=data, column="a", headers=as_page).text)


@pytest.fixture
def drawn(api, monkeypatch):
    """The axes behind one of a model's plots."""

    def draw(model, plot, **query):
        made = []
        monkeypatch.setattr(canvas, "Figure", lambda **options: made.append(Figure(**options)) or made[-1])
        assert api.client.get(f"{path_of(model)}/plots/{plot}.png", params=query).is_success
        made[0].draw_without_rendering()
        return made[0].axes[0]

    return draw


def points_of(axes):
    return np.vstack([line.get_xydata() for line in axes.lines if line.get_marker() == "o"])


def test_the_coefficient_plot_shows_the_standardized_column(api, data, drawn):
    model = api.fit("ols", "amount ~ a + b", data)
    assert points_of(drawn(model, "coefficients"))[:, 0] == pytest.approx(figures(model, "standardized")[1:])


def test_residuals_of_events_are_binned(api, drawn):
    data = mixed_data(400)
    model = api.fit("logistic", "event ~ a + g", data)
    data["chance"] = np.array(api.predict(model, data)["probabilities"])[:, 1]
    bins, levels = (data.groupby(key)[["event", "chance"]].mean() for key in (pd.qcut(data.chance, 20), "g"))
    assert np.allclose(points_of(drawn(model, "residuals_fitted")).T, [bins.chance, bins.event - bins.chance])
    assert np.allclose(points_of(drawn(model, "residuals_predictor", column="g"))[:, 1], levels.event - levels.chance)


def test_box_plots_show_outliers(api, data, drawn):
    data.loc[7, "amount"] = 500
    shown = points_of(drawn(api.fit("ols", "amount ~ g", data), "residuals_predictor"))
    assert shown[:, 1].max() == pytest.approx(500 - data.amount[data.g == data.g[7]].mean())


@pytest.mark.parametrize("plot", ["roc", "decision_boundary"])
def test_legends_cover_no_points(api, data, drawn, plot):
    axes = drawn(api.fit("softmax", "kind ~ a + b", data), plot)
    assert not axes.figure.legends[0].get_window_extent().overlaps(axes.get_window_extent())


@pytest.mark.parametrize("height", [0.0, 1.0])
def test_labels_of_neighbouring_points_do_not_overprint(height):
    axes = Figure(figsize=(4.6, 3.2), layout="constrained").subplots()
    axes.plot([0, 1], [0, 1])
    charts.number_points(axes, np.array([1, 1, 0.99, 0.9]), np.full(4, height), [7, 123_456, 89, 654_321])
    axes.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in axes.texts]
    assert len(boxes) == 4
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("family", "target", "options", "said", "unsaid"),
    [
        ("logistic", "event", {"positive_class": 0}, ["positive class is 0", "0.5 or more", "0 against 1"], "Folds<"),
        ("softmax", "kind", {}, ["reference class is 'ant'", "macro averages"], "Standardize<"),
        ("softmax", "kind", {"penalty": 0.1}, ["none is a reference", "Standardize<"], "Folds<"),
        ("poisson", "count", {"exposure": "years"}, ["per unit of 'years'", "The fitted rate"], "fitted mean"),
    ],
)
def test_a_report_says_how_to_read_it(api, data, family, target, options, said, unsaid):
    page = html.unescape(api.client.get(f"{path_of(api.fit(family, f'{target} ~ a', data, **options))}/report").text)
    assert [words for words in said if words not in page] == []
    assert unsaid not in page
