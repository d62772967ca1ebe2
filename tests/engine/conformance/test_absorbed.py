"""What must hold of every family that absorbs effects, under each covariance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.glm.covariances import covariances
from betaline.engine.models.as_sql import model_as_sql
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from tests.engine.conformance.cases import CASES, each
from tests.engine.support import LENIENT, as_json, assert_same_model, from_json, in_partitions, take

ABSORBING = [case for case in CASES if case.family.absorbs and not case.varied.keys() & {"penalty", "select"}]
DEFAULTS = [case for case in ABSORBING if not case.varied]
FORMULA = "y ~ x + z | site + g^h"
EVERYTHING = PredictionOptions(interval="prediction", include=["contributions", "reasons"], on_invalid="null")


@each(DEFAULTS)
@pytest.mark.parametrize("covariance", [name for name, each in covariances().items() if each.streams])
def test_a_streamed_fit_equals_one_in_memory(case, covariance):
    method = case.method(covariance=covariance, weights="copies")
    model = fit(FORMULA, case.rows, method)
    assert model.rows.dropped, "some rows should be alone in their site"
    fitted = take(case.rows, predict(model, case.rows, LENIENT).valid)
    assert_same_model(fit(FORMULA, in_partitions(case.rows, 40), method), model, fitted)


@each(ABSORBING)
def test_a_stored_model_predicts_a_row_alone_as_the_fit_does_in_a_batch(case):
    model = fit(FORMULA, case.rows, case.method())
    content = as_json(model)
    restored = from_json(content)
    assert as_json(restored) == content
    batch = predict(model, case.rows, EVERYTHING)
    assert_allclose(batch.contributions.sum(axis=1), batch.link, atol=1e-12)
    for row in range(0, 150, 30):
        alone = predict(restored, take(case.rows, [row]), EVERYTHING)
        assert_allclose(alone.values, batch.values[row], rtol=0)
        assert_allclose(alone.upper, batch.upper[row], rtol=1e-12)
        assert_allclose(alone.reasons.amounts[:, 0], batch.reasons.amounts[:, row], rtol=1e-12)


@each(DEFAULTS)
def test_whole_weights_are_repeated_rows(case):
    copies = np.repeat(np.arange(150), case.rows["copies"].astype(int))
    weighted = fit("y ~ x + z | g + h", case.rows, case.method(weights="copies"))
    repeated = fit("y ~ x + z | g + h", take(case.rows, copies), case.method())
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-8)
    assert_allclose(weighted.estimate.absorbed.values, repeated.estimate.absorbed.values, atol=1e-9)


@each(DEFAULTS)
@pytest.mark.parametrize(
    "formula", [FORMULA, "y ~ x + copies | bins(z, 3) + C(copies)", "y ~ x | g^h + g^copies + site"]
)
def test_the_query_predicts_what_the_engine_does(database, case, formula):
    model = fit(formula, case.rows, case.method())
    rows = case.simulate(150, seed=1)
    rows["site"][:2] = ["new", None]
    rows["copies"][2] = 7
    database.load(rows, "absorbed")
    expected = predict(model, rows, LENIENT)
    assert 0 < expected.valid.sum() < 150
    assert_allclose(database.predictions(model_as_sql(model, ["absorbed"], ["row"])), expected.values, rtol=1e-9)
