"""Tweedie's distribution for 1 < p < 2: V(μ) = μᵖ. It is the sum of a Poisson number of gamma amounts, and can be 0."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import scipy

from betaline.engine.data.source import Targets
from betaline.engine.glm.distributions import Distribution, Glm, Interval, outer_tail
from betaline.engine.glm.links import Link
from betaline.engine.glm.links.log import Log
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Bools, Floats

_MANY_AMOUNTS = 100
_LARGEST_EXPONENT = 700  # its exponential is still finite


@dataclass(frozen=True)
class Tweedie(Distribution):
    """An amount of 0 or more, with the variance φ μᵖ for the `power` p."""

    noun = "a Tweedie target"
    title = "Tweedie"

    power: float = 1.5

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def variance_slope(self, mean: Floats) -> Floats:
        return self.power * mean ** (self.power - 1)

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """2 (y²⁻ᵖ / (1 − p)(2 − p) − y μ¹⁻ᵖ / (1 − p) + μ²⁻ᵖ / (2 − p)), written in log(μ / y) to keep its digits."""
        rising = 2 - self.power
        falling = 1 - self.power
        size = np.where(y > 0, y, 1)
        excess = np.log(np.where(y > 0, mean, 1) / size)
        of_amount = size**rising * (np.expm1(rising * excess) / rising - np.expm1(falling * excess) / falling)
        return 2 * np.where(y > 0, of_amount, mean**rising / rising)

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """The density is an infinite series, which R's `glm` does not sum either."""
        return np.full_like(y, np.nan)

    @property
    def has_likelihood(self) -> bool:
        return False

    def saturated_log_likelihood(self, targets: Targets, dispersion: float) -> float:
        """A target of 0 adds nothing, and any other a function of its rate λ = w y²⁻ᵖ / φ (2 − p) alone."""
        rates = targets.weigh(targets.y ** (2 - self.power))[targets.y > 0] / (dispersion * (2 - self.power))
        curve = _saturated_curve((2 - self.power) / (self.power - 1))
        logs = np.log(rates)
        inside = logs.clip(curve.x[0], curve.x[-1])
        beyond = np.where(logs > inside, 0.5, curve(curve.x[0], 1)) * (logs - inside)  # both ends are straight
        return float((curve(inside) + beyond).sum())

    def rejects(self, y: Floats) -> Bools:
        return y < 0

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        """Amounts come at the rate λ = μ²⁻ᵖ / φ (2 − p), with the shape (2 − p) / (p − 1)."""
        shape = (2 - self.power) / (self.power - 1)
        probabilities, rates = np.broadcast_arrays(
            probability, mean ** (2 - self.power) / dispersion / (2 - self.power)
        )
        totals = np.where(np.isnan(rates + probabilities), np.nan, 0)
        many = rates > _MANY_AMOUNTS / np.clip(5 * shape, 0.1, 1)  # it takes more of very skewed amounts
        few = ~many & (probabilities > np.exp(-rates))
        totals[many] = _quantile_of_many(probabilities[many], rates[many], shape)
        totals[few] = _quantile_of_few(probabilities[few], rates[few], shape)
        return np.asarray(totals * dispersion * (self.power - 1) * mean ** (self.power - 1))

    def prediction_interval(
        self, mean: Floats, mean_error: Floats, dispersion: Floats | float, confidence: float, freedom: float
    ) -> Interval:
        """As any distribution's. But one that starts at 0 leaves nothing out below, so its upper tail takes it all."""
        widened = dispersion + mean_error**2 / self.variance(mean)
        tail = outer_tail(confidence, freedom)
        lower = self.quantile(tail, mean, widened)
        return lower, self.quantile(1 - np.where(lower > 0, tail, 2 * tail), mean, widened)

    def glm(self, link: Link) -> Glm:
        return _LogLinear(self, link) if isinstance(link, Log) else super().glm(link)


def _quantile_of_many(probability: Floats, rate: Floats, shape: float) -> Floats:
    """By the shifted gamma with the same three cumulants, whose probabilities are right to about 1e-4."""
    scale = (shape + 2) / 2
    joint_shape = rate * shape * (shape + 1) / scale**2
    excess = scipy.special.gammaincinv(joint_shape, probability) - joint_shape
    return np.asarray(np.maximum(rate * shape + scale * excess, 0))


def _quantile_of_few(probability: Floats, rate: Floats, shape: float) -> Floats:
    """The root lies above the quantile of a lone amount, and below Cantelli's bound."""
    from scipy.optimize.elementwise import find_root  # slow to import

    lone = scipy.special.gammaincinv(shape, (probability - np.exp(-rate)) / -np.expm1(-rate))
    bound = rate * shape + np.sqrt(rate * shape * (shape + 1) * probability / (1 - probability))
    bracket = np.log(np.maximum(lone / 2, 1e-300)), np.log(bound)
    shortfall = partial(_shortfall, shape)
    root = find_root(shortfall, bracket, args=(probability, rate), tolerances={"xatol": 1e-10})
    return np.where(root.f_bracket[0] * root.f_bracket[1] > 0, 0, np.exp(root.x))  # else it is below 1e-300


def _shortfall(shape: float, log_total: Floats, probability: Floats, rate: Floats) -> Floats:
    """The `probability`, less P(sum ≤ total) = Σⱼ Poisson(j; λ) × Gamma(total; j × shape), over the j that matter."""
    total = np.exp(log_total)
    first = np.maximum(np.floor(rate - 7 * np.sqrt(rate)), 1)
    below = np.exp(-rate)
    rows = np.arange(len(rate))
    counts = first
    chances = np.exp(first * np.log(rate) - rate - scipy.special.gammaln(first + 1))
    while len(rows):
        terms = chances * scipy.special.gammainc(counts * shape, total[rows])
        below[rows] += terms
        goes_on = (counts < rate[rows]) | (terms > 1e-12)
        rows = rows[goes_on]
        counts = counts[goes_on] + 1
        chances = chances[goes_on] * rate[rows] / counts
    return probability - below


@dataclass(frozen=True)
class _LogLinear(Glm):
    """The loss is a / (p − 1) + b / (2 − p), in a = y μ¹⁻ᵖ and b = μ²⁻ᵖ."""

    sets_own_scale = True

    distribution: Tweedie

    def information(self, eta: Floats) -> Floats:
        return np.asarray(np.exp((2 - self.distribution.power) * eta))

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        power = self.distribution.power
        observed = self._observed(eta[0], y)
        expected = self.information(eta[0])
        curvature = expected if self.is_fisher else (power - 1) * observed + (2 - power) * expected
        return RowTerms(observed / (power - 1) + expected / (2 - power), (expected - observed)[None], curvature)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return self.information(eta) - self._observed(eta, y)

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        """`unit_deviance`, with no need to take μ or its powers."""
        rising = 2 - self.distribution.power
        absent = y == 0
        logs = np.log(y + absent)
        excess = eta[0] - logs
        shortfall = np.expm1((rising - 1) * excess * ~absent) / (rising - 1)
        half = np.where(absent, self.information(eta[0]), np.expm1(rising * excess)) / rising - shortfall
        return np.asarray(np.maximum(2 * np.exp(rising * logs) * half, 0))

    def variance(self, eta: Floats) -> Floats:
        return np.asarray(np.exp(self.distribution.power * eta))

    def _observed(self, eta: Floats, y: Floats) -> Floats:
        return np.asarray(y * np.exp(np.minimum((1 - self.distribution.power) * eta, _LARGEST_EXPONENT)))


@cache
def _saturated_curve(shape: float) -> "scipy.interpolate.CubicSpline":
    """log(y f(y; y, φ)) against log λ: the sum over k amounts of Poisson(k; λ) × y Gamma(y; k α), for the `shape` α."""
    logs = np.linspace(-20, 7, 1000)[:, None]
    rates = np.exp(logs)
    amounts = np.maximum(np.round(rates) - 200, 1) + np.arange(400)
    of_count = amounts * logs - rates - scipy.special.gammaln(amounts + 1)
    of_total = amounts * shape * (logs + np.log(shape)) - shape * rates - scipy.special.gammaln(amounts * shape)
    return scipy.interpolate.CubicSpline(logs[:, 0], scipy.special.logsumexp(of_count + of_total, axis=1))
