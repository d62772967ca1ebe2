"""The negative binomial distribution: V(μ) = μ + μ² / θ. It is a Poisson whose mean varies as a gamma of shape θ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.source import Targets
from betaline.engine.glm import counts, stirling
from betaline.engine.glm.distributions import CountDistribution, Glm, Interval, outer_tail
from betaline.engine.glm.distributions.poisson import Poisson
from betaline.engine.glm.links import Link
from betaline.engine.glm.links.log import Log
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Floats


@dataclass(frozen=True)
class NegativeBinomial(CountDistribution):
    """An infinite `theta` gives the Poisson. It is NaN where it is not known, as with imported coefficients."""

    title = "negative binomial"

    estimates_dispersion: bool = False
    theta: float = 1.0
    estimates_theta: bool = False

    @property
    def excess(self) -> float:
        """a = 1 / θ, so that V(μ) = μ + a μ²."""
        return float(np.maximum(1 / self.theta, counts.NO_EXCESS))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 + self.excess * mean)

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 + 2 * self.excess * mean

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """2 (y log(y / μ) − (y + θ) log((y + θ) / (μ + θ)))."""
        return 2 * counts.half_deviance(y, mean, self.excess)

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """log Γ(y + θ) − log Γ(θ) − log y! + θ log(θ / (μ + θ)) + y log(μ / (μ + θ)), for whole counts."""
        return counts.log_density(y, mean, self.excess)

    @property
    def estimates_shape(self) -> bool:
        return self.estimates_theta

    @property
    def shape(self) -> Mapping[str, float]:
        return {"theta": self.theta}

    def saturated_log_likelihood(self, targets: Targets, dispersion: float) -> float | None:
        if not self.estimates_theta:
            return None
        values, weights = counts.frequencies(targets)
        return float(weights @ counts.saturated_log_probability(values, self.excess))

    def as_fitted(self, statistics: Mapping[str, float]) -> "NegativeBinomial":
        """A stored θ that is not a number was infinite."""
        if "theta" not in statistics:
            return self
        return replace(self, theta=statistics["theta"] if statistics["theta"] > 0 else np.inf)

    def probability(self, count: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        return counts.probability(count, mean, self.excess)

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        return counts.quantile(probability, mean, self.excess)

    def mode(self, mean: Floats, dispersion: Floats | float) -> Floats:
        return counts.mode(mean, self.excess)

    def prediction_interval(
        self, mean: Floats, mean_error: Floats, dispersion: Floats | float, confidence: float, freedom: float
    ) -> Interval:
        """The mean's error s adds to the spread between rows: 1 / θ grows by (s / μ)² (1 + 1 / θ)."""
        if self.theta == np.inf:
            return Poisson().prediction_interval(mean, mean_error, dispersion, confidence, freedom)
        excess = self.excess + (mean_error / mean) ** 2 * (1 + self.excess)
        return counts.interval(mean, excess, outer_tail(confidence, freedom))

    def glm(self, link: Link) -> Glm:
        return _LogLinear(self, link) if isinstance(link, Log) else super().glm(link)


def theta_derivatives(theta: float, targets: Targets, mean: Floats) -> Floats:
    """The log-likelihood's first and second derivatives by θ, at these means, summed over the rows.

    A row's score, ψ(y + θ) − ψ(θ) − log(1 + μ / θ) − u for u = (y − μ) / (μ + θ), is of the order 1 / θ². It is
    written as log(1 + u) − u + y / 2θ(y + θ) + s′(y + θ) − s′(θ), in Stirling's remainder s, so that little cancels.
    """
    gaps = (targets.y - mean) / (mean + theta)
    sizes = targets.y + theta
    logs = np.where(gaps > -0.5, np.log1p(np.maximum(gaps, -0.5)), np.log(sizes / (mean + theta)))
    of_means = np.array([targets.weigh(logs - gaps).sum(), targets.weigh(gaps**2 / sizes).sum()])

    count, weights = counts.frequencies(targets)
    sizes = count + theta
    half = count / (2 * theta * sizes)
    first = half + stirling.remainder_slope(sizes) - stirling.remainder_slope(theta)
    second = stirling.remainder_curvature(sizes) - stirling.remainder_curvature(theta) - half * (1 / theta + 1 / sizes)
    return np.asarray(of_means + np.array([weights @ first, weights @ second]))


@dataclass(frozen=True)
class _LogLinear(Glm):
    """The loss is (y + θ) log(1 + μ / θ) − y η."""

    distribution: NegativeBinomial

    def information(self, eta: Floats) -> Floats:
        return 1 / (np.exp(-eta) + self.distribution.excess)

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        excess = self.distribution.excess
        mean = np.exp(eta[0])
        spread = 1 + excess * mean
        curvature = mean / spread if self.is_fisher else mean / spread * (1 + excess * y) / spread
        loss = (y + 1 / excess) * np.log1p(excess * mean) - y * eta[0]
        return RowTerms(loss, ((mean - y) / spread)[None], curvature)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        mean = np.exp(eta)
        return (mean - y) / (1 + self.distribution.excess * mean)
