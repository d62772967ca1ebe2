"""A family that leaves out a piece fails the conformance tests. The one tried here is a gamma regression."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from betaline.engine.families import Family, families
from betaline.engine.fitting.generalized import fit_glm
from betaline.engine.fitting.options import INFERENCE_OPTIONS
from betaline.engine.glm.distributions import Distribution, Glm
from betaline.engine.glm.distributions.normal import Normal
from betaline.engine.glm.distributions.poisson import Poisson
from betaline.engine.glm.links.log import Log
from tests.engine.conformance import test_distributions as distributions
from tests.engine.conformance import test_families as fits
from tests.engine.conformance import test_inference as inference
from tests.engine.conformance.cases import Case


@dataclass(frozen=True)
class Whole(Distribution):
    noun = "an amount"

    def variance(self, mean):
        return mean**2

    def variance_slope(self, mean):
        return 2 * mean

    def unit_deviance(self, y, mean):
        return 2 * (y / mean - 1 - np.log(y / mean))

    def log_density(self, y, mean, dispersion):
        return stats.gamma.logpdf(y, 1 / dispersion, scale=mean * dispersion)

    def quantile(self, probability, mean, dispersion):
        return stats.gamma.ppf(probability, 1 / dispersion, scale=mean * dispersion)

    def rejects(self, y):
        return y <= 0


@dataclass(frozen=True)
class InverseGaussian(Whole):
    """Its tail is far longer than a gamma's."""

    def variance(self, mean):
        return mean**3

    def variance_slope(self, mean):
        return 3 * mean**2

    def unit_deviance(self, y, mean):
        return (y - mean) ** 2 / (y * mean**2)

    def log_density(self, y, mean, dispersion):
        return stats.invgauss.logpdf(y, mean * dispersion, scale=1 / dispersion)

    def quantile(self, probability, mean, dispersion):
        return stats.invgauss.ppf(probability, mean * dispersion, scale=1 / dispersion)


# Each piece, what would stand in for it in a family copied from another, and the test that must then fail.
BORROWED = {
    "variance_slope": (Poisson.variance_slope, distributions.test_the_slope_of_the_variance_matches_differences),
    "unit_deviance": (
        Poisson.unit_deviance,
        distributions.test_the_unit_deviance_is_the_integral_that_the_variance_defines,
    ),
    "quantile": (Normal.quantile, distributions.test_the_quantiles_have_the_mean_and_the_variance),
    "rejects": (Normal.rejects, distributions.test_targets_beyond_the_range_of_the_mean_are_rejected),
    "mode": (Normal.mode, distributions.test_the_mode_is_where_the_quantiles_crowd_or_is_not_given),
    "log_density": (Normal.log_density, distributions.test_the_log_density_is_that_of_the_quantiles),
    "extra_parameters": (0, inference.test_the_aic_is_that_of_the_distribution_or_is_not_given),
    "prediction_interval": (Normal.prediction_interval, inference.test_prediction_intervals_cover_new_targets),
    "dispersion": (lambda self, statistics: 1.0, inference.test_confidence_intervals_cover_the_true_mean),
}


@pytest.fixture
def register(monkeypatch):
    def registered(fitted, declared=None):
        family = Family(
            lambda training: fit_glm(training, fitted.glm(Log())),
            "number",
            lambda _: (declared or fitted).glm(Log()),
            INFERENCE_OPTIONS,
            roles=("weights",),
            likelihood=True,
            name="trial",
        )
        monkeypatch.setitem(families(), "trial", family)
        return Case("trial")

    return registered


@pytest.mark.parametrize("piece", BORROWED)
def test_a_piece_of_another_distribution_is_caught(register, piece):
    borrowed, test = BORROWED[piece]
    test(register(Whole()))
    with pytest.raises(AssertionError):
        test(register(type("Borrowing", (Whole,), {piece: borrowed})()))


@pytest.mark.parametrize("piece", ["variance", "unit_deviance", "log_density", "quantile", "rejects"])
def test_a_distribution_that_lacks_a_piece_cannot_be_made(piece):
    others = {name: vars(Whole)[name] for name in Distribution.__abstractmethods__ - {piece}}
    with pytest.raises(TypeError, match=piece):
        type("Lacking", (Distribution,), others)()


def test_a_likelihood_that_ignores_weights_is_caught(register):
    class Unweighted(Glm):
        def log_likelihood(self, source, deviance):
            y = source.sweep_targets(lambda targets: targets.y, np.append)
            return self.distribution.log_density(y, y, deviance / len(y)).sum() - len(y) / 2

    careless = register(type("Careless", (Whole,), {"glm": lambda self, link: Unweighted(self, link)})())
    inference.test_the_aic_is_that_of_the_distribution_or_is_not_given(careless)
    with pytest.raises(AssertionError, match="must heed weights"):
        inference.test_the_log_likelihood_heeds_weights(careless)


@pytest.mark.parametrize(
    "test",
    [
        distributions.test_the_slope_of_the_variance_matches_differences,
        distributions.test_the_unit_deviance_is_the_integral_that_the_variance_defines,
        distributions.test_the_quantiles_have_the_mean_and_the_variance,
        distributions.test_the_log_density_is_that_of_the_quantiles,
        distributions.test_the_loss_has_the_derivatives_that_it_states,
        inference.test_the_aic_is_that_of_the_distribution_or_is_not_given,
        inference.test_the_log_likelihood_heeds_weights,
        inference.test_confidence_intervals_cover_the_true_mean,
        inference.test_prediction_intervals_cover_new_targets,
        inference.test_a_weight_narrows_a_prediction_interval_where_it_is_a_precision,
    ],
)
def test_a_correct_inverse_gaussian_passes(register, test):
    test(register(InverseGaussian()))


def test_a_family_that_declares_another_distribution_than_it_fits_is_caught(register):
    with pytest.raises(AssertionError, match="must be what `fit` uses"):
        fits.test_a_fit_keeps_the_distribution_and_link_that_its_family_declares(register(Poisson(), Whole()))


def test_a_family_that_the_schema_lacks_is_caught(register):
    register(Whole())
    with pytest.raises(AssertionError, match="FamilyName"):
        fits.test_the_schema_names_every_family_and_no_other()
