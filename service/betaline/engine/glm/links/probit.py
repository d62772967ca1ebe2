"""The probit link: η = Φ⁻¹(μ), the normal quantile of the probability."""

import numpy as np
import scipy

from betaline.engine.glm.links import ProbabilityLink
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import arithmetic
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query

_MIDDLE = 5


class Probit(ProbabilityLink):
    """F(η) = Φ(η), with log F′ = −(η² + log 2π) / 2 and F″ / F′ = −η."""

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

    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        """SQLite has no error function, so the tail Φ(−z) is exp(−z²/2) P(t) / (z + 5), with t = (z − 5) / (z + 5)."""
        z = query.double(f"CASE WHEN abs({eta}) < 1e-20 THEN 0 WHEN abs({eta}) > 37.5 THEN 37.5 ELSE abs({eta}) END")
        t = query.double(f"({z} - {_MIDDLE}) / ({z} + {_MIDDLE})")
        tail = query.double(f"exp(-{z} * {z} / 2) * {arithmetic.polynomial(_tail_polynomial(), t)} / ({z} + {_MIDDLE})")
        return f"CASE WHEN {eta} < -37.5 THEN 0 WHEN {eta} < 0 THEN {tail} ELSE 1 - {tail} END"


def _tail_polynomial() -> list[float]:
    """The coefficients of P, which interpolates its smooth target at Chebyshev's points, to about 14 digits."""

    def scaled_tail(t: Floats) -> Floats:
        z = _MIDDLE * (1 + t) / (1 - t)
        return np.asarray((z + _MIDDLE) * scipy.special.erfcx(z / np.sqrt(2)) / 2)

    series = np.polynomial.Chebyshev.interpolate(scaled_tail, 22)
    return list(np.polynomial.chebyshev.cheb2poly(series.coef))
