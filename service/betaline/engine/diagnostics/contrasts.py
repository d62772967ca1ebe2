"""The levels or bands of an input, each with a row that has it, so that any row can be moved into it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Frame, level_name, level_positions
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.transforms import CategoryTransform, NumberTransform, Transform
from betaline.engine.numerics.arrays import Ints

MISSING = "missing"
_MOST_STEPS = 1000
_MOST_VALUES = 20


@dataclass(frozen=True)
class ContrastLevels:
    """`rows` are positions in a frame, one for each of the `names`. `reference` is a position among those."""

    names: list[str]
    rows: list[int]
    reference: int = 0


def levels_of(encoding: Encoding, name: str, frame: Frame, used: Ints) -> ContrastLevels | None:
    """The levels that the rows `used` have. None for a number, unless the model sees it only through its bands."""
    used = _with_values_needed(encoding, name, frame, used)
    readers = _distinct(each for variable in _variables(encoding) for each in _readers(variable, name))
    if len(readers) == 1 and isinstance(readers[0], CategoryTransform):
        return _own_levels(readers[0], frame, used)
    if name not in frame.categories:
        return None
    column = frame.categories[name]
    levels = [level_name(level) for level in column.levels(np.isin(np.arange(frame.rows), used))]
    return _first_rows(level_positions(levels), column.recode(level_positions(levels)), used, reference=0)


def steps_of(encoding: Encoding, name: str, frame: Frame, used: Ints) -> ContrastLevels | None:
    """The ranges of a number over which no term changes, if the model has no slope in it, as with I(age > 40).

    Each is named by its least and greatest value. Where the steps also depend on other columns, each value is a range
    of its own; and if there are then many, the answer is None.
    """
    values = frame.numbers[name]
    used = _with_values_needed(encoding, name, frame, used)
    rows = used[np.argsort(values[used], kind="stable")]  # missing values come last
    parts = _distinct(each for variable in _variables(encoding) for each in _parts_of(variable, name))
    changes = np.diff(np.isnan(values[rows]))
    for part in parts:
        evaluated = part.positions(frame) if isinstance(part, CategoryTransform) else part.evaluate(frame)
        changes |= np.diff(np.unique(evaluated[rows], return_inverse=True)[1]) != 0  # NaN equals NaN there
    most = _MOST_STEPS if all(part.operands for part in parts) else _MOST_VALUES
    if encoding.history or not 0 < changes.sum() < most:
        return None
    ranges = np.split(rows, np.flatnonzero(changes) + 1)
    names = [_range_name(values[each[0]], values[each[-1]]) for each in ranges]
    return ContrastLevels(names, [int(each[0]) for each in ranges])


def _with_values_needed(encoding: Encoding, name: str, frame: Frame, used: Ints) -> Ints:
    """Some rows may do without a value that others need, as in x > 1 & z > 1. Missing is then no level."""
    return used[~frame.missing(name)[used]] if name in encoding.needed else used


def _range_name(low: float, high: float) -> str:
    if np.isnan(low):
        return MISSING
    return f"{low:.10g}" if low == high else f"{low:.10g} to {high:.10g}"


def _variables(encoding: Encoding) -> list[Transform]:
    return [part.transform for term in encoding.terms for part in term.parts]


def _distinct(transforms: Iterator[Transform]) -> list[Transform]:
    return list({transform.expression: transform for transform in transforms}.values())


def _columns(transform: Transform) -> set[str]:
    return {column.name for column in columns_of(transform.expression)}


def _readers(transform: Transform, name: str) -> Iterator[Transform]:
    """The outermost categories that are made of this column alone, and the column itself wherever it is in none."""
    is_category = isinstance(transform, CategoryTransform)
    if _columns(transform) == {name} and (is_category or not transform.operands):
        yield transform
        return
    for operand in transform.operands:
        yield from _readers(operand, name)


def _parts_of(transform: Transform, name: str) -> Iterator[Transform]:
    """The largest parts of a variable that depend on this column alone, and have one value a row."""
    if _columns(transform) == {name} and isinstance(transform, NumberTransform | CategoryTransform):
        yield transform
        return
    for operand in transform.operands:
        yield from _parts_of(operand, name)


def _own_levels(category: CategoryTransform, frame: Frame, used: Ints) -> ContrastLevels:
    return _first_rows(dict(category.levels), category.positions(frame), used, category.reference)


def _first_rows(levels: dict[str, int], positions: Ints, used: Ints, reference: int) -> ContrastLevels:
    """A row in use that has no level is missing, and a transform further out has made something of that."""
    present, first = np.unique(positions[used], return_index=True)
    row_of = dict(zip(present.tolist(), used[first].tolist(), strict=True))
    missing = MISSING
    while missing in levels:  # a level of that name stays a level of its own
        missing = f"({missing})"
    found = {at: name for name, at in [*levels.items(), (missing, -1)] if at in row_of}
    return ContrastLevels(
        list(found.values()), [row_of[at] for at in found], list(found).index(reference) if reference in found else 0
    )
