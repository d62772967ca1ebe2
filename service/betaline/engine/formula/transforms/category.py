"""`C(g)` reads a column as a category. `ref="b"` chooses its reference level, and `levels=c("b", "a")` their order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, Input, Label, level_name, level_positions
from betaline.engine.formula.literals import Parameter, count_up_to, level, level_list
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import FunctionCall, Variable, columns_of, source_of
from betaline.engine.formula.tokens import Tokens, formula_error
from betaline.engine.formula.transforms import CategoryTransform, LevelReading, Tags, transform_of
from betaline.engine.numerics.arrays import Ints
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import invalid, listing, quoted


@dataclass(frozen=True)
class Reference:
    """The `level`, if there is one such. Otherwise the one at `position`, which counts as Python does."""

    level: Label | None = None
    position: int | None = None


def _reference(tokens: Tokens) -> Reference:
    return Reference(level(tokens))


def _contrast(tokens: Tokens) -> Reference:
    """statsmodels' `Treatment(2)` is the level 2 if there is one, and otherwise the third level."""
    start = tokens.peek().start
    if not tokens.accept("Treatment", "contr.treatment"):
        detail = (
            "levels are always measured against a reference, so sum, Helmert and polynomial contrasts are not "
            'offered; they would give the same predictions. Write C(g), or C(g, ref="b").'
        )
        raise formula_error(detail, start)
    if not tokens.accept("(") or tokens.accept(")"):
        return Reference(position=0)
    tokens.accept_keyword("reference")
    chosen = level(tokens)
    tokens.expect(")")
    return Reference(chosen, int(chosen) if isinstance(chosen, float) and chosen.is_integer() else None)


def relevelled(operand: Variable, tokens: Tokens) -> FunctionCall:
    """R's `relevel(operand, ref)` as a call of `C`, with the tokens at its `ref`. A number there is a position."""
    tokens.accept_keyword("ref")
    first = tokens.peek()
    if isinstance(operand, FunctionCall) and operand.function == Category.name and not any(operand.constants):
        operand = cast(Variable, operand.operands[0])
    if first.kind == "number":
        position = count_up_to(10**6)(tokens)
        constants = (None, None, position, None)
        return FunctionCall(Category.name, (operand,), constants, f"C({source_of(operand)}, position={position})")
    constants_by_level = (None, _reference(tokens), None, None)
    text = f"C({source_of(operand)}, ref={tokens.text_since(first)})"
    return FunctionCall(Category.name, (operand,), constants_by_level, text)


class Category(CategoryTransform):
    name = "C"
    example = 'C(g, ref="b")'
    tags = Tags(reads="category")
    parameters = (
        Parameter("contrast", _contrast, default=None),
        Parameter("ref", _reference, default=None, needs_name=True),
        Parameter("position", count_up_to(10**6), default=None, needs_name=True),
        Parameter("levels", level_list, default=None, needs_name=True),
    )

    @classmethod
    def label_of(cls, call: FunctionCall) -> str:
        operand = call.operands[0]
        return (
            transform_of(operand).label_of(operand) if isinstance(operand, FunctionCall) else columns_of(call)[0].name
        )

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        return "give the reference level once." if sum(map(bool, call.constants[:3])) > 1 else None

    @classmethod
    def levels_of(cls, call: FunctionCall) -> tuple[Label, ...] | None:
        listed: tuple[Label, ...] | None = cls.arguments_of(call)["levels"]
        return listed

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return outer.naming(*cls.levels_of(call) or ())

    @classmethod
    def reference_of(cls, call: FunctionCall) -> Reference:
        given = cls.arguments_of(call)
        return given["contrast"] or given["ref"] or Reference(position=(given["position"] or 1) - 1)

    @property
    def counts_as_one(self) -> bool:
        return self.category.counts_as_one

    @cached_property
    def _listed(self) -> dict[str, int]:
        return level_positions(self.arguments["levels"] or ())

    @property
    def levels(self) -> Mapping[str, int]:
        return self._listed or self.category.levels

    @property
    def reference(self) -> int:
        wanted = self.reference_of(self.call)
        name = None if wanted.level is None else level_name(wanted.level)
        if name is not None and name in self.levels:
            return self.levels[name]
        count = max(len(self.levels), 1)
        if wanted.position is not None and -count <= wanted.position < count:
            return wanted.position % count
        which = "" if name is None else f" {quoted(name)}"
        detail = f"The reference{which} in {self.call.text} is not among the levels: {listing(list(self.levels))}."
        raise invalid("unknown_level", detail, field="formula", column=self.column_name)

    def evaluate(self, frame: Frame) -> Categorical:
        return self.category.evaluate(frame)

    def positions(self, frame: Frame) -> Ints:
        return super().positions(frame) if self._listed else self.category.positions(frame)

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        return super().unplaced(frame) if self._listed else self.category.unplaced(frame)

    def unknown_levels(self, frame: Frame) -> list[RowProblem]:
        return self.category.unknown_levels(frame)

    def sql_unknown_levels(self, query: Query) -> list[Sql]:
        return self.category.sql_unknown_levels(query)

    def sql(self, query: Query) -> Sql:
        return self.category.sql(query)

    def sql_level(self, query: Query) -> Sql:
        return self.sql(query) if self._listed else self.category.sql_level(query)
