"""`merge(g, north=c("n1", "n2"))` makes one level of each group that it names. Other levels stay as they are."""

from collections import Counter
from collections.abc import Iterator, Mapping

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, Input, Label, level_name, level_positions
from betaline.engine.formula.literals import MOST_VALUES, Parameter, values
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.tokens import Tokens
from betaline.engine.formula.transforms import CategoryTransform, LevelReading, Tags
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of, is_among
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import Notice, listing, quoted


def _groups(tokens: Tokens) -> tuple[tuple[str, tuple[Label, ...]], ...]:
    """Reads all the remaining arguments, as the name and the levels of each group."""
    groups: list[tuple[str, tuple[Label, ...]]] = []
    while not groups or (len(groups) < MOST_VALUES and tokens.accept(",")):
        token = tokens.peek()
        name = token.unquoted if token.kind in ("string", "backticked") else token.text
        if token.kind not in ("name", "string", "backticked", "number") or tokens.peek(1).text != "=" or not name:
            raise tokens.unexpected('a group with its name, as in north=c("n1", "n2")')
        tokens.take()
        tokens.take()
        groups.append((level_name(name), values(tokens)))
    return tuple(groups)


class Merge(CategoryTransform):
    """A group stands where its first level did. A level that it lists is known even if training never saw it."""

    name = "merge"
    example = 'merge(g, bc=c("b", "c"))'
    parameters = (Parameter("groups", _groups, takes_rest=True),)
    tags = Tags(reads="category", can_be_target=False)

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        names = Counter(name for name, _ in call.constants[0])
        listed = Counter(level_name(level) for _, levels in call.constants[0] for level in levels)
        for what, counts in (("group", names), ("level", listed)):
            if repeated := [name for name, count in counts.items() if count > 1]:
                return f"merge() has the {what} {quoted(repeated[0])} more than once."
        return None

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        return outer.naming(*(level for _, levels in call.constants[0] for level in levels))

    @cached_property
    def _groups(self) -> dict[str, str]:
        return {level_name(level): name for name, levels in self.arguments["groups"] for level in levels}

    def _merged(self, level: str) -> str:
        return self._groups.get(level, level)

    @cached_property
    def _levels(self) -> dict[str, int]:
        return level_positions(list(dict.fromkeys(map(self._merged, self.category.levels))))

    @property
    def levels(self) -> Mapping[str, int]:
        return self._levels

    @property
    def reference(self) -> int:
        return self.levels[self._merged(list(self.category.levels)[self.category.reference])] if self.levels else 0

    @property
    def counts_as_one(self) -> bool:
        return self.category.counts_as_one

    def notices(self) -> Iterator[Notice]:
        if unseen := [level for level in self._groups if level not in self.category.levels]:
            message = f"In {quoted(self.label)}, no training row has {listing(unseen)}. Check the spelling."
            yield Notice("unused_level", message)

    def problems(self, frame: Frame) -> list[RowProblem]:
        return super().problems(frame) + self.category.unknown_levels(frame)

    def sql_problems(self, query: Query) -> list[Sql]:
        return super().sql_problems(query) + self.category.sql_unknown_levels(query)

    def unknown_levels(self, frame: Frame) -> list[RowProblem]:
        """They are among its `problems` already."""
        return []

    def sql_unknown_levels(self, query: Query) -> list[Sql]:
        return []

    def evaluate(self, frame: Frame) -> Categorical:
        given = self.category.evaluate(frame)
        return given.relabel([self._merged(level_name(label)) for label in given.labels])

    def sql(self, query: Query) -> Sql:
        level = self.category.sql(query)
        groups = self.arguments["groups"]
        cases = [(is_among(level, map(level_name, levels)), literals.text(name)) for name, levels in groups]
        return query.named(first_of(cases, level))
