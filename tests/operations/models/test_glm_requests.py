"""Links, shapes and clusters as they travel: in forms, stored models and imported coefficients."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

from tests.support import EXAMPLES, codes, figures, new_name, path_of

POLICIES = pd.read_csv(EXAMPLES / "policies.csv")
IMPORT = "/v1/models/import"


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("gamma", "years ~ age", {"link": "inverse"}),
        ("tweedie", "cost ~ age", {"power": 1.3, "exposure": "years"}),
        ("negative_binomial", "claims ~ age", {"theta": 1.5, "exposure": "years"}),
        ("logistic", "urban ~ age", {"link": "probit"}),
    ],
)
def test_bare_coefficients_score_as_the_fit_that_they_came_from(api, family, formula, options):
    data = POLICIES.assign(urban=(POLICIES.region == "urban").astype(int))
    fitted = api.fit(family, formula, data, **options)
    coefficients = dict(zip(["Intercept", "age"], figures(fitted), strict=True))
    target = formula.split()[0]
    given = api.ok(IMPORT, name=new_name(), family=family, coefficients=coefficients, target=target, **options)

    assert api.predict(given, data) | {"model": None} == api.predict(fitted, data) | {"model": None}
    metrics = [api.ok(f"{path_of(model)}/evaluation", data=data)["metrics"] for model in (given, fitted)]
    assert metrics[0] == pytest.approx(metrics[1])


def test_a_negative_binomial_without_its_theta_gives_means_alone(api):
    model = api.ok(IMPORT, name=new_name(), family="negative_binomial", coefficients={"Intercept": 0, "x": 1})
    answer = api.predict(model, {"x": [0]}, counts=[1])

    assert codes(model) == ["shape_unknown"]
    assert answer["predictions"] == [1]
    assert answer["count_probabilities"] == [[None]]
    assert codes(answer) == ["counts_unavailable"]
    assert api.refused(f"{path_of(model)}/evaluation", data={"x": [0, 1], "y": [1, 2]})["code"] == "shape_unknown"


def test_an_infinite_theta_is_null_and_survives_an_export(api):
    model = api.fit("negative_binomial", "y ~ 1", {"y": [2, 3, 2, 3]})
    copy = api.client.post(f"{IMPORT}?name={new_name()}", json=api.get(f"{path_of(model)}/export")).json()

    assert copy["statistics"]["theta"] is None
    found = api.predict(copy, {"any": [0]}, counts=[0, 4])["count_probabilities"]
    assert_allclose(found, [scipy.stats.poisson.pmf([0, 4], 2.5)])


def test_a_document_cannot_name_the_link_of_another_family(api):
    document = api.get(f"{path_of(api.fit('logistic', 'region ~ age', POLICIES))}/export")
    document["options"]["link"] = document["estimate"]["link"] = "log"
    assert api.refused(IMPORT, **document)["code"] == "option_not_applicable"


def test_a_rows_weight_narrows_a_quasi_poissons_counts(api):
    model = api.fit("poisson", "claims ~ 1", POLICIES, weights="years", dispersion="estimated")
    answer = api.predict(model, {"years": [1, 4]}, counts=list(range(100)))

    mean = answer["predictions"][0]
    variances = np.array(answer["count_probabilities"]) @ (np.arange(100) - mean) ** 2
    assert_allclose(variances, model["statistics"]["dispersion"] * mean / np.array([1, 4]), rtol=1e-2)
    assert not answer["warnings"]


def test_a_form_names_two_clusters_which_the_dot_skips_and_predictions_do_not_need(api):
    file = POLICIES[["cost", "claims", "broker", "age"]].to_csv(index=False).encode()
    model = api.fit("ols", "cost ~ .", file, covariance="cluster", cluster="broker,age")

    assert [column["name"] for column in model["inputs"]] == ["claims"]
    assert model["options"]["cluster"] == ["broker", "age"]
    assert model["statistics"]["clusters"] == 30
    assert_allclose(figures(model, "p_value"), 2 * scipy.stats.t.sf(abs(figures(model, "statistic")), 29))
    assert api.predict(model, {"claims": [1]}, interval="confidence")["lower"][0] is not None


def test_an_unknown_cluster_is_blamed_on_its_field(api):
    problem = api.fit_refused("ols", "cost ~ age", POLICIES, covariance="cluster", cluster="firm")
    assert [(error["field"], error["column"]) for error in problem["errors"]] == [("cluster", "firm")]
