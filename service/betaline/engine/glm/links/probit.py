"""The probit link: η = Φ⁻¹(μ), the normal quantile of the probability."""

import numpy as np
import scipy

from betaline.engine.glm.links import ProbabilityLink
from betaline.engine.numerics.arrays import Floats


class Probit(ProbabilityLink):
    name = "probit"

    def apply(self, mean: Floats) -> Floats:
        return np.asarray(scipy.special.ndtri(mean))

    def log_inverse(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.log_ndtr(eta))

    def log_complement(self, eta: Floats) -> Floats:
        return self.log_inverse(-eta)

    def log_density(self, eta: Floats) -> Floats:
        return np.asarray(-(eta**2 + np.log(2 * np.pi)) / 2)

    def log_density_slope(self, eta: Floats) -> Floats:
        return -eta
