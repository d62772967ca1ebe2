"""Counts of a given mean μ and variance μ + a μ², where a is the `excess`. Arrays broadcast against each other.

They are negative binomial where a is above 0, Poisson at 0, and binomial below it. The binomial has the whole number
of trials that comes nearest to that variance.
"""

import numpy as np
import scipy

from betaline.engine.data.source import Targets
from betaline.engine.glm import stirling
from betaline.engine.numerics.arrays import Floats

NO_EXCESS = 1e-100  # stands for 0, where the formulas are 0 / 0; no count can show the difference
_LEAST_EXCESS = 1e-10
_LARGEST_MEAN = 1e12  # beyond it, the search for a quantile may not end


def frequencies(targets: Targets) -> tuple[Floats, Floats]:
    """Counts and their weights. Whole counts repeat, so each is then listed once."""
    counts = targets.y
    if counts.max() < len(counts) and (counts == np.floor(counts)).all():
        return np.arange(counts.max() + 1), np.bincount(counts.astype(np.intp), targets.weights).astype(float)
    return counts, targets.weigh(np.ones_like(counts))


def half_deviance(count: Floats, mean: Floats, excess: Floats | float) -> Floats:
    """y log(y / μ) − (y + θ) log((y + θ) / (μ + θ)), for a = 1 / θ above 0."""
    spread = 1 + excess * mean
    shrunk = (1 + excess * count) / spread
    log_shrunk = np.where(shrunk > 0.5, np.log1p(np.maximum(excess * (count - mean) / spread, -0.5)), np.log(shrunk))
    return np.asarray(scipy.special.rel_entr(count, mean * shrunk) - log_shrunk / excess)


def saturated_log_probability(count: Floats, excess: Floats | float) -> Floats:
    """log P(y) where μ = y: the Poisson's, plus s(y + θ) − s(θ) − ½ log(1 + y / θ) in Stirling's remainder s."""
    theta = 1 / np.maximum(excess, NO_EXCESS)
    poisson = scipy.special.xlogy(count, count) - count - scipy.special.gammaln(count + 1)
    correction = stirling.remainder(count + theta) - stirling.remainder(theta) - np.log1p(count / theta) / 2
    return np.asarray(poisson + correction)


def log_density(count: Floats, mean: Floats, excess: float) -> Floats:
    """`log_probability` for a likelihood, which counts that are not all whole do not have."""
    return log_probability(count, mean, excess) if (count == np.floor(count)).all() else np.full_like(count, np.nan)


def log_probability(count: Floats, mean: Floats, excess: Floats | float) -> Floats:
    """log P(y = count), for an excess of 0 or more."""
    shortfall = half_deviance(count, mean, np.maximum(excess, NO_EXCESS))
    return saturated_log_probability(count, excess) - shortfall


def probability(count: Floats, mean: Floats, excess: Floats | float) -> Floats:
    """P(y = count)."""
    chances = np.exp(log_probability(count, mean, excess))
    if not np.any(excess < -_LEAST_EXCESS):
        return chances
    return np.where(excess < -_LEAST_EXCESS, scipy.stats.binom.pmf(count, *_binomial(mean, excess)), chances)


def quantile(share: Floats | float, mean: Floats, excess: Floats | float) -> Floats:
    """The least count whose distribution function reaches `share`."""
    counts = scipy.stats.nbinom.ppf(share, *_negative_binomial(mean, excess))
    of_binomial = scipy.stats.binom.ppf(share, *_binomial(mean, excess))
    return np.asarray(np.where(excess < -_LEAST_EXCESS, of_binomial, counts))


def interval(mean: Floats, excess: Floats, tail: float) -> tuple[Floats, Floats]:
    """Leaves out at most twice `tail`. Counts come in steps, so what the lower end cannot use goes to the upper."""
    lower = quantile(tail, mean, excess)
    below = np.where(
        excess < -_LEAST_EXCESS,
        scipy.stats.binom.cdf(lower - 1, *_binomial(mean, excess)),
        scipy.stats.nbinom.cdf(lower - 1, *_negative_binomial(mean, excess)),
    )
    return lower, quantile(1 - 2 * tail + below, mean, excess)


def mode(mean: Floats, excess: Floats | float) -> Floats:
    """The likeliest count: ⌊μ (1 − a)⌋ and at least 0, or ⌊(n + 1) p⌋ for a binomial of n trials with the chance p."""
    trials, chance = _binomial(mean, excess)
    of_binomial = np.minimum(np.floor((trials + 1) * chance), trials)
    return np.where(excess < -_LEAST_EXCESS, of_binomial, np.floor(mean * np.maximum(1 - excess, 0)))


def _negative_binomial(mean: Floats, excess: Floats | float) -> tuple[Floats, Floats]:
    """scipy's parameters: the size, and the chance of a success."""
    size = 1 / np.maximum(excess, _LEAST_EXCESS / np.maximum(mean, 1))
    return size, size / (size + np.where(mean < _LARGEST_MEAN, mean, np.nan))


def _binomial(mean: Floats, excess: Floats | float) -> tuple[Floats, Floats]:
    """The trials, and the chance of a success; NaN where the counts are not binomial."""
    trials = np.maximum(np.round(-1 / np.where(excess < -_LEAST_EXCESS, excess, np.nan)), np.ceil(mean))
    return trials, mean / trials
