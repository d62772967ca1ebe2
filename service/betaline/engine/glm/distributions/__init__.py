"""Distributions of a target about its mean, and the generalised linear model that each makes with a link.

The notation is that of McCullagh and Nelder, Generalized Linear Models: a row of weight w has the mean μ and the
variance φ V(μ) / w, where φ is the dispersion.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import scipy

from betaline.engine.data.source import Source, Targets
from betaline.engine.glm import counts
from betaline.engine.glm.links import Link
from betaline.engine.glm.loss import Loss, RowTerms
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.significance import critical_value

Interval = tuple[Floats, Floats]


def outer_tail(confidence: float, freedom: float) -> float:
    """The normal's probability beyond the critical value of Student's t: (1 − confidence) / 2, or somewhat less."""
    return float(scipy.special.ndtr(-critical_value(confidence, freedom)))


@dataclass(frozen=True)
class Distribution(ABC):
    """Methods work cell by cell, on arrays of shape (rows,).

    `noun` is what one target is called in a message. `has_additive_errors` says that y = μ + ε, whatever μ is. One
    that `is_widened` has the likelihood of a fixed dispersion, but a spread that goes by the estimated one.

    In the likelihood a row of weight w counts as w rows, as in R. Where `weights_divide_dispersion`, it is one row with
    the dispersion φ / w.

    Reports call the distribution `title`, its mean `mean_name`, and what a link transforms `quantity`.
    """

    noun: ClassVar[str]
    title: ClassVar[str] = "fitted distribution"
    mean_name: ClassVar[str] = "mean"
    quantity: ClassVar[str] = "mean"
    mean_range: ClassVar[tuple[float, float]] = (0, np.inf)
    has_additive_errors: ClassVar[bool] = False
    is_widened: ClassVar[bool] = False
    weights_divide_dispersion: ClassVar[bool] = False

    estimates_dispersion: bool = True

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """The variance function V(μ)."""

    @abstractmethod
    def variance_slope(self, mean: Floats) -> Floats:
        """V′(μ)."""

    @abstractmethod
    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """d(y, μ) = 2 ∫ (y − t) / V(t) dt, from μ to y."""

    @abstractmethod
    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """log f(y; μ, φ) of one row, or its log probability. It is NaN where there is none."""

    @abstractmethod
    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        """The least y whose distribution function reaches `probability`. A weight goes into `dispersion`, as φ / w."""

    @abstractmethod
    def rejects(self, y: Floats) -> Bools:
        """The targets that cannot occur."""

    @property
    def has_likelihood(self) -> bool:
        """Whether `log_density` is ever defined. A quasi-likelihood states only a variance."""
        return True

    @property
    def extra_parameters(self) -> int:
        """How many parameters of its own a fit estimates."""
        return (self.estimates_dispersion and not self.is_widened) + self.estimates_shape

    @property
    def estimates_shape(self) -> bool:
        """Whether a fit estimates a parameter of the variance function."""
        return False

    @property
    def shape(self) -> Mapping[str, float]:
        """The parameters of the variance function that a fit keeps among its statistics."""
        return {}

    @property
    def unknown_shape(self) -> list[str]:
        """Those of them that coefficients were imported without."""
        return [name for name, value in self.shape.items() if np.isnan(value)]

    @property
    def weights_are_precisions(self) -> bool:
        """Whether a new row's weight narrows its distribution."""
        return True

    @property
    def has_poisson_variance(self) -> bool:
        """Whether it takes the variance to equal the mean, which real counts often exceed."""
        return False

    @property
    def reports_dispersion(self) -> bool:
        """Whether a fit's statistics hold Pearson's estimate of φ."""
        return True

    def dispersion(self, statistics: Mapping[str, float]) -> float:
        """The φ that a fit with these statistics works with."""
        return statistics.get("dispersion", np.nan) if self.estimates_dispersion else 1.0

    def saturated_log_likelihood(self, targets: Targets, dispersion: float) -> float | None:
        """Σ log f(y; y, φ / w) up to a constant of the rows, for REML to estimate the dispersion or the shape by.

        None stands for −(n / 2) log φ. That is exact for the normal, and is the extended quasi-likelihood of any other.
        """
        return None

    def as_fitted(self, statistics: Mapping[str, float]) -> "Distribution":
        """With the parameters of its shape that a fit estimated, and kept among its statistics."""
        return self

    def mode(self, mean: Floats, dispersion: Floats | float) -> Floats:
        """The likeliest value; NaN where that is not worked out."""
        return np.full_like(mean, np.nan)

    def prediction_interval(
        self, mean: Floats, mean_error: Floats, dispersion: Floats | float, confidence: float, freedom: float
    ) -> Interval:
        """Where a new target falls, given its fitted mean and that mean's standard error s.

        The quantiles are taken at the dispersion φ + s² / V(μ), whose variance is that of y − μ̂. They lie as far out
        as Student's t does beyond the normal, to allow for an estimated φ.
        """
        widened = dispersion + mean_error**2 / self.variance(mean)
        tail = outer_tail(confidence, freedom)
        return self.quantile(tail, mean, widened), self.quantile(1 - tail, mean, widened)

    def glm(self, link: Link) -> "Glm":
        """A distribution may give a subclass that is quicker, or keeps more digits, under some link."""
        return Glm(self, link)


class CountDistribution(Distribution):
    """A distribution on 0, 1, 2 and so on."""

    noun = "a count"
    mean_name = "expected count"
    quantity = "rate"

    @property
    def weights_are_precisions(self) -> bool:
        return self.estimates_dispersion  # an estimated φ is that of a weight of 1

    @abstractmethod
    def probability(self, count: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """P(y = count). The arrays broadcast against each other."""

    def rejects(self, y: Floats) -> Bools:
        return y < 0


@dataclass(frozen=True)
class Glm(Loss):
    """A distribution whose mean is g⁻¹(η). Its loss is half the unit deviance.

    The curvature is the observed one, on which Newton's method converges quickly under any link, unless `is_fisher`.
    """

    distribution: Distribution
    link: Link
    is_fisher: bool = False

    def variance(self, eta: Floats) -> Floats:
        """V(μ) at each η."""
        return self.distribution.variance(self.link.inverse(eta))

    def information(self, eta: Floats) -> Floats:
        """(dμ/dη)² / V(μ) at each η: the working weight of iteratively reweighted least squares."""
        slope = self.link.derivative(eta)
        return slope / self.variance(eta) * slope

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        """With k = μ′ / V, the gradient is (μ − y) k, and the curvature μ′ k + (μ − y) (μ″ − μ′ k V′) / V."""
        mean = self.link.inverse(eta[0])
        slope = self.link.derivative(eta[0])
        variance = self.distribution.variance(mean)
        pull = slope / variance
        curvature = slope * pull
        if not self.is_fisher:
            bend = self.link.second_derivative(eta[0]) - curvature * self.distribution.variance_slope(mean)
            curvature = np.maximum(curvature + (mean - y) * bend / variance, 0)
        return RowTerms(self.distribution.unit_deviance(y, mean) / 2, ((mean - y) * pull)[None], curvature)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        """(μ − y) μ′ / V(μ), with the shape of `eta`."""
        mean = self.link.inverse(eta)
        return (mean - y) * self.link.derivative(eta) / self.distribution.variance(mean)

    @property
    def fisher(self) -> "Glm":
        return self if self.is_fisher else replace(self, is_fisher=True)

    def totals(self, targets: Targets) -> Floats:
        """The total weight, target and offset."""
        offset = 0 if targets.offset is None else targets.weigh(targets.offset).sum()
        return np.array([targets.weight, targets.weigh(targets.y).sum(), offset])

    def intercepts(self, totals: Floats) -> Floats:
        """g(ȳ) less the mean offset, of shape (1,)."""
        mean = totals[1:2] / totals[0]
        low, high = self.distribution.mean_range
        if not low < mean[0] < high:
            mean = np.clip(mean, low + 1e-12, high - 1e-12)
        return np.asarray(self.link.apply(mean) - totals[2] / totals[0])

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        """d(y, μ) for each row, of shape (rows,)."""
        return np.maximum(self.distribution.unit_deviance(y, self.link.inverse(eta[0])), 0)

    def pearson(self, eta: Floats, y: Floats) -> Floats:
        """Pearson's residuals (y − μ) / √V(μ), before any weight. All shapes are (rows,)."""
        return np.asarray((y - self.link.inverse(eta)) / np.sqrt(self.variance(eta)))

    def pearson_squares(self, eta: Floats, y: Floats) -> Floats | None:
        """(y − μ)² / V(μ), of shape (rows,)."""
        if not self.distribution.reports_dispersion:
            return None
        return (y - self.link.inverse(eta[0])) ** 2 / np.maximum(self.variance(eta[0]), 1e-300)

    @property
    def estimates_dispersion(self) -> bool:
        return self.distribution.estimates_dispersion

    @property
    def estimates_shape(self) -> bool:
        return self.distribution.estimates_shape

    @property
    def extra_parameters(self) -> int:
        return self.distribution.extra_parameters

    def log_likelihood(self, source: Source, deviance: float) -> float:
        """Σ log f(y; μ, φ) over the weighted rows, as R's `logLik`, of a fit that leaves the deviance D.

        Since log f(y; μ, φ) = log f(y; y, φ) − d(y, μ) / 2φ, it needs the targets alone. A φ that is estimated is
        D over the number of rows that the weights stand for.
        """
        distribution = self.distribution
        dispersion = 1.0
        if distribution.estimates_dispersion and not distribution.is_widened:
            dispersion = deviance / (source.rows if distribution.weights_divide_dispersion else source.total_weight)
        if not (distribution.has_likelihood and dispersion > 0):
            return np.nan
        saturated = source.sweep_targets(partial(_saturated_log_likelihood, distribution, dispersion))
        return saturated - deviance / (2 * dispersion)


def _saturated_log_likelihood(distribution: Distribution, dispersion: float, targets: Targets) -> float:
    y, weights = targets.y, targets.weights
    if isinstance(distribution, CountDistribution):
        y, weights = counts.frequencies(targets)
    if weights is None:
        return float(distribution.log_density(y, y, dispersion).sum())
    if distribution.weights_divide_dispersion:
        return float(distribution.log_density(y, y, dispersion / weights).sum())
    return float(weights @ distribution.log_density(y, y, dispersion))


class CanonicalGlm(Glm):
    """Under its canonical link, a distribution has dμ/dη = V(μ), and its observed curvature is the expected one."""

    def information(self, eta: Floats) -> Floats:
        """V(μ) at each η."""
        return self.variance(eta)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        """μ − y, with the shape of `eta`."""
        return self.link.inverse(eta) - y

    @property
    def fisher(self) -> Glm:
        return self
