"""`center(x)` is x − x̄, and `scale(x)` is (x − x̄) / s, for the training rows' mean and sample deviation."""

from typing import Any

import numpy as np

from betaline.engine.formula.transforms import Learner, NumberTransform, TrainingRows
from betaline.engine.numerics.arrays import RANK_TOLERANCE, Floats, Moments, ratio
from betaline.engine.sql import arithmetic, literals
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import invalid, quoted


class Center(Learner, NumberTransform):
    """It learns a centre and a scale. For a column that was constant, a third number says how near is the centre."""

    name = "center"
    example = "center(x)"
    stored_in = "scalings"

    def summarize(self, rows: TrainingRows) -> Moments:
        values = self.operands[0].evaluate(rows.frame)[rows.used]
        return Moments.of(values[np.isfinite(values)])

    def conclude(self, summary: Moments) -> list[float]:
        mean = float(summary.mean)
        if not _is_constant(summary):
            return [mean, 1.0]
        farthest = float(summary.squares) ** 0.5  # no value is further from the mean
        return [mean, 1.0, RANK_TOLERANCE * abs(mean) + farthest]

    def is_consistent(self) -> bool:
        return self.is_learnt and self.learnt[1] > 0

    def described(self) -> dict[str, Any]:
        return {"center": self.learnt[0], "scale": self.learnt[1]}

    def apply(self, *operands: Any) -> Any:
        center, scale, *rounding = self.learnt
        centered = operands[0] - center
        if rounding:
            centered = np.where(np.abs(centered) <= rounding[0], 0, centered)
        return centered / scale

    def invert(self, values: Floats) -> Floats | None:
        center, scale, *_ = self.learnt
        return self._inverted(center + scale * values)

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        center, scale, *rounding = map(literals.number, self.learnt)
        centered = arithmetic.subtract(query, operands[0], center)
        at_center = [(f"abs({centered}) <= {tolerance}", "0") for tolerance in rounding]
        return arithmetic.divide(query, first_of(at_center, centered), scale)


class Scale(Center):
    name = "scale"
    example = "scale(x)"

    def conclude(self, summary: Moments) -> list[float]:
        deviation = ratio(summary.squares, summary.weight - 1) ** 0.5
        if _is_constant(summary) or not 0 < deviation < np.inf:
            raise invalid("constant_column", f"{quoted(self.label)} is undefined: its values do not vary.")
        return [float(summary.mean), deviation]


def _is_constant(moments: Moments) -> bool:
    """Centring hides a column's size, so this is the last chance to see that its spread is only rounding."""
    return bool(ratio(moments.squares, moments.weight) ** 0.5 <= RANK_TOLERANCE * abs(moments.mean))
