"""`lag(x, k)` is x as it was k periods earlier in the same series."""

from dataclasses import replace

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.literals import Parameter, count_up_to
from betaline.engine.formula.row_problems import MissingRows, RowProblem
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import NumberTransform, Tags
from betaline.engine.numerics.arrays import Floats


class Lag(NumberTransform):
    name = "lag"
    example = "lag(x, 1)"
    parameters = (Parameter("k", count_up_to(10_000), default=1),)
    tags = Tags(
        streams=False,
        can_be_target=False,
        sql_obstacle="reads earlier rows, and the query scores each row alone. Fit on a column of the lagged values",
    )

    @classmethod
    def lag_of(cls, call: FunctionCall) -> int:
        return int(call.constants[0])

    def missing_rows(self, frame: Frame) -> list[MissingRows]:
        k = self.arguments["k"]
        return [
            MissingRows(absent.column, frame.lagged(absent.rows, k, False), absent.lag + k)
            for absent in super().missing_rows(frame)
        ]

    def problems(self, frame: Frame) -> list[RowProblem]:
        k = self.arguments["k"]

        def moved(problem: RowProblem) -> RowProblem:
            rows = frame.lagged(problem.rows, k, False)
            earlier = frame.lagged(np.arange(frame.rows), k, -1)
            return replace(
                problem, rows=rows, describe=lambda row: f"{k} row(s) earlier, {problem.describe(earlier[row])}"
            )

        return list(map(moved, super().problems(frame)))

    def evaluate(self, frame: Frame) -> Floats:
        return frame.lagged(self.operands[0].evaluate(frame), self.arguments["k"], np.nan)
