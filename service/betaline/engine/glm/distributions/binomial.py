"""The binomial distribution: V(μ) = μ (1 − μ). A target is 0 or 1, or the share of successes in `weights` trials."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.glm.distributions import CanonicalGlm, Distribution, Glm
from betaline.engine.glm.links import Link, ProbabilityLink
from betaline.engine.glm.links.logit import Logit
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Binomial(Distribution):
    """The share of successes in n = 1 / φ trials, each with the chance μ."""

    noun = "a share"
    title = "binomial"
    quantity = "odds"
    mean_range = (0, 1)
    weights_divide_dispersion = True

    estimates_dispersion: bool = False

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 - 2 * mean

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """2 (y log(y / μ) + (1 − y) log((1 − y) / (1 − μ)))."""
        return np.asarray(2 * (scipy.special.rel_entr(y, mean) + scipy.special.rel_entr(1 - y, 1 - mean)))

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """log C(n, ny) + n (y log μ + (1 − y) log(1 − μ)), for the share y of n = 1 / φ trials."""
        trials = 1 / dispersion
        if not _has_shares(y):
            return np.asarray(trials * np.log(np.abs(1 - y - mean)))
        successes = np.round(trials * y)
        log_gamma = scipy.special.gammaln
        orders = log_gamma(trials + 1) - log_gamma(successes + 1) - log_gamma(trials - successes + 1)
        return np.asarray(orders + trials * (scipy.special.xlogy(y, mean) + scipy.special.xlogy(1 - y, 1 - mean)))

    @property
    def has_likelihood(self) -> bool:
        return not self.estimates_dispersion

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        """That of the number of successes, over the n trials."""
        trials = np.maximum(np.round(1 / np.asarray(dispersion)), 1)
        return np.asarray(scipy.stats.binom.ppf(probability, trials, mean) / trials)

    def rejects(self, y: Floats) -> Bools:
        return (y < 0) | (y > 1)

    @property
    def reports_dispersion(self) -> bool:
        return self.estimates_dispersion  # of rows of 0 and 1, it says nothing

    def glm(self, link: Link) -> "BinomialGlm":
        assert isinstance(link, ProbabilityLink)
        return _Logistic(self, link) if isinstance(link, Logit) else BinomialGlm(self, link)


def _has_shares(y: Floats) -> bool:
    return bool(((y > 0) & (y < 1)).any())


def _negative_entropy(y: Floats) -> Floats:
    return np.asarray(scipy.special.xlogy(y, y) + scipy.special.xlogy(1 - y, 1 - y))


def _mixed(y: Floats, of_event: Floats, of_other: Floats) -> Floats:
    """y a + (1 − y) b, where a side that has no share counts as 0, even if it is infinite."""
    return np.where(y > 0, y * of_event, 0) + np.where(y < 1, (1 - y) * of_other, 0)


@dataclass(frozen=True)
class BinomialGlm(Glm):
    """The loss −y log F(η) − (1 − y) log(1 − F(η)), worked in logarithms so that no probability needs clamping."""

    link: ProbabilityLink

    def variance(self, eta: Floats) -> Floats:
        """F(η) (1 − F(η))."""
        return self.link.inverse(eta) * self.link.complement(eta)

    def information(self, eta: Floats) -> Floats:
        """F′² / F (1 − F) at each η."""
        link = self.link
        return np.nan_to_num(np.exp(2 * link.log_density(eta) - link.log_inverse(eta) - link.log_complement(eta)))

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        """In the hazards a = F′ / F and b = F′ / (1 − F), and s = F″ / F′.

        The gradient is −y a + (1 − y) b, and the curvature y a (a − s) + (1 − y) b (b + s).
        """
        log_event = self.link.log_inverse(eta[0])
        log_other = self.link.log_complement(eta[0])
        log_density = self.link.log_density(eta[0])
        rise = np.exp(log_density - log_event)
        fall = np.exp(log_density - log_other)
        if self.is_fisher:
            curvature = self.information(eta[0])
        else:
            slope = self.link.log_density_slope(eta[0])
            curvature = np.fmax(_mixed(y, rise * (rise - slope), fall * (fall + slope)), 0)
        return RowTerms(-_mixed(y, log_event, log_other), _mixed(y, -rise, fall)[None], curvature)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return self.terms(eta, y).gradient

    def pearson(self, eta: Floats, y: Floats) -> Floats:
        """y / √odds − (1 − y) √odds, which keeps its size where μ rounds to 0 or 1."""
        half = (self.link.log_inverse(eta) - self.link.log_complement(eta)) / 2
        return _mixed(y, np.exp(-half), -np.exp(half))

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        """2 (loss + y log y + (1 − y) log(1 − y)), of shape (rows,)."""
        loss = self._loss(eta[0], y)
        return np.maximum(2 * (loss + _negative_entropy(y) if _has_shares(y) else loss), 0)

    def _loss(self, eta: Floats, y: Floats) -> Floats:
        return -_mixed(y, self.link.log_inverse(eta), self.link.log_complement(eta))


class _Logistic(CanonicalGlm, BinomialGlm):
    def variance(self, eta: Floats) -> Floats:
        return self.link.derivative(eta)

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        score = eta[0]
        tail = np.exp(-np.abs(score))
        larger = 1 / (1 + tail)
        smaller = tail * larger
        # Written around the nearer of 0 and 1, so that nothing cancels for well-predicted rows.
        miss = ~np.signbit(score) - y
        gradient = miss - np.copysign(smaller, score)
        return RowTerms(np.log1p(tail) + miss * score, gradient[None], smaller * larger)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-eta)) - y)  # several times as fast as scipy's expit

    def _loss(self, eta: Floats, y: Floats) -> Floats:
        return np.asarray(np.log1p(np.exp(-np.abs(eta))) + ((eta > 0) - y) * eta)


LOGISTIC = Binomial().glm(Logit())
