"""The logit link: η = log(μ / (1 − μ)), the log odds."""

import numpy as np
import scipy

from betaline.engine.glm.links import ProbabilityLink
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Logit(ProbabilityLink):
    """F(η) = 1 / (1 + exp(−η)), with F′ = F (1 − F) and F″ / F′ = 1 − 2F."""

    name = "logit"
    gives_ratios = True

    def apply(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def inverse(self, eta: Floats) -> Floats:
        return np.asarray(scipy.special.expit(eta))

    def scale(self, quantity: str) -> str:
        return "log odds"

    def complement(self, eta: Floats) -> Floats:
        return self.inverse(-eta)

    def log_inverse(self, eta: Floats) -> Floats:
        return np.asarray(np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta))))  # several times as fast as scipy's

    def log_complement(self, eta: Floats) -> Floats:
        return self.log_inverse(-eta)

    def derivative(self, eta: Floats) -> Floats:
        tail = np.exp(-np.abs(eta))
        return np.asarray(tail / np.square(1 + tail))

    def log_density(self, eta: Floats) -> Floats:
        return self.log_inverse(eta) + self.log_complement(eta)

    def log_density_slope(self, eta: Floats) -> Floats:
        return -np.tanh(eta / 2)

    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        return f"CASE WHEN {eta} < -708 THEN 0 WHEN {eta} > 40 THEN 1 ELSE 1 / (1 + exp(-{eta})) END"
