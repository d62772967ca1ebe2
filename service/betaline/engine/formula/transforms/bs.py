"""`bs(x, df=5)` or `bs(x, knots=c(10, 20))` is R's B-spline basis. Beyond the boundary, its outer polynomials go on."""

from typing import Any

from betaline.engine.formula.literals import Parameter, count_up_to
from betaline.engine.formula.splines import BOUNDARY, DF, INTERCEPT, KNOTS, Spline
from betaline.engine.numerics.arrays import Floats


class BSpline(Spline):
    name = "bs"
    example = "bs(x, df=5)"
    parameters = (DF, KNOTS, Parameter("degree", count_up_to(5), default=3), INTERCEPT, BOUNDARY)

    @classmethod
    def _columns_without_knots(cls, arguments: dict[str, Any]) -> int:
        return int(arguments["degree"])

    @property
    def degree(self) -> int:
        return int(self.arguments["degree"])

    def _pieces(self, b_splines: Any, origins: list[float]) -> tuple[list[float], list[float], Floats]:
        """The first B-spline is left out, as all of them add up to the intercept."""
        starts = origins[:-1]
        return starts[1:], starts, self._taylor(b_splines, starts)[:, 1:]
