"""The log link: η = log μ, so that terms multiply the mean."""

import numpy as np

from betaline.engine.glm.links import Link
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Log(Link):
    """μ = μ′ = μ″ = exp η."""

    name = "log"
    gives_ratios = True

    def apply(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta)

    derivative = second_derivative = inverse

    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        return f"CASE WHEN {eta} < -708 THEN 0 WHEN {eta} < 709.78 THEN exp({eta}) END"
