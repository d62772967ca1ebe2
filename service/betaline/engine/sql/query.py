"""A SELECT that is built from named values, so that no expression has to be written twice."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from betaline.engine.sql.literals import Sql, identifier, not_exportable
from betaline.runtime.allowance import Claim

# No literal holds a NUL, so one marks where an expression uses a named value.
_REFERENCE = re.compile("\0([0-9]+)\0")
_MOST_COLUMNS = 1600  # PostgreSQL takes 1664 in one list
_MOST_STEPS = 150
# It limits nothing, but stops a planner from pasting each value's expression into every place that uses it.
_FENCE = "LIMIT 1000000000000000000 OFFSET 0"
_SOURCE = "source"
# The statement is put together in a few copies, whose characters take two bytes each, and is then encoded.
BYTES_PER_CHARACTER = 14
MEMORY_PURPOSE = "query"


@dataclass(frozen=True)
class _Value:
    """It is a column of the `step` after those of the values that it uses."""

    expression: Sql
    step: int


class TooWideError(Exception):
    """A step has more columns than PostgreSQL takes, and a `narrow` query may not."""


class Query:
    """A query over one table. `na_values` are the cells that mean missing there."""

    def __init__(self, table: Sequence[str], na_values: Sequence[str] = (), *, narrow: bool = False) -> None:
        """`table` is its name, after any schema's. A `narrow` query gives up speed to name fewer values."""
        self.narrow = narrow
        self.na_values = na_values
        self._table = table
        self._values: list[_Value] = []
        self._references: dict[Sql, Sql] = {}
        self._claim = Claim(MEMORY_PURPOSE)

    def column(self, name: str) -> Sql:
        """A column of the table, for a value that uses no other. Unqualified, SQLite reads a wrong name as text."""
        return f"{_SOURCE}.{identifier(name)}"

    def named(self, expression: Sql) -> Sql:
        """A short expression that stands for this one, which is computed once."""
        if _REFERENCE.fullmatch(expression):
            return expression
        if expression not in self._references:
            self._claim.add(BYTES_PER_CHARACTER * len(expression))
            step = 1 + max((self._values[used].step for used in _uses(expression)), default=0)
            self._references[expression] = f"\0{len(self._values)}\0"
            self._values.append(_Value(expression, step))
        return self._references[expression]

    def double(self, expression: Sql) -> Sql:
        """As `named`, in double precision. PostgreSQL would compute on bare constants in decimal, and in advance."""
        if _REFERENCE.fullmatch(expression):
            return expression
        return self.named(f"CAST({expression} AS DOUBLE PRECISION)")

    def select(self, outputs: dict[str, Sql]) -> Sql:
        """The whole statement. Each step passes on only the values that later ones need."""
        references = [self.named(expression) for expression in outputs.values()]
        needed = _uses(" ".join(references))
        last = max(self._values[value].step for value in needed)
        if last > _MOST_STEPS:
            raise not_exportable(f"its terms nest more than {_MOST_STEPS} operations deep")
        steps = []
        for step in range(last, 0, -1):
            steps.append(self._step(step, sorted(needed)))
            computed = {value for value in needed if self._values[value].step == step}
            needed = (needed - computed).union(*(_uses(self._values[value].expression) for value in computed))
        columns = ", ".join(f"{value} AS {identifier(name)}" for name, value in zip(outputs, references, strict=True))
        chain = ",\n".join(reversed(steps))
        statement = f"SELECT {columns}\nFROM (\nWITH {chain}\nSELECT * FROM {self._step_name(last)}\n) AS scored\n"
        return _REFERENCE.sub(r"v\1", statement)

    def _step(self, step: int, values: Iterable[int]) -> Sql:
        passed = [f"v{value}" for value in values if self._values[value].step < step]
        computed = [
            f"{self._values[value].expression} AS v{value}" for value in values if self._values[value].step == step
        ]
        if len(passed) + len(computed) > _MOST_COLUMNS:
            if not self.narrow:
                raise TooWideError
            raise not_exportable(f"it needs more than {_MOST_COLUMNS} columns at once")
        lines = ",\n    ".join(filter(None, [", ".join(passed), *computed]))
        table = ".".join(map(identifier, self._table))
        source = self._step_name(step - 1) if step > 1 else f"{table} AS {_SOURCE}"
        return f"{self._step_name(step)} AS (\n  SELECT\n    {lines}\n  FROM {source} {_FENCE}\n)"

    def _step_name(self, step: int) -> Sql:
        """Never the table's own, which it would hide."""
        return f"stage_{step}" if self._table[-1].lower().startswith("step_") else f"step_{step}"


def _uses(expression: Sql) -> set[int]:
    return set(map(int, _REFERENCE.findall(expression)))
