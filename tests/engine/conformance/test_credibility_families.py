"""What must hold of credibility under every distribution and link that takes it."""

from functools import cache

import numpy as np
from numpy.testing import assert_allclose

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from tests.engine.conformance.cases import CASES, distinct, each, glm_key, predictors
from tests.engine.support import as_json, from_json, notices, take

FORMULA = "y ~ x + (1 | site) + (1 | g)"
REFUSED_OPTIONS = {"penalty", "select", "firth", "multiclass"}
TAKERS = distinct(
    (case for case in CASES if case.family.takes_credibility and not REFUSED_OPTIONS & case.varied.keys()),
    lambda case: (case.family_name, glm_key(case), "theta" in case.varied),
)
INTERVAL = PredictionOptions(interval="confidence", include=("contributions", "reasons"))


@cache
def rows_of(case):
    rows = predictors(600)
    random = np.random.default_rng(1)
    sites = random.integers(0, 15, 600)
    signal = 0.05 * (rows["x"] - 5.5) + np.linspace(-1.2, 1.2, 15)[sites] + 0.5 * (rows["g"] == "b") - 0.2
    y = case.glm.distribution.quantile(random.uniform(size=600), case.means(signal), case.dispersion)
    return rows | {"y": y, "site": sites.astype(str).astype(object)}


@cache
def model_of(case):
    return fit(FORMULA, rows_of(case), case.method())


@each(TAKERS)
def test_each_effect_is_its_variance_times_its_rows_score(case):
    """That is the condition for the mode, up to the dispersion, which is one for all the levels."""
    model = model_of(case)
    rows = rows_of(case)
    learnt = model.encoding.learnt["(1 | site)"]
    assert model.estimate.converged
    assert learnt["variance"] > 0
    scores = -model.predictor.glm.terms(predict(model, rows).link, rows["y"]).gradient[0]
    dispersions = np.array([scores[rows["site"] == level].sum() for level in learnt["levels"][0]]) / learnt["effects"]
    dispersions *= learnt["variance"]
    assert_allclose(dispersions, dispersions[0] if case.glm.estimates_dispersion else 1, rtol=1e-4)


@each(TAKERS)
def test_the_order_of_rows_and_of_groups_changes_nothing(case):
    rows = rows_of(case)
    other = fit("y ~ (1 | g) + x + (1 | site)", take(rows, slice(None, None, -1)), case.method())
    first, second = (predict(model, rows, INTERVAL) for model in (model_of(case), other))
    assert_allclose([first.link[0], first.upper], [second.link[0], second.upper], rtol=1e-5, atol=1e-7)


@each(TAKERS)
def test_a_stored_model_gives_one_row_what_the_fit_gives_a_batch(case):
    rows = rows_of(case)
    batch = predict(model_of(case), rows, INTERVAL)
    alone = predict(from_json(as_json(model_of(case))), take(rows, slice(7, 8)), INTERVAL)
    assert alone.link[0, 0] == batch.link[0, 7]
    assert_allclose([alone.lower[0], alone.upper[0]], [batch.lower[7], batch.upper[7]], rtol=1e-12)
    assert_allclose(batch.contributions.sum(axis=1), batch.link, rtol=1e-12, atol=1e-14)
    above = batch.link[0] - batch.link.mean()
    all_raise = np.isfinite(batch.reasons.amounts[:3]).all(axis=0)
    assert_allclose(batch.reasons.amounts[:3, all_raise].sum(axis=0), above[all_raise], rtol=1e-9)


@each(TAKERS)
def test_an_unseen_level_has_no_effect_and_a_wider_interval(case):
    model = model_of(case)
    found = predict(model, {"x": [5.0, 5.0], "g": ["a", "a"], "site": ["new", "7"]}, INTERVAL)
    assert "unseen_level" in notices(found)
    assert found.contributions[0, model.contribution_names.index("(1 | site)"), 0] == 0
    widths = np.abs(case.glm.link.apply(found.upper) - case.glm.link.apply(found.lower))
    assert widths[0] > max(widths[1], 4 * model.encoding.learnt["(1 | site)"]["variance"] ** 0.5)


@each(case for case in TAKERS if not case.varied)
def test_the_leverages_add_up_to_the_degrees_of_freedom(case):
    model = model_of(case)
    sample = Sample.of(model, frame_of(rows_of(case), model.recipe.needs))
    assert_allclose(sample.leverage(sample.basis).sum(), 600 - model.estimate.statistics["df_residual"], rtol=1e-5)
