"""`cbind(events, others) ~` is R's way to give counts of two outcomes: a share of events, weighted by its trials."""

from typing import Any

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.transforms import NumberTransform, Tags
from betaline.engine.numerics.arrays import Floats
from betaline.errors import quoted


class EventsAndOthers(NumberTransform):
    name = "cbind"
    example = "cbind(x, 10 - x)"
    tags = Tags(operand_counts=range(2, 3), nests=False, can_be_term=False, counts_trials=True)

    def apply(self, *operands: Any) -> Any:
        events, others = operands
        return events / (events + others)

    def trials(self, frame: Frame) -> Floats:
        events, others = (operand.evaluate(frame) for operand in self.operands)
        return np.asarray(events + others)

    def problems(self, frame: Frame) -> list[RowProblem]:
        events, others = (operand.evaluate(frame) for operand in self.operands)

        def describe(row: int) -> str:
            return f"{quoted(self.label)} needs counts of 0 or more, not {events[row]:g} and {others[row]:g}"

        are_counts = (events >= 0) & (others >= 0) & np.isfinite(events + others)
        return [RowProblem("invalid_value", self.column_name, ~are_counts, describe)]
