"""The inverse link: η = 1 / μ, which is the gamma distribution's canonical one. Only a positive η has a mean."""

import numpy as np

from betaline.engine.glm.links import Link
from betaline.engine.numerics.arrays import Floats


class Inverse(Link):
    name = "inverse"
    takes_any_score = False

    def apply(self, mean: Floats) -> Floats:
        return 1 / mean

    def inverse(self, eta: Floats) -> Floats:
        return 1 / np.where(eta > 0, eta, np.nan)

    def derivative(self, eta: Floats) -> Floats:
        return -(self.inverse(eta) ** 2)

    def second_derivative(self, eta: Floats) -> Floats:
        return 2 * self.inverse(eta) ** 3
