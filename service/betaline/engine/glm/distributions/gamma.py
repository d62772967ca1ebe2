"""The gamma distribution: V(μ) = μ², so that the deviation is a fixed share √φ of the mean."""

import numpy as np
import scipy

from betaline.engine.data.source import Targets
from betaline.engine.glm import stirling
from betaline.engine.glm.distributions import Distribution, Glm
from betaline.engine.glm.links import Link
from betaline.engine.glm.links.inverse import Inverse
from betaline.engine.glm.links.log import Log
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.matrix import Matrix


class Gamma(Distribution):
    """A positive amount, with the shape 1 / φ and the scale μ φ."""

    noun = "a gamma target"
    title = "gamma"

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def variance_slope(self, mean: Floats) -> Floats:
        return 2 * mean

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """2 (y / μ − 1 − log(y / μ))."""
        ratios = y / mean
        return 2 * (ratios - 1 - np.log(ratios))

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """½ log(ν / 2π) − s(ν) − log y − ν d(y, μ) / 2, for the shape ν = 1 / φ and Stirling's remainder s."""
        shape = 1 / dispersion
        constant = np.log(shape / (2 * np.pi)) / 2 - stirling.remainder(shape)
        return np.asarray(constant - np.log(y) - shape / 2 * self.unit_deviance(y, mean))

    def saturated_log_likelihood(self, targets: Targets, dispersion: float) -> float:
        """The targets enter only the constant, so 1 stands for each."""
        if targets.weights is None:
            return len(targets.y) * float(self.log_density(np.ones(1), np.ones(1), dispersion)[0])
        return float(self.log_density(np.ones(1), np.ones(1), dispersion / targets.weights).sum())

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        """μ φ P⁻¹(1 / φ, probability), where P is the regularised incomplete gamma function."""
        return np.asarray(mean * dispersion * scipy.special.gammaincinv(np.divide(1, dispersion), probability))

    def rejects(self, y: Floats) -> Bools:
        return y <= 0

    def mode(self, mean: Floats, dispersion: Floats | float) -> Floats:
        """μ (1 − φ), and at least 0."""
        return np.asarray(mean * np.maximum(1 - dispersion, 0))

    def glm(self, link: Link) -> Glm:
        if isinstance(link, Log):
            return _LogLinear(self, link)
        return _Reciprocal(self, link) if isinstance(link, Inverse) else super().glm(link)


class _LogLinear(Glm):
    """The loss is r − log r, in the ratio r = y / μ."""

    sets_own_scale = True

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        ratios = y * np.exp(-eta[0])
        curvature = np.ones_like(y) if self.is_fisher else ratios
        return RowTerms(ratios - np.log(ratios), (1 - ratios)[None], curvature)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return 1 - y * np.exp(-eta)

    def hessian(self, x: Matrix, curvature: Floats, weights: Floats | None) -> Floats:
        return x.gram(weights) if self.is_fisher else super().hessian(x, curvature, weights)


class _Reciprocal(Glm):
    """The same loss, with r = y η. It is NaN where a mean would be negative, which makes a solver shorten its step."""

    sets_own_scale = True

    def information(self, eta: Floats) -> Floats:
        return self.variance(eta)

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        mean = self.link.inverse(eta[0])
        ratios = y / mean
        return RowTerms(ratios - np.log(ratios), (y - mean)[None], mean**2)

    def rough_gradient(self, eta: Floats, y: Floats) -> Floats:
        return y - self.link.inverse(eta)

    @property
    def fisher(self) -> Glm:
        return self

    @property
    def starter(self) -> Glm:
        return _RelativeSquares(self.distribution, self.link)

    def totals(self, targets: Targets) -> Floats:
        """The total weight and target, and the least offset."""
        least = 0 if targets.offset is None else targets.offset.min()
        return np.array([targets.weight, targets.weigh(targets.y).sum(), least])

    def add_totals(self, first: Floats, second: Floats) -> Floats:
        return np.append(first[:2] + second[:2], min(first[2], second[2]))

    def intercepts(self, totals: Floats) -> Floats:
        """Every row then has a valid mean, whatever its offset."""
        return np.array([totals[0] / totals[1] - totals[2]])


class _RelativeSquares(Glm):
    """(y η − 1)² / 2, whose minimum is R's first step from μ = y."""

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        misses = y * eta - 1
        return RowTerms(misses[0] ** 2 / 2, y * misses, y**2)
