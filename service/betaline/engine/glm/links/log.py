"""The log link: η = log μ, so that terms multiply the mean."""

import numpy as np

from betaline.engine.glm.links import Link
from betaline.engine.numerics.arrays import Floats


class Log(Link):
    name = "log"
    gives_ratios = True

    def apply(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta)

    derivative = second_derivative = inverse
