"""The interface of a transform, and its four kinds: a number, a category, a basis and sparse columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.formula.row_problems import RowProblem, unknown_labels
from betaline.engine.formula.syntax import FunctionCall, columns_of
from betaline.engine.formula.transforms.base.row_rules import RowRules
from betaline.engine.formula.transforms.base.signature import Signature, Tags
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex, SparseRows
from betaline.engine.sql.conditions import is_among
from betaline.engine.sql.literals import Sql, not_exportable
from betaline.engine.sql.query import Query
from betaline.errors import Notice, quoted


@dataclass(frozen=True)
class Transform(Signature, RowRules, ABC):
    """One node of a formula's tree. It gives its value in two ways: for a frame, and in SQL."""

    @abstractmethod
    def evaluate(self, frame: Frame) -> Any:
        """Its value on every row."""

    def sql(self, query: Query) -> Sql:
        """What `evaluate` gives, as one operand of SQL: a number or the name of a level, with NULL for missing."""
        raise not_exportable(f"{quoted(self.call.text)} {self.tags.sql_obstacle or 'has no form in SQL'}")

    @property
    def call(self) -> FunctionCall:
        assert isinstance(self.expression, FunctionCall)
        return self.expression

    @property
    def label(self) -> str:
        return self.label_of(self.call)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return self.arguments_of(self.call)

    @cached_property
    def column_name(self) -> str:
        """The first column that it reads, which messages about it name."""
        return columns_of(self.expression)[0].name

    @property
    def category(self) -> "CategoryTransform":
        """The operand, if it reads a category."""
        assert isinstance(self.operands[0], CategoryTransform)
        return self.operands[0]

    @property
    def counts_as_one(self) -> bool:
        """Whether its columns mean something only together, so that contributions and VIF take them as one."""
        return False

    @property
    def values_held(self) -> int:
        """How many numbers `evaluate` gives for each row."""
        return 1

    def notices(self) -> Iterator[Notice]:
        """The fit's warnings about it."""
        return iter(())

    def nodes(self) -> Iterator["Transform"]:
        """Itself and all beneath it, operands first."""
        for operand in self.operands:
            yield from operand.nodes()
        yield self

    @cached_property
    def learns(self) -> bool:
        """Whether it or a node beneath it is a `Learner`. If not, it can be evaluated before a fit chooses its rows."""
        return any(operand.learns for operand in self.operands)


class NumberTransform(Transform):
    """It gives one number for each row. Most subclasses need only `apply` and `apply_in_sql`."""

    def apply(self, *operands: Any) -> Any:
        """Cell by cell, on arrays."""
        raise NotImplementedError

    def invert(self, values: Floats) -> Floats | None:
        """The column's values that give these; None where there is no inverse."""
        return None

    def trials(self, frame: Frame) -> Floats:
        """How many trials lie behind each row's share."""
        raise NotImplementedError

    @np.errstate(all="ignore")
    def evaluate(self, frame: Frame) -> Floats:
        """(rows,), with NaN where an input is missing."""
        return np.asarray(self.apply(*[operand.evaluate(frame) for operand in self.operands]))

    def exact(self, frame: Frame, rows: RowIndex) -> compensated.Pair | None:
        """Its value in twice the working precision, where it can do better than `evaluate`."""
        return None

    def _inverted(self, values: Floats) -> Floats | None:
        """For `invert`: go on from the values of the operand."""
        operand = self.operands[0]
        return operand.invert(values) if isinstance(operand, NumberTransform) else None

    def apply_in_sql(self, query: Query, *operands: Sql) -> Sql:
        """As `apply`, on doubles. It raises no error on any row, for which see `engine.sql.arithmetic`."""
        return super().sql(query)

    def sql(self, query: Query) -> Sql:
        operands = [query.double(operand.sql(query)) for operand in self.operands]
        return query.double(self.apply_in_sql(query, *operands))


class CategoryTransform(Transform):
    """It puts each row in one of its `levels`. The design has a column for each, usually except the reference."""

    @property
    @abstractmethod
    def levels(self) -> Mapping[str, int]:
        """Each level's position, by its name."""

    @property
    def reference(self) -> int:
        return 0

    @abstractmethod
    def evaluate(self, frame: Frame) -> Categorical: ...

    def positions(self, frame: Frame) -> Ints:
        """Each row's position among the levels; -1 where it has none."""
        return self.evaluate(frame).recode(self.levels)

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        return [unknown_labels(self.column_name, self.evaluate(frame), self.levels)]

    def unknown_levels(self, frame: Frame) -> list[RowProblem]:
        """The rows that a condition or a table of levels refuses, because the model does not know their level."""
        return self.unplaced(frame)

    def sql_unknown_levels(self, query: Query) -> list[Sql]:
        return [f"NOT ({is_among(self.sql(query), self.levels)})"]

    def sql_level(self, query: Query) -> Sql:
        """The name of the level that `positions` gives. In a row that has none, it is none of the `levels`."""
        return self.sql(query)


class BasisTransform(Transform):
    """It makes several columns from one number. They are built a block at a time."""

    tags = Tags(nests=False, can_be_target=False)

    @property
    @abstractmethod
    def column_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def columns(self, values: Any) -> Sequence[Any]:
        """One item for each name, from some rows of what `evaluate` gives."""

    def exact_columns(self, values: Floats) -> list[compensated.Pair]:
        return [compensated.pair(column) for column in self.columns(values)]

    def extreme(self, values: Floats) -> Floats:
        """A figure for each row that is finite if all of its columns are."""
        return values

    def evaluate(self, frame: Frame) -> Floats:
        return np.asarray(self.operands[0].evaluate(frame))

    def sql_columns(self, query: Query) -> list[Sql]:
        """As `columns`, in SQL."""
        return [super().sql(query)]


class SparseTransform(Transform):
    """It makes many columns, most of which are 0 in any one row."""

    tags = Tags(nests=False, interacts=False, can_be_target=False)

    @property
    @abstractmethod
    def column_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def evaluate(self, frame: Frame) -> SparseRows: ...
