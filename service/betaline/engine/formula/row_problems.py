"""Missing values and other problems that a transform finds in some rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, Label, level_positions
from betaline.engine.formula.syntax import Expression, Symbol, columns_of, is_named, source_of
from betaline.engine.numerics.arrays import Bools
from betaline.errors import MAX_LOCATIONS, ErrorLocation, quoted


@dataclass(frozen=True)
class MissingRows:
    """Rows that have no value, because `column` has none `lag` rows earlier."""

    column: str
    rows: Bools
    lag: int = 0


@dataclass(frozen=True)
class RowProblem:
    """Rows that have the same problem in one column. If it `is_warning`, they are still scored."""

    code: str
    column: str
    rows: Bools
    describe: Callable[[int], str]
    advice: str = ""
    is_warning: bool = False

    def faults(self, among: Bools | bool) -> Iterator[ErrorLocation]:
        for row in np.flatnonzero(self.rows & among)[:MAX_LOCATIONS].tolist():
            yield ErrorLocation(self.describe(row), "data", self.column, row + 1)


def unknown_labels(
    column: str, values: Categorical, levels: Sequence[Label] | Mapping[str, int], what: str = "level"
) -> RowProblem:
    """The rows whose label is not among the `levels`. The message lists none, as a key that only predicts sees it."""

    def describe(row: int) -> str:
        return f"{quoted(values.labels[values.codes[row]])} is not a known {what}"

    names = levels if isinstance(levels, Mapping) else level_positions(levels)
    return RowProblem("unknown_level", column, values.is_outside(names), describe)


def offering_lump(problem: RowProblem) -> RowProblem:
    source = source_of(Symbol(problem.column))
    advice = f"The model's `inputs` list its levels. A formula with lump({source}, 20) scores those that it never saw."
    return replace(problem, advice=advice)


def unseen_labels(column: str, values: Categorical, rows: Bools, outcome: str) -> RowProblem:
    """The warning of a transform that has an answer for what training never saw. `outcome` says which."""

    def describe(row: int) -> str:
        what = "a missing value" if values.codes[row] < 0 else quoted(values.labels[values.codes[row]])
        return f"training never saw {what}, so {outcome}"

    return RowProblem("unseen_level", column, rows, describe, is_warning=True)


def undefined_rows(expression: Expression, rows: Bools, frame: Frame) -> RowProblem:
    column = columns_of(expression)[0].name
    source = source_of(expression) if is_named(expression) else ""
    holds_text = '"' in source or "'" in source  # which may be a level
    what = quoted(source) if source and not holds_text else "the arithmetic on it"

    def describe(row: int) -> str:
        at = f" at {frame.numbers[column][row]:g}" if column in frame.numbers else ""
        return f"{what} is not a finite number{at}"

    return RowProblem("undefined_value", column, rows, describe)
