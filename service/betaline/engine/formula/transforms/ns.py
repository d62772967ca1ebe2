"""`ns(x, df=4)` or `ns(x, knots=c(10, 20))` is R's natural cubic spline, which goes straight on beyond its boundary."""

from typing import Any

import numpy as np

from betaline.engine.formula.splines import BOUNDARY, DF, INTERCEPT, KNOTS, Spline
from betaline.engine.numerics.arrays import Floats


class NaturalSpline(Spline):
    name = "ns"
    example = "ns(x, df=4)"
    parameters = (DF, KNOTS, INTERCEPT, BOUNDARY)

    @classmethod
    def _columns_without_knots(cls, arguments: dict[str, Any]) -> int:
        return 1

    @property
    def degree(self) -> int:
        return 3

    def _pieces(self, b_splines: Any, origins: list[float]) -> tuple[list[float], list[float], Floats]:
        """The B-splines but the first, times a basis of the combinations that have no curvature at either end.

        That basis is the last columns of Q in a QR factorisation of the curvatures, as in R, so coefficients are R's.
        """
        curvatures = b_splines([0.0, 1.0], nu=2)[:, 1:] + 0.0
        straight_at_ends = np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
        starts = [origins[0], *origins]
        coefficients = straight_at_ends.T @ self._taylor(b_splines, starts)[:, 1:]
        coefficients[2:, :, [0, -1]] = 0
        return origins, starts, coefficients
