"""Probabilities that round to 0 or 1, and means that underflow or overflow, get an answer that says what happened."""

import typing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from betaline.schemas.diagnostics import PlotName
from tests.operations.diagnostics.support import ask, findings_of, reasons
from tests.support import mixed_data, path_of

ROWS = mixed_data(80).assign(x=lambda t: t.a - 5, z=lambda t: t["shift"], share=lambda t: (t.event + 0.5) * t.k % 1)
MODELS = {
    "logistic": ("logistic", "event ~ x", {}),
    "weighted": ("logistic", "event ~ x + z", {"weights": "w"}),
    "penalised": ("logistic", "event ~ x + g", {"penalty": 0.01}),
    "shares": ("logistic", "share ~ x", {"weights": "k"}),
    "softmax": ("softmax", "kind ~ x + z", {}),
    "ovr": ("logistic", "kind ~ x", {"multiclass": "ovr"}),
    "lda": ("lda", "event ~ x", {}),
    "poisson": ("poisson", "count ~ x", {"exposure": "years"}),
    "ols": ("ols", "amount ~ x", {}),
}
MOVES = {
    "both_ways": lambda x: x * 1e6,
    "near_the_edge": lambda x: x * 300,
    "up": lambda x: x + 1e6,
    "down": lambda x: x - 1e6,
    "one_row": lambda x: x.where(x.index != 3, 2500),
    "far": lambda x: x * 1e120,
}


@pytest.mark.parametrize("name", MODELS)
def test_rows_in_other_units_get_every_answer(api, name):
    family, formula, options = MODELS[name]
    model = api.fit(family, formula, ROWS, **options)
    for move, change in MOVES.items():
        rows = ROWS.assign(x=change(ROWS.x))
        assert len(ask(api, model, "residuals", rows)["residuals"]) == len(rows)
        evaluation = ask(api, model, "evaluation", rows)
        assert {key for key, value in evaluation["metrics"].items() if value is None} <= set(reasons(evaluation))
        answer = ask(api, model, "diagnostics", rows)
        assert {test["name"] for test in answer["tests"] if test["statistic"] is None} <= set(reasons(answer))
        found = findings_of(answer)
        assert move == "one_row" or "poor_fit" in found, move
        assert not {"nan", "inf"} & set(" ".join(found.values()).split()), found


@pytest.mark.parametrize(
    ("name", "move"),
    [
        ("logistic", "both_ways"),
        ("logistic", "down"),
        ("softmax", "far"),
        ("poisson", "up"),
        ("poisson", "near_the_edge"),
    ],
)
def test_the_report_gives_no_all_clear(api, name, move):
    family, formula, options = MODELS[name]
    path = path_of(api.fit(family, formula, ROWS, **options))
    page = api.send(f"{path}/report", data=ROWS.assign(x=MOVES[move](ROWS.x)))
    assert page.status_code == 200, page.text
    assert "poor_fit" in page.text


@pytest.mark.parametrize(
    ("family", "target"),
    [("logistic", lambda x: x > 0), ("lda", lambda x: x > 0), ("poisson", lambda x: 7 * (x == x.max()))],
)
def test_every_plot_of_a_saturated_fit(api, family, target):
    x = np.sign(ROWS.x) + ROWS.z / 100
    path = path_of(api.fit(family, "y ~ x", pd.DataFrame({"x": x, "y": target(x).astype(int)})))
    statuses = {api.client.get(f"{path}/plots/{plot}.svg").status_code for plot in typing.get_args(PlotName)}
    assert statuses == {200, 404}
    for route in ("diagnostics", "residuals", "evaluation", "evaluation?folds=2"):
        assert api.client.get(f"{path}/{route}").status_code == 200


def test_residuals_keep_their_size_where_probabilities_round(api):
    model = api.ok("/v1/models/import", name="rounding", family="logistic", coefficients={"x": 1}, target="y")
    rows = pd.DataFrame({"x": [800, 800, -800, 50, 2000, 2000], "y": [0, 1, 1, 1, 1, 0]})
    found = pd.DataFrame(ask(api, model, "residuals", rows)["residuals"])
    assert_allclose(found.pearson, [-np.exp(400), np.exp(-400), np.exp(400), np.exp(-25), 0, np.nan])
    assert_allclose(found.deviance, [-40, 0, 40, 2**0.5 * np.exp(-25), 0, -(4000**0.5)])
    assert ask(api, model, "evaluation", rows)["metrics"]["log_loss"] == pytest.approx(3600 / 6)


def test_certain_and_right_is_no_defect(api):
    model = api.fit("logistic", "event ~ x", ROWS)
    rows = ROWS.assign(x=(ROWS.event - 0.5) * 1e6 + ROWS.x)
    assert findings_of(ask(api, model, "diagnostics", rows)) == {}
    assert api.send(f"{path_of(model)}/report", data=rows).status_code == 200


def test_an_overflow_is_named(api):
    model = api.fit("poisson", "count ~ x", ROWS.assign(x=ROWS.x / 100))
    assert "overflow" in reasons(ask(api, model, "evaluation", ROWS.assign(x=1e4)))["rmse"]
    problem = api.refused(f"{path_of(model)}/evaluation", data=ROWS.assign(x=ROWS.x.where(ROWS.index != 4, 1e308)))
    assert (problem["code"], "row 5" in problem["detail"]) == ("out_of_range", True)
