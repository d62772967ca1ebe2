"""The complementary log-log link: η = log(−log(1 − μ)), the logarithm of the hazard that builds up over a period."""

import numpy as np

from betaline.engine.glm.links import ProbabilityLink
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import arithmetic
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query

_NEGLIGIBLE = -40  # below this η, the probability is its hazard to the last digit


class Cloglog(ProbabilityLink):
    """F(η) = 1 − exp(−exp η), with log F′ = η − exp η and F″ / F′ = 1 − exp η."""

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

    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        """1 − exp(−h) would cancel for a small hazard h = exp(η), so there its series takes over."""
        hazard = query.double(f"CASE WHEN {eta} < -708 THEN 0 WHEN {eta} > 4 THEN 50 ELSE exp({eta}) END")
        series = arithmetic.polynomial([0, 1, -1 / 2, 1 / 6, -1 / 24], hazard)
        return first_of([(f"{eta} < {_NEGLIGIBLE}", hazard), (f"{hazard} < 1e-3", series)], f"1 - exp(-{hazard})")
