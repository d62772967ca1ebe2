"""The Poisson distribution: V(μ) = μ."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.data.source import Targets
from betaline.engine.glm import counts
from betaline.engine.glm.distributions import CanonicalGlm, CountDistribution, Glm, Interval, outer_tail
from betaline.engine.glm.links import Link
from betaline.engine.glm.links.log import Log
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Floats


@dataclass(frozen=True)
class Poisson(CountDistribution):
    """A count whose variance is its mean."""

    title = "Poisson"

    estimates_dispersion: bool = False

    @property
    def has_poisson_variance(self) -> bool:
        return not self.estimates_dispersion

    def as_fitted(self, statistics: Mapping[str, float]) -> "Poisson":
        return WidenedPoisson() if statistics.get("widened") == 1 else self

    def variance(self, mean: Floats) -> Floats:
        return mean

    def variance_slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """2 (y log(y / μ) − y + μ)."""
        return np.asarray(2 * scipy.special.kl_div(y, mean))

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """y log μ − μ − log y!, for whole counts."""
        return counts.log_density(y, mean, 0.0)

    def probability(self, count: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """μʸ exp(−μ) / y!."""
        return np.asarray(np.exp(scipy.special.xlogy(count, mean) - mean - scipy.special.gammaln(count + 1)))

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        return np.asarray(scipy.stats.poisson.ppf(probability, mean))

    def mode(self, mean: Floats, dispersion: Floats | float) -> Floats:
        """⌊μ⌋."""
        return np.floor(mean)

    def prediction_interval(
        self, mean: Floats, mean_error: Floats, dispersion: Floats | float, confidence: float, freedom: float
    ) -> Interval:
        """A Poisson count whose mean has a gamma distribution, here of shape (μ / s)², is negative binomial."""
        shape = 1 / np.fmax((mean_error / mean) ** 2, 1e-10)
        success = shape / (shape + np.where(mean < 1e12, mean, np.nan))
        tail = (1 - confidence) / 2
        return scipy.stats.nbinom.ppf(tail, shape, success), scipy.stats.nbinom.isf(tail, shape, success)

    def glm(self, link: Link) -> Glm:
        return _LogLinear(self, link) if isinstance(link, Log) else super().glm(link)


@dataclass(frozen=True)
class QuasiPoisson(Poisson):
    """The variance is φ μ, and there is no likelihood. New counts are taken to follow `glm.counts` at that variance."""

    title = "quasi-Poisson"

    estimates_dispersion: bool = True

    @property
    def has_likelihood(self) -> bool:
        return self.is_widened

    def probability(self, count: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        return counts.probability(count, mean, _excess(mean, dispersion))

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        return counts.quantile(probability, mean, _excess(mean, dispersion))

    def mode(self, mean: Floats, dispersion: Floats | float) -> Floats:
        return counts.mode(mean, _excess(mean, dispersion))

    def prediction_interval(
        self, mean: Floats, mean_error: Floats, dispersion: Floats | float, confidence: float, freedom: float
    ) -> Interval:
        """That of counts with the variance φ μ + s², for the mean's standard error s."""
        excess = _excess(mean, dispersion) + (mean_error / mean) ** 2
        return counts.interval(mean, excess, outer_tail(confidence, freedom))


@dataclass(frozen=True)
class WidenedPoisson(QuasiPoisson):
    """A Poisson whose counts proved overdispersed. It keeps its likelihood, and is otherwise a quasi-Poisson."""

    title = "Poisson"
    is_widened = True


def _excess(mean: Floats, dispersion: Floats | float) -> Floats:
    return np.asarray((dispersion - 1) / np.maximum(mean, 1e-200))


class _LogLinear(CanonicalGlm):
    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        mean = np.exp(eta[0])
        return RowTerms(mean - y * eta[0], (mean - y)[None], mean)

    def totals(self, targets: Targets) -> Floats:
        """The total count, and the logarithm of the total exposure."""
        offset = targets.offset
        exposure = np.log(targets.weight) if offset is None else scipy.special.logsumexp(offset, b=targets.weights)
        return np.array([targets.weigh(targets.y).sum(), exposure])

    def add_totals(self, first: Floats, second: Floats) -> Floats:
        return np.array([first[0] + second[0], np.logaddexp(first[1], second[1])])

    def intercepts(self, totals: Floats) -> Floats:
        return np.array([np.log(totals[0] or 1e-3) - totals[1]])

    def pearson(self, eta: Floats, y: Floats) -> Floats:
        """y / √μ − √μ, which keeps its size where μ underflows or overflows."""
        return np.asarray(np.where(y > 0, y * np.exp(-eta / 2), 0) - np.exp(eta / 2))

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        """Written in η − log y, so that nothing cancels where a large count is well predicted."""
        absent = y == 0
        size = y + absent
        excess = eta[0] - np.log(size)
        half: Floats = size * np.expm1(excess) - y * excess + absent
        return np.maximum(2 * half, 0)
