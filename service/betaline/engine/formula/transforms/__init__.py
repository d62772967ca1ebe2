"""The functions and operators of a formula. Each is a class in a file here, found by its `name`.

An instance stands for one node of a formula's tree, with its operands and what it has learnt from training rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any, ClassVar, TypeAlias, TypeGuard, TypeVar

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, ColumnType, Frame, Input, Label
from betaline.engine.discovery import named_classes
from betaline.engine.formula.literals import Parameter
from betaline.engine.formula.quantiles import Counts, QuantileSearch
from betaline.engine.formula.row_problems import MissingRows, RowProblem, undefined_rows, unknown_labels
from betaline.engine.formula.syntax import Expression, FunctionCall, Symbol, columns_of, walk
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Bools, Floats, Ints, RowIndex, SparseRows
from betaline.engine.sql.arithmetic import is_finite
from betaline.engine.sql.conditions import any_of, is_among
from betaline.engine.sql.literals import Sql, not_exportable
from betaline.engine.sql.query import Query
from betaline.errors import Notice, quoted

Row: TypeAlias = Mapping[str, Any]  # one record, as JSON has it
Cells: TypeAlias = Sequence[tuple[int, float]]  # a row's values that may not be 0, each with its column's number
Finding = TypeVar("Finding", MissingRows, RowProblem)

LEARNT = "learnt"  # the mapping of a model's document that takes any JSON


class UnusualRowError(Exception):
    """The single-row form leaves this row to the batch, which can say what is wrong with it."""


@dataclass(frozen=True)
class TrainingRows:
    """One partition, which `is_whole` if there is no other. `used` marks the rows that the fit uses.

    `events` gives each row's share of the event, which is 1 or 0 for a label; None unless the target has two classes.
    """

    frame: Frame
    used: Bools
    is_whole: bool = False
    weights: Floats | None = None
    events: Callable[[], Floats | None] = lambda: None


@dataclass(frozen=True)
class LevelReading:
    """How a call reads a column of levels. It knows the levels `named` in it, beside those of training.

    One that reads it `as_text` tells one unknown level from another.
    """

    named: tuple[Label, ...] = ()
    as_text: bool = False

    def naming(self, *levels: Label) -> "LevelReading":
        return replace(self, named=(*self.named, *levels))


@dataclass(frozen=True)
class Transform(ABC):
    """The class attributes tell the grammar, and the readers of tables, how a call of it is written.

    `reads` is what its operands must be, and how a column given as one is read; None leaves that to the column.
    `parameters` follow the operands. One that `nests` may be an operand itself. Text is an operand only of one
    that `takes_text`, and NA only of one that `takes_missing_constant`. A target that `counts_trials` has `trials`.

    `example` is a term that uses it, which the conformance tests fit. It may name the columns `x` (from 1 to 10), `z`
    (about 0), `g` and `h` (categories of "a", "b" and "c"), `text`, and `date` (as in 2024-01-31).

    One that learns names the mapping of a model's document that it is `stored_in`, and has `summarize` and `conclude`.
    If it `learns_from_target`, the folds that choose a penalty each learn it again.

    A column beneath one that `takes_unseen_levels` may hold such levels in the formula's conditions too.

    One that no query can compute says why, as its `sql_obstacle`. Any other has `sql`; and where it overrides
    `missing_rows`, `problems` or `_reach`, it has their twins in SQL too.
    """

    name: ClassVar[str]
    example: ClassVar[str]
    reads: ClassVar[ColumnType | None] = "number"
    operand_counts: ClassVar[range] = range(1, 2)
    takes_text: ClassVar[bool] = False
    takes_missing_constant: ClassVar[bool] = False
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    nests: ClassVar[bool] = True
    interacts: ClassVar[bool] = True
    streams: ClassVar[bool] = True
    can_be_target: ClassVar[bool] = True
    can_be_term: ClassVar[bool] = True
    counts_trials: ClassVar[bool] = False
    stored_in: ClassVar[str | None] = None
    learns_from_target: ClassVar[bool] = False
    takes_unseen_levels: ClassVar[bool] = False
    sql_obstacle: ClassVar[str | None] = None

    expression: Expression
    operands: tuple["Transform", ...] = ()
    learnt: Any = None

    @classmethod
    def variant_for(cls, call: FunctionCall) -> type["Transform"]:
        """The class that serves this call, where one name covers several: of numbers and of categories, say."""
        return cls

    @classmethod
    def reads_of(cls, call: FunctionCall) -> Sequence[ColumnType | None]:
        """For each operand."""
        return [cls.reads] * len(call.operands)

    @classmethod
    def arguments_of(cls, call: FunctionCall) -> dict[str, Any]:
        """The value of each of the `parameters`."""
        return {parameter.name: value for parameter, value in zip(cls.parameters, call.constants, strict=True)}

    @classmethod
    def label_of(cls, call: FunctionCall) -> str:
        """The name that a call gives its terms."""
        return call.text

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        """What is wrong with a call that has parsed."""
        return None

    @classmethod
    def lag_of(cls, call: FunctionCall) -> int:
        """How many rows back it reads its operands."""
        return 0

    @classmethod
    def levels_of(cls, call: FunctionCall) -> tuple[Label, ...] | None:
        """The only levels that its column may have, where the call lists them."""
        return None

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        """For its operands. `outer` is how its own value is read."""
        return LevelReading(cls.levels_of(call) or (), as_text=cls.reads == "text")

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
        """The operand, of one that `reads` a category."""
        assert isinstance(self.operands[0], CategoryTransform)
        return self.operands[0]

    @property
    def counts_as_one(self) -> bool:
        """Whether its columns mean something only together, so that contributions and VIF take them as one."""
        return False

    @property
    def degrees_of_freedom(self) -> int:
        """How many parameters a term of its values stands for. One that `learns_from_target` has fitted more than 1."""
        return 1

    @property
    def pool_count(self) -> int:
        """How many groups of rows it learnt a free value for, if that is what it did. They are in `pooled_rows`.

        Its term is then tested by whether the groups differ. Without them, a term that saw the target has no test.
        """
        return 0

    def pooled_rows(self, frame: Frame) -> Ints:
        """Each training row's group, from 0 to below `pool_count`."""
        raise NotImplementedError

    @property
    def values_held(self) -> int:
        """How many numbers `evaluate` gives for each row."""
        return 1

    def nodes(self) -> Iterator["Transform"]:
        """Itself and all beneath it, operands first."""
        for operand in self.operands:
            yield from operand.nodes()
        yield self

    @cached_property
    def learns(self) -> bool:
        """Whether it or anything beneath it does. If not, it can be evaluated before the rows of a fit are chosen."""
        return self.stored_in is not None or any(operand.learns for operand in self.operands)

    @property
    def is_learnt(self) -> bool:
        """While this is false, the training rows are summarised again. So it can have several passes."""
        return self.stored_in is None or self.learnt is not None

    def summarize(self, rows: TrainingRows) -> Any:
        """What one partition teaches. The summaries of several are merged with `+`."""
        raise NotImplementedError

    def conclude(self, summary: Any) -> Any:
        """The new value of `learnt`, from the summary of all the rows. In the end it holds only what JSON can."""
        raise NotImplementedError

    def is_consistent(self) -> bool:
        """Whether `learnt`, which an imported document may have given, is something that it could have learnt."""
        return self.is_learnt

    def notices(self) -> Iterator[Notice]:
        """The fit's warnings about what it has learnt."""
        return iter(())

    def described(self) -> dict[str, Any] | None:
        """What a model's response shows of what it has learnt."""
        return self.learnt if self.stored_in == LEARNT else None

    def check_types(self, frame: Frame) -> None:
        """Refuses training rows whose columns are of a type that it, or anything beneath it, can do nothing with."""
        for operand in self.operands:
            operand.check_types(frame)

    @property
    def takes_missing(self) -> bool:
        """Whether it has a value where its operand has none."""
        return False

    @property
    def needed(self) -> set[str]:
        """The columns that it has no answer without."""
        return set() if self.takes_missing else {name for operand in self.operands for name in operand.needed}

    def missing_rows(self, frame: Frame) -> list[MissingRows]:
        """Where its value is missing, and for lack of which column. It may be asked before it has learnt."""
        return [] if self.takes_missing else self._reached(frame, [each.missing_rows(frame) for each in self.operands])

    def problems(self, frame: Frame) -> list[RowProblem]:
        """The rows that it, or anything beneath it, refuses or warns of. Missing values are not among them."""
        return self._reached(frame, [operand.problems(frame) for operand in self.operands])

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        """The rows that have a value, but no place among the columns that it makes as a term."""
        return []

    def _reach(self, frame: Frame) -> Sequence[Bools | bool]:
        """For each operand, the rows in which it has a say."""
        return [True] * len(self.operands)

    def _reached(self, frame: Frame, by_operand: list[list[Finding]]) -> list[Finding]:
        if not any(by_operand):
            return []
        pairs = zip(by_operand, self._reach(frame), strict=True)
        return [
            each if rows is True else replace(each, rows=each.rows & rows) for found, rows in pairs for each in found
        ]

    def _undefined_operand(self, frame: Frame) -> list[RowProblem]:
        """For one that would otherwise pass off the logarithm of a negative number, say, as a missing value."""
        operand = self.operands[0]
        if not operand.operands:
            return []
        undefined = ~np.isfinite(operand.evaluate(frame))
        for absent in operand.missing_rows(frame):
            undefined &= ~absent.rows
        return [undefined_rows(operand.expression, undefined, frame)]

    @abstractmethod
    def evaluate(self, frame: Frame) -> Any:
        """Its value on every row."""

    @abstractmethod
    def for_row(self) -> Callable[[Row], Any]:
        """A function that gives what `evaluate` would for a single row, to the last bit, or else raises."""

    def sql(self, query: Query) -> Sql:
        """What `evaluate` gives, as one operand of SQL: a number or the name of a level, with NULL for missing."""
        raise not_exportable(f"{quoted(self.call.text)} {self.sql_obstacle or 'has no form in SQL'}")

    def sql_missing_rows(self, query: Query) -> list[Sql]:
        """Conditions, of which one holds in each row of its `missing_rows`."""
        return (
            []
            if self.takes_missing
            else self._sql_reached(query, [each.sql_missing_rows(query) for each in self.operands])
        )

    def sql_problems(self, query: Query) -> list[Sql]:
        """Conditions, of which one holds in each row that its `problems` refuse."""
        return self._sql_reached(query, [operand.sql_problems(query) for operand in self.operands])

    def _sql_reach(self, query: Query) -> Sequence[Sql | None]:
        """As `_reach`, with None for every row."""
        return [None] * len(self.operands)

    def _sql_reached(self, query: Query, by_operand: list[list[Sql]]) -> list[Sql]:
        pairs = zip(by_operand, self._sql_reach(query), strict=True)
        return [
            each if rows is None else query.named(f"({each}) AND {rows}") for found, rows in pairs for each in found
        ]

    def _sql_undefined_operand(self, query: Query) -> list[Sql]:
        operand = self.operands[0]
        if not operand.operands:
            return []
        is_defined = is_finite(operand.sql(query))
        return [f"{any_of([is_defined, *operand.sql_missing_rows(query)])} IS NOT TRUE"]


class QuantileLearner(Transform):
    """Learns from exact quantiles of its operand. Until it has them, `learnt` holds the search for them."""

    stored_in = LEARNT

    @property
    @abstractmethod
    def probabilities(self) -> Sequence[Fraction]: ...

    @abstractmethod
    def from_quantiles(self, search: QuantileSearch) -> dict[str, Any]:
        """What it learns from the finished search."""

    @property
    def is_learnt(self) -> bool:
        return isinstance(self.learnt, dict)

    @property
    def _search(self) -> QuantileSearch:
        return self.learnt or QuantileSearch(self.probabilities)

    def _counted(self, values: Floats) -> Floats:
        """Those of the training values that the quantiles are of."""
        return values

    def summarize(self, rows: TrainingRows) -> Counts:
        values = self.operands[0].evaluate(rows.frame)
        used = values if rows.used.all() else values[rows.used]
        return self._search.count_in(self._counted(used), is_whole=rows.is_whole)

    def conclude(self, summary: Counts) -> QuantileSearch | dict[str, Any]:
        search = self._search.narrowed(summary)
        return self.from_quantiles(search) if search.is_done else search


class NumberTransform(Transform):
    """Makes one number of each row. Most subclasses need only `apply`."""

    def apply(self, *operands: Any) -> Any:
        """Cell by cell, on arrays or on single numbers alike."""
        raise NotImplementedError

    def invert(self, values: Floats) -> Floats | None:
        """The column's values that give these; None where there is no inverse."""
        return None

    def trials(self, frame: Frame) -> Floats:
        """How many trials lie behind each row's share."""
        raise NotImplementedError

    def evaluate(self, frame: Frame) -> Floats:
        """(rows,), with NaN where an input is missing."""
        operands = [operand.evaluate(frame) for operand in self.operands]
        with np.errstate(all="ignore"):
            return np.asarray(self.apply(*operands))

    def exact(self, frame: Frame, rows: RowIndex) -> compensated.Pair | None:
        """Its value in twice the working precision, where it can do better than `evaluate`."""
        return None

    def for_row(self) -> Callable[[Row], float]:
        apply = self.apply
        first, *others = [operand.for_row() for operand in self.operands]
        if not others:
            return lambda row: float(apply(first(row)))
        return lambda row: float(apply(first(row), *[other(row) for other in others]))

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
    """Puts each row in one of its `levels`. The design has a column for each, but perhaps for the reference."""

    @property
    @abstractmethod
    def levels(self) -> Mapping[str, int]:
        """Each level's position, by its name."""

    @property
    def reference(self) -> int:
        return 0

    @abstractmethod
    def evaluate(self, frame: Frame) -> Categorical: ...

    @abstractmethod
    def for_row(self) -> Callable[[Row], str]:
        """The function gives the name of a level."""

    def positions(self, frame: Frame) -> Ints:
        """Each row's position among the levels; -1 where it has none."""
        return self.evaluate(frame).recode(self.levels)

    def unplaced(self, frame: Frame) -> list[RowProblem]:
        return [unknown_labels(self.column_name, self.evaluate(frame), list(self.levels))]

    def strangers(self, frame: Frame) -> list[RowProblem]:
        """The rows that a condition or a table of levels refuses, since the model has never heard of their level."""
        return self.unplaced(frame)

    def sql_strangers(self, query: Query) -> list[Sql]:
        return [f"NOT ({is_among(self.sql(query), self.levels)})"]

    def sql_level(self, query: Query) -> Sql:
        """The name of the level that `positions` gives. In a row that has none, it is none of the `levels`."""
        return self.sql(query)


class BasisTransform(Transform):
    """Makes several columns of one number. Unless it says otherwise, they are built a block at a time."""

    nests = False
    can_be_target = False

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

    def for_row(self) -> Callable[[Row], Cells]:
        operand = self.operands[0].for_row()
        return lambda row: list(enumerate(map(float, self.columns(operand(row)))))

    def sql_columns(self, query: Query) -> list[Sql]:
        """As `columns`, in SQL."""
        return [super().sql(query)]


class SparseTransform(Transform):
    """Makes many columns, of which a row fills few."""

    nests = False
    interacts = False
    can_be_target = False

    @property
    @abstractmethod
    def column_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def evaluate(self, frame: Frame) -> SparseRows: ...

    @abstractmethod
    def for_row(self) -> Callable[[Row], Cells]:
        """The cells come in the order of their columns."""


@cache
def transforms() -> dict[str, type[Transform]]:
    return named_classes(__name__, Transform)


def transform_of(call: FunctionCall) -> type[Transform]:
    return transforms()[call.function].variant_for(call)


def is_category(expression: Expression) -> TypeGuard[FunctionCall]:
    """Whether it is a call that gives levels. Of a bare column, only the rows can tell."""
    if not isinstance(expression, FunctionCall) or not expression.text:
        return False
    return issubclass(transform_of(expression), CategoryTransform)


def learns_in(expression: Expression) -> bool:
    return any(isinstance(node, FunctionCall) and transform_of(node).stored_in for node in walk(expression))


def needed_unless_guarded(operands: Sequence[Transform], guards: int) -> set[str]:
    """The columns that the operands need, but for those that the first `guards` deal with, as is_missing(x) does."""
    needed = [operand.needed for operand in operands]
    tested = [{column.name for column in columns_of(operand.expression)} for operand in operands[:guards]]
    guarded = {name for names, its_needs in zip(tested, needed, strict=False) for name in names - its_needs}
    return set().union(*needed) - guarded


def or_none(operand: Transform) -> Callable[[Row], Any]:
    """Its single-row form, which gives None where it is a plain column and the cell is null."""
    value_of = operand.for_row()
    if not isinstance(operand.expression, Symbol):
        return value_of
    name = operand.expression.name
    return lambda row: None if row[name] is None else value_of(row)
