"""The normal distribution: V(μ) = 1, and the dispersion is σ²."""

from collections.abc import Mapping

import numpy as np
import scipy

from betaline.engine.glm.distributions import CanonicalGlm, Distribution, Glm, Interval
from betaline.engine.glm.links import Link
from betaline.engine.glm.links.identity import Identity
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.significance import critical_value


class Normal(Distribution):
    """y = μ + ε, where ε has the variance φ."""

    noun = "a target"
    mean_range = (-np.inf, np.inf)
    has_additive_errors = True
    weights_divide_dispersion = True

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def variance_slope(self, mean: Floats) -> Floats:
        return np.zeros_like(mean)

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """(y − μ)²."""
        return (mean - y) ** 2

    def log_density(self, y: Floats, mean: Floats, dispersion: Floats | float) -> Floats:
        """−½ (log 2πφ + (y − μ)² / φ)."""
        return np.asarray((y - mean) ** 2 * (-0.5 / dispersion) - np.log(2 * np.pi * dispersion) / 2)

    def quantile(self, probability: Floats | float, mean: Floats, dispersion: Floats | float) -> Floats:
        """μ + √φ Φ⁻¹(probability)."""
        return np.asarray(mean + np.sqrt(dispersion) * scipy.special.ndtri(probability))

    def rejects(self, y: Floats) -> Bools:
        return np.zeros(len(y), dtype=bool)

    @property
    def reports_dispersion(self) -> bool:
        return False  # its square root is reported, as the residual standard error

    def dispersion(self, statistics: Mapping[str, float]) -> float:
        return statistics.get("residual_std_error", np.nan) ** 2

    def mode(self, mean: Floats, dispersion: Floats | float) -> Floats:
        return mean

    def prediction_interval(
        self, mean: Floats, mean_error: Floats, dispersion: Floats | float, confidence: float, freedom: float
    ) -> Interval:
        """μ ± t √(s² + φ), which is exact. It equals R's `predict.lm(interval = "prediction")`."""
        margin = critical_value(confidence, freedom) * np.sqrt(mean_error**2 + dispersion)
        return mean - margin, mean + margin

    def glm(self, link: Link) -> Glm:
        return _LeastSquares(self, link) if isinstance(link, Identity) else super().glm(link)


class _LeastSquares(CanonicalGlm):
    quadratic = True

    def terms(self, eta: Floats, y: Floats) -> RowTerms:
        error = eta - y
        return RowTerms(error[0] ** 2 / 2, error, np.ones_like(y))


LEAST_SQUARES = Normal().glm(Identity())
