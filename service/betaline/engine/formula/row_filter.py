"""`where`: a condition that chooses rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.formula.grammar import parse_condition
from betaline.engine.formula.syntax import Expression, columns_of
from betaline.engine.formula.transforms import is_category, stored_in
from betaline.engine.formula.transforms.logic import check_truth_values, truth_values
from betaline.engine.formula.variables import bind_to_frame, calls_in, column_uses
from betaline.engine.numerics.arrays import Bools
from betaline.errors import InvalidInputError, invalid, quoted


@dataclass(frozen=True)
class RowFilter:
    """Two filters that differ only in spacing are equal."""

    condition: Expression
    text: str = field(compare=False)

    @classmethod
    def parse(cls, text: str) -> "RowFilter":
        try:
            condition = parse_condition(text)
        except InvalidInputError as error:
            raise _refusal(error.detail.replace("Formula,", "`where`,", 1)) from None
        if not columns_of(condition) or is_category(condition):
            raise _refusal('`where` must be a condition on columns, such as year < 2024 & region != "test".')
        if learning := [call for call in calls_in([condition]) if stored_in(call)]:
            raise _refusal(f"`where` applies before anything is learnt, so it cannot hold {quoted(learning[0].text)}.")
        return cls(condition, text)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column.name for column in columns_of(self.condition)))

    def add_needs(self, needs: ColumnNeeds) -> None:
        """Adds the columns that the filter reads. Call it last, as it notes which columns nothing else reads."""
        needs.only_tested |= set(self.columns) - needs.types.keys()
        for use in column_uses([self.condition]):
            needs.add(use.name, use.type)

    def holds(self, frame: Frame) -> Bools:
        """False where the condition is missing, as in R's `subset`."""
        condition = bind_to_frame([self.condition], frame)[0]
        try:
            check_truth_values(condition, frame)
            condition.check_types(frame)
        except InvalidInputError as error:
            raise invalid(
                error.code, f"`where`: {error.detail}", field="where", column=error.faults[0].column
            ) from None
        values = truth_values(condition, frame)
        is_true = values == 1
        if not (is_true | (values == 0) | np.isnan(values)).all():
            raise _refusal(f"`where` must be true or false, but {quoted(self.text)} gives other numbers. Compare it.")
        return np.asarray(is_true)

    def applied(self, frame: Frame) -> Frame:
        """The frame with all of its rows, of which only those that pass are still `eligible`."""
        holds = self.holds(frame)
        return replace(frame, eligible=holds if frame.eligible is None else holds & frame.eligible)


def _refusal(detail: str) -> InvalidInputError:
    return invalid("invalid_formula", detail, field="where")
