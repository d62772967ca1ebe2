"""The rows whose prediction is null: how many there are, and an example of each kind of problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.models.row_checks import problem_rows
from betaline.engine.numerics.arrays import Bools
from betaline.errors import Notice, quoted

_MOST_CAUSES = 10


@dataclass(frozen=True)
class _Cause:
    first_row: int
    message: str
    cells: int


@dataclass(frozen=True)
class InvalidRows:
    """`causes` are keyed by a problem's code and column. Those of consecutive partitions add up."""

    count: int = 0
    causes: Mapping[tuple[str, str], _Cause] = field(default_factory=dict)

    @classmethod
    def of(cls, problems: Sequence[RowProblem], among: Bools, rows_before: int) -> "InvalidRows":
        account = cls(int(np.count_nonzero(problem_rows(problems, len(among)) & among)))
        for problem in problems:
            if cells := int(np.count_nonzero(rows := problem.rows & among)):
                first = int(rows.argmax())
                cause = _Cause(rows_before + first + 1, problem.describe(first), cells)
                account += cls(0, {(problem.code, problem.column): cause})
        return account

    def __add__(self, other: "InvalidRows") -> "InvalidRows":
        causes = dict(self.causes)
        for key, cause in other.causes.items():
            if (known := causes.get(key)) is None:
                causes[key] = cause
            else:
                earlier = known if known.first_row <= cause.first_row else cause
                causes[key] = replace(earlier, cells=known.cells + cause.cells)
        return InvalidRows(self.count + other.count, causes)

    def notices(self) -> list[Notice]:
        if not self.count:
            return []
        return [Notice("invalid_rows", f"{self.count} row(s) got null. The first is {self.places}.")]

    @property
    def places(self) -> str:
        """A row and a cell for each kind of fault, in words."""
        in_order = sorted(self.causes, key=lambda key: self.causes[key].first_row)
        # Every kind is shown before any is shown for a second column.
        first_of_kind = {code: (code, column) for code, column in reversed(in_order)}
        shown = list(dict.fromkeys([*first_of_kind.values(), *in_order]))[:_MOST_CAUSES]
        return ". Also ".join(self._place(key) for key in in_order if key in shown)

    def _place(self, key: tuple[str, str]) -> str:
        cause = self.causes[key]
        more = f" ({cause.cells - 1} more like it)" if cause.cells > 1 else ""
        return f"row {cause.first_row}, column {quoted(key[1])}: {cause.message}{more}"
