"""On rows simulated from a model, its intervals cover as they claim, and its AIC is that of its distribution."""

import numpy as np
from numpy.testing import assert_allclose

from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from tests.engine.conformance.calculus import density, midpoints
from tests.engine.conformance.cases import CASES, FORMULA, SHAPES, distinct, each, glm_key
from tests.engine.support import notices

SIGNALS = np.array([-1, -0.4, 0.3, 1])
ROWS_A_CELL = 100
CELLS_A_FIT = 20
FITS = 30


def _estimator(case):
    """What can change an interval: the family, the distribution, the link, and a switch that is turned on."""
    return case.family_name, glm_key(case), tuple(name for name, value in case.varied.items() if value is True)


ESTIMATORS = distinct((case for case in CASES if case.family.target != "classes"), _estimator)


def outcomes(case, dispersion):
    """(signals, 1000): for each true mean, equally likely targets."""
    means = np.repeat(case.means(SIGNALS), 1000)
    return case.glm.distribution.quantile(np.tile(midpoints(1000), len(SIGNALS)), means, dispersion).reshape(-1, 1000)


def representative_cells(targets, count, random, rows, summary):
    """(count, rows) samples. They are spread evenly over the summaries of many more, to take the luck out."""
    samples = random.choice(targets, (10_000, rows))
    ranks = (midpoints(count) * len(samples)).astype(int)
    return random.permutation(samples[np.argsort(summary(samples, axis=1))[ranks]])


def has_no_intervals(case, interval):
    """A model that is no plain maximum of a likelihood may have none, if it says so."""
    model = case.model
    prediction = predict(model, {"x": [5.0], "z": [0.0], "g": ["a"]}, PredictionOptions(interval=interval))
    is_absent = bool(np.isnan([prediction.lower, prediction.upper]).any())
    assert is_absent == ("interval_unavailable" in notices(prediction)), "a missing interval needs its warning"
    assert not (is_absent and case.family.likelihood and model.estimate.penalty == 0), "`Estimate.factor` is lacking"
    return is_absent


@each(ESTIMATORS)
def test_confidence_intervals_cover_the_true_mean(case):
    if has_no_intervals(case, "confidence"):
        return
    random = np.random.default_rng(0)
    rows, cells_a_fit, fits, summary = ROWS_A_CELL, CELLS_A_FIT, FITS, np.mean
    if case.method().fitted_quantile is not None:  # its error rests on the tenth of a cell's rows that lie nearest
        rows, cells_a_fit, fits, summary = 1001, 8, 50, np.median
    cells_a_signal = cells_a_fit // len(SIGNALS)
    samples = [
        representative_cells(row, fits * cells_a_signal, random, rows, summary)
        for row in outcomes(case, case.dispersion)
    ]
    truth = np.repeat(case.means(SIGNALS), cells_a_signal)
    cells = np.arange(cells_a_fit)
    covered = []
    for y in np.hstack([sample.reshape(fits, -1) for sample in samples]):
        model = fit("y ~ C(cell)", {"y": y, "cell": np.repeat(cells, rows)}, case.method())
        prediction = predict(model, {"cell": cells}, PredictionOptions(interval="confidence"))
        covered.append((prediction.lower <= truth) & (truth <= prediction.upper))
    assert 0.94 <= np.mean(covered) <= 0.97


@each(case for case in ESTIMATORS if case.has_numeric_target)
def test_prediction_intervals_cover_new_targets(case):
    if has_no_intervals(case, "prediction"):
        return
    targets = outcomes(case, case.dispersion)
    model = fit("y ~ x", {"y": targets.ravel(), "x": np.repeat(SIGNALS, 1000)}, case.method())
    assert_covers(predict(model, {"x": SIGNALS}, PredictionOptions(interval="prediction")), targets)


@each(case for case in ESTIMATORS if case.has_numeric_target and case.family.likelihood)
def test_a_weight_narrows_a_prediction_interval_where_it_is_a_precision(case):
    if has_no_intervals(case, "prediction") or "weights" not in case.family.roles:
        return
    precision = 4.0 if case.glm.distribution.weights_are_precisions else 1.0
    targets = np.vstack([outcomes(case, case.dispersion), outcomes(case, case.dispersion / precision)])
    rows = {"x": np.tile(SIGNALS, 2), "w": np.repeat([1, precision], len(SIGNALS))}
    training = {name: np.repeat(values, 1000) for name, values in rows.items()} | {"y": targets.ravel()}
    model = fit("y ~ x", training, case.method(weights="w"))
    assert_covers(
        predict(model, rows | {"w": np.repeat([1.0, 4.0], 4)}, PredictionOptions(interval="prediction")), targets
    )


def assert_covers(prediction, targets):
    """Where targets can tie, as counts do, an interval cannot help covering more than it claims."""
    covered = (prediction.lower[:, None] <= targets) & (targets <= prediction.upper[:, None])
    can_tie = (np.diff(targets) == 0).any()
    assert covered.mean(axis=1).min() >= 0.94, "`prediction_interval` is too narrow"
    assert covered.mean() <= (0.99 if can_tie else 0.97), "`prediction_interval` is too wide"


@each(ESTIMATORS)
def test_the_aic_is_that_of_the_distribution_or_is_not_given(case):
    model, y = case.model, case.rows["y"]
    statistics = model.estimate.statistics
    log_likelihood = statistics.get("log_likelihood", np.nan)
    if np.isnan(log_likelihood) or np.isnan(statistics["aic"]):
        assert np.isnan([statistics.get("aic", np.nan), statistics.get("bic", np.nan)]).all()
        return
    parameters = statistics["aic"] / 2 + log_likelihood
    assert_allclose(statistics["bic"], np.log(len(y)) * parameters - 2 * log_likelihood)
    if not case.family.likelihood:  # its errors follow a law that `glm` does not describe
        assert round(parameters, 8) in (model.encoding.width, model.encoding.width + 1)
        return
    distribution = model.predictor.glm.distribution
    means = model.predictor.means(predict(model, case.rows).link)
    deviance = distribution.unit_deviance(y, means).sum()
    assert_allclose(statistics["deviance"], deviance, rtol=1e-9)
    dispersion = deviance / len(y) if distribution.estimates_dispersion else 1.0  # R's choice
    densities = density(lambda probability: distribution.quantile(probability, means, dispersion), y)
    assert_allclose(log_likelihood, np.log(densities).sum(), rtol=1e-6, err_msg="`log_likelihood`")
    shapes = [name for name in SHAPES if name in statistics and name not in case.varied]
    expected = model.encoding.width + distribution.estimates_dispersion + len(shapes)
    assert_allclose(parameters, expected, err_msg="`extra_parameters`")


@each(case for case in ESTIMATORS if case.family.likelihood and "weights" in case.family.roles)
def test_the_log_likelihood_heeds_weights(case):
    """A weight is a number of rows, or divides the dispersion of one."""
    weights, y = case.rows["copies"], case.rows["y"]
    model = fit(FORMULA, case.rows, case.method(weights="copies"))
    distribution, statistics = model.predictor.glm.distribution, model.estimate.statistics
    if not distribution.has_likelihood or np.isnan(statistics.get("aic", np.nan)):
        return
    means = model.predictor.means(predict(model, case.rows).link)
    copies, precisions = (np.ones(len(y)), weights) if distribution.weights_divide_dispersion else (weights, 1.0)
    dispersion = statistics["deviance"] / copies.sum() if distribution.estimates_dispersion else 1.0
    expected = copies @ distribution.log_density(y, means, dispersion / precisions)
    assert_allclose(statistics["log_likelihood"], expected, rtol=1e-9, err_msg="`log_likelihood` must heed weights")
