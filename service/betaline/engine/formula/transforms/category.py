"""`C(g)` reads a column as a category, and `C(g, ref="b")` chooses its reference level."""

from collections.abc import Callable, Mapping

from betaline.engine.data.frame import Categorical, Frame, level_name
from betaline.engine.formula.literals import Parameter, level
from betaline.engine.formula.syntax import Call, columns_of
from betaline.engine.formula.transforms import CategoryTransform, Row
from betaline.errors import invalid, listing, quoted


class Category(CategoryTransform):
    name = "C"
    example = 'C(g, ref="b")'
    reads = "category"
    parameters = (Parameter("ref", level, default=None, needs_name=True),)

    @classmethod
    def label_of(cls, call: Call) -> str:
        return columns_of(call)[0].name

    @property
    def _column(self) -> CategoryTransform:
        assert isinstance(self.operands[0], CategoryTransform)
        return self.operands[0]

    @property
    def levels(self) -> Mapping[str, int]:
        return self._column.levels

    @property
    def reference(self) -> int:
        if self.arguments["ref"] is None:
            return 0
        wanted = level_name(self.arguments["ref"])
        if wanted not in self.levels:
            known = listing(list(self.levels))
            detail = f"The reference {quoted(wanted)} in {self.call.text} is not among the levels: {known}."
            raise invalid("unknown_level", detail, field="formula", column=self.label)
        return self.levels[wanted]

    def evaluate(self, frame: Frame) -> Categorical:
        return self._column.evaluate(frame)

    def for_row(self) -> Callable[[Row], str]:
        return self._column.for_row()
