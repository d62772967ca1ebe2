"""What every link must supply."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.glm.links import ProbabilityLink, links
from tests.engine.conformance.calculus import slope

MEANS = np.array([0.02, 0.2, 0.5, 0.7, 0.97])
PROBABILITY_LINKS = [link for link in links().values() if isinstance(link, ProbabilityLink)]

each_link = pytest.mark.parametrize("link", links().values(), ids=links())
each_probability_link = pytest.mark.parametrize("link", PROBABILITY_LINKS, ids=lambda link: link.name)


@each_link
def test_the_inverse_undoes_the_link(link):
    assert_allclose(link.inverse(link.apply(MEANS)), MEANS, rtol=1e-12)


@each_link
def test_derivatives_match_differences(link):
    eta = link.apply(MEANS)
    assert_allclose(link.derivative(eta), slope(link.inverse, eta), rtol=1e-7)
    assert_allclose(link.second_derivative(eta), slope(link.derivative, eta), rtol=1e-6, atol=1e-9)


@each_link
def test_a_link_that_claims_any_score_gives_each_a_mean(link):
    with np.errstate(all="ignore"):
        means = link.inverse(np.array([-699, -30, -1, 0, 1, 30, 699.0]))
    assert np.isfinite(means).all() == link.takes_any_score, "`takes_any_score` must say whether every η has a mean"


@each_link
def test_a_link_claims_ratios_only_if_a_step_multiplies_the_mean_or_the_odds(link):
    eta = link.apply(MEANS)
    before, after = link.inverse(eta), link.inverse(eta + 0.01)
    ratios = [after / before, after / (1 - after) / (before / (1 - before))]
    assert any(np.allclose(ratio, np.exp(0.01), rtol=1e-10) for ratio in ratios) == link.gives_ratios


@each_probability_link
def test_the_logarithms_agree_with_the_probabilities(link):
    eta = link.apply(MEANS)
    assert_allclose(link.log_inverse(eta), np.log(MEANS), rtol=1e-11)
    assert_allclose(link.log_complement(eta), np.log1p(-MEANS), rtol=1e-11)
    assert_allclose(link.complement(eta), 1 - MEANS, rtol=1e-11)
    assert_allclose(link.log_density(eta), np.log(slope(link.inverse, eta)), atol=1e-7)
    assert_allclose(link.log_density_slope(eta), slope(link.log_density, eta), atol=1e-7)


@each_probability_link
def test_the_logarithms_last_into_the_tails(link):
    """The hazards F′ / F and F′ / (1 − F) stay right where F has rounded to 0 or 1."""
    far = np.array([10.0, 40.0])
    with np.errstate(all="ignore"):
        rise = np.exp(link.log_density(-far) - link.log_inverse(-far))
        assert_allclose(rise, slope(link.log_inverse, -far), rtol=1e-6)
        fall = np.exp(link.log_density(far / 2) - link.log_complement(far / 2))
        assert_allclose(fall, -slope(link.log_complement, far / 2), rtol=1e-6)
