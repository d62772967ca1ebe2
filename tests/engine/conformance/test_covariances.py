"""What must hold of every covariance, with each family that takes one."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.glm.covariances import covariances
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.errors import InvalidInputError
from tests.engine.conformance.cases import CASES, FORMULA, Case, distinct, each, glm_key, predictors
from tests.engine.support import as_json, assert_same_model, assert_same_predictions, from_json, in_partitions, take

ROWS = 2000
LEAST_SQUARES = Case("ols")
TAKERS = [case for case in CASES if "covariance" in case.family.accepts]

each_covariance = pytest.mark.parametrize("name", covariances())
each_taker = each(distinct(TAKERS, lambda case: (case.family_name, glm_key(case))))


@cache
def classical_fit(case):
    rows = case.simulate(ROWS)
    return rows, fit(FORMULA, rows, case.method())


@each_covariance
@each_taker
def test_where_the_model_is_right_every_covariance_is_near_the_classical(case, name):
    rows, classical = classical_fit(case)
    try:
        model = fit(FORMULA, rows, case.method(covariance=name))
    except InvalidInputError as error:
        assert classical.outputs > 1, f"{error}\nGive the options that it needs in ALWAYS, in cases.py."
        assert error.code == "option_not_applicable"
        return
    assert_allclose(model.coefficients, classical.coefficients, rtol=1e-10)
    assert_allclose(model.estimate.std_errors, classical.estimate.std_errors, rtol=0.15)


@each_covariance
def test_a_covariance_is_robust_to_unequal_variances_if_it_claims_to_be(name):
    rows = predictors(ROWS)
    deviations = rows["z"] ** 2
    rows["y"] = deviations * np.random.default_rng(1).normal(size=ROWS)
    model = fit("y ~ z", rows, LEAST_SQUARES.method(covariance=name))
    centered = rows["z"] - rows["z"].mean()
    true_error = np.linalg.norm(centered * deviations) / (centered @ centered)
    assert np.isclose(model.estimate.std_errors[0, 1], true_error, rtol=0.15) == covariances()[name].is_robust


@each_covariance
def test_a_covariance_allows_dependence_if_it_claims_to(name):
    """Each row comes twice running, at one site, which adds nothing to what is known."""
    rows, once = classical_fit(LEAST_SQUARES)
    twice = fit(FORMULA, take(rows, np.repeat(np.arange(ROWS), 2)), LEAST_SQUARES.method(covariance=name))
    is_unmoved = np.allclose(twice.estimate.std_errors, once.estimate.std_errors, rtol=0.15, atol=0)
    heeds_groups = bool(twice.recipe.covariance.groups)
    assert is_unmoved == (covariances()[name].allows_dependence or heeds_groups)


@each_covariance
@pytest.mark.parametrize("family", ["ols", "poisson"])
def test_a_streamed_covariance_equals_one_in_memory_or_is_refused(family, name):
    case = Case(family, {"covariance": name})
    rows = case.rows | {"x": np.where(np.arange(150) % 11, case.rows["x"], np.nan)}
    method = case.method(weights="copies", offset="shift")
    if covariances()[name].streams:
        assert_same_model(fit(FORMULA, in_partitions(rows, 60), method), fit(FORMULA, rows, method), rows)
    else:
        with pytest.raises(InvalidInputError, match="must be in memory"):
            fit(FORMULA, in_partitions(rows, 60), method)


@each_covariance
def test_errors_do_not_depend_on_the_unit_of_the_weights(name):
    case = Case("ols", {"covariance": name})
    rescaled = case.rows | {"copies": case.rows["copies"] * 1000}
    first, second = (fit(FORMULA, rows, case.method(weights="copies")) for rows in (case.rows, rescaled))
    assert_allclose(first.estimate.std_errors, second.estimate.std_errors, rtol=1e-9)


@each_covariance
def test_a_stored_model_keeps_its_covariance(name):
    case = Case("ols", {"covariance": name})
    restored = from_json(as_json(case.model))
    assert restored.recipe.covariance.name == name
    assert as_json(restored) == as_json(case.model)
    wanted = PredictionOptions(interval="confidence")
    assert_same_predictions(predict(restored, case.rows, wanted), predict(case.model, case.rows, wanted))
