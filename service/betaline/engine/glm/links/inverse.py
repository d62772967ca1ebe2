"""The inverse link: η = 1 / μ, which is the gamma distribution's canonical one. Only a positive η has a mean."""

import numpy as np

from betaline.engine.glm.links import Link
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Inverse(Link):
    """μ = 1 / η, with μ′ = −1 / η² and μ″ = 2 / η³."""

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

    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        return f"CASE WHEN {eta} > 1e-308 THEN 1 / {eta} END"
