"""The complementary log-log link: η = log(−log(1 − μ)), the logarithm of the hazard that builds up over a period."""

import numpy as np

from betaline.engine.glm.links import ProbabilityLink
from betaline.engine.numerics.arrays import Floats

_NEGLIGIBLE = -40  # below this η, the probability is its hazard to the last digit


class Cloglog(ProbabilityLink):
    name = "cloglog"

    def apply(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def log_inverse(self, eta: Floats) -> Floats:
        hazard = np.exp(np.maximum(eta, _NEGLIGIBLE))
        likely = np.log1p(-np.exp(-np.maximum(hazard, 1)))
        unlikely = np.log(-np.expm1(-hazard))
        return np.select([eta < _NEGLIGIBLE, eta < 0], [eta, unlikely], likely)

    def log_complement(self, eta: Floats) -> Floats:
        return -np.exp(eta)

    def log_density(self, eta: Floats) -> Floats:
        return eta - np.exp(eta)

    def log_density_slope(self, eta: Floats) -> Floats:
        return -np.expm1(eta)
