"""Each distribution, link and covariance gets every answer, in its own words, or a reason why not."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.diagnostics.sound_models import SOUND, sound_rows
from tests.operations.diagnostics.support import ask, findings_of, reasons
from tests.support import path_of


def fitted(api, name):
    family, options, _ = SOUND[name]
    return api.fit(family, "y ~ a + b", sound_rows(name, 200, 0).to_parquet(), **options)


@pytest.mark.parametrize("name", SOUND)
def test_a_null_figure_has_a_reason(api, name):
    model = fitted(api, name)
    for rows in (None, sound_rows(name, 100, 1)):
        answer = ask(api, model, "diagnostics", rows)
        nulls = {test["name"] for test in answer["tests"] if test["statistic"] is None}
        nulls |= {"terms" for term in answer["terms"] if term["statistic"] is None}
        for figures in (answer["pseudo_r_squared"] or {}, ask(api, model, "residuals", rows)["residuals"][0]):
            nulls |= {key for key, value in figures.items() if value is None}
        assert nulls <= set(reasons(answer))
        evaluation = ask(api, model, "evaluation", rows)
        assert {key for key, value in evaluation["metrics"].items() if value is None} <= set(reasons(evaluation))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gamma", "on the log of the mean; the ratio is the mean ratio."),
        ("inverse_gamma", "on the inverse of the mean."),
        ("negative_binomial", "on the log of the expected count; the ratio is the rate ratio."),
        ("probit", "on the probit of"),
        ("upper_quantile", "0.9 quantile."),
    ],
)
def test_the_report_says_what_the_estimates_mean(api, name, words):
    page = api.client.get(f"{path_of(fitted(api, name))}/report").text
    assert words in page
    assert "log odds of" not in page


def test_qda_draws_its_boundary(api):
    random = np.random.default_rng(0)
    wide = np.arange(200) % 2
    table = pd.DataFrame(random.normal(size=(200, 2)) * (1 + 3 * wide[:, None]), columns=["a", "b"]).assign(y=wide)
    path = path_of(api.fit("qda", "y ~ a + b", table))
    statuses = [
        api.client.get(f"{path}/plots/{plot}.svg").status_code for plot in ("decision_boundary", "coefficients")
    ]
    assert statuses == [200, 404]


def test_firth_is_advised_for_separation_where_it_can_be_had(api):
    table = sound_rows("firth", 60, 0).assign(y=lambda table: table.a > 0)

    def advice(**options):
        return findings_of(ask(api, api.fit("logistic", "y ~ a", table, **options), "diagnostics"))

    assert "firth=true" in advice()["separation"]
    assert "firth=true" not in advice(covariance="hc0")["separation"]
    assert advice(firth=True) == {}
