"""The identity link: η = μ."""

import numpy as np

from betaline.engine.glm.links import Link
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Identity(Link):
    """μ = η, with μ′ = 1 and μ″ = 0."""

    name = "identity"

    def apply(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def derivative(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def second_derivative(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)

    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        return eta
