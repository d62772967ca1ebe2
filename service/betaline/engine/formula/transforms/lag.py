"""`lag(x, k)` is x as it was k periods earlier in the same series."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.flaws import Flaw, Gap
from betaline.engine.formula.literals import Parameter, count_up_to
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import NumberTransform, Row, UnusualRowError
from betaline.engine.numerics.arrays import Floats


class Lag(NumberTransform):
    name = "lag"
    example = "lag(x, 1)"
    parameters = (Parameter("k", count_up_to(10_000), default=1),)
    streams = False
    can_be_target = False
    sql_obstacle = "reads earlier rows, and the query scores each row alone. Fit on a column of the lagged values"

    @classmethod
    def lag_of(cls, call: FunctionCall) -> int:
        return int(call.constants[0])

    def gaps(self, frame: Frame) -> list[Gap]:
        k = self.arguments["k"]
        return [Gap(gap.column, frame.lagged(gap.rows, k, False), gap.lag + k) for gap in super().gaps(frame)]

    def flaws(self, frame: Frame) -> list[Flaw]:
        k = self.arguments["k"]

        def moved(flaw: Flaw) -> Flaw:
            rows = frame.lagged(flaw.rows, k, False)
            earlier = frame.lagged(np.arange(frame.rows), k, -1)
            return replace(flaw, rows=rows, describe=lambda row: f"{k} row(s) earlier, {flaw.describe(earlier[row])}")

        return list(map(moved, super().flaws(frame)))

    def evaluate(self, frame: Frame) -> Floats:
        return frame.lagged(self.operands[0].evaluate(frame), self.arguments["k"], np.nan)

    def for_row(self) -> Callable[[Row], float]:
        def refuse(row: Row) -> float:
            raise UnusualRowError  # a row alone has no history

        return refuse
