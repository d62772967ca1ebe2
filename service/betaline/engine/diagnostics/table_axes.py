"""The axes of a rating table: for each input, the levels or the round values at which it is listed."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, in_known_case, level_name, level_positions
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.transforms import BasisTransform, CategoryTransform, Learner, Transform
from betaline.engine.formula.transforms.arithmetic import AsIs
from betaline.engine.formula.transforms.category import Category
from betaline.engine.formula.transforms.comparisons import ComparisonOperator
from betaline.engine.formula.transforms.leaves import CategoryInput, NumberInput
from betaline.engine.formula.transforms.logic import Logical
from betaline.engine.formula.transforms.membership import Membership
from betaline.engine.formula.transforms.woe import WeightOfEvidence
from betaline.engine.models.row_checks import missing_values, problem_rows, term_problems
from betaline.engine.numerics.arrays import Bools, Floats, Ints

MISSING = "(missing)"
UNSEEN = "(any other)"
_MOST_STEPS = 20


@dataclass(eq=False)
class Axis:
    """`place` gives each row's position among the `levels`. Without a `reference`, no level is singled out.

    An axis of a transform's levels has what that gives at each in `values`. One of a column's own cells has those in
    `cells`, a row for each level, and any function of the column can be evaluated on them.
    """

    label: str
    columns: tuple[str, ...]
    levels: list[str]
    reference: int | None
    place: Callable[[Frame], Ints]
    values: Floats | Ints | None = None
    cells: Frame | None = None
    includes: dict[int, list[str]] = field(default_factory=dict)

    @property
    def is_smooth(self) -> bool:
        return self.cells is not None and bool(self.cells.numbers)


def leaves_of(transform: Transform) -> list[CategoryInput | NumberInput]:
    """The columns that it reads, each once for each way in which it is read."""
    leaves = (node for node in transform.nodes() if isinstance(node, CategoryInput | NumberInput))
    return list({(leaf.column.name, type(leaf)): leaf for leaf in leaves}.values())


def identity_of(transform: Transform, axis: Axis) -> tuple[Any, ...]:
    """Two transforms that share this put every row at the same level, with the same value."""
    learnt = [repr(node.learnt) for node in transform.nodes() if isinstance(node, Learner)]
    return _core(transform).expression, *axis.levels, *learnt


def _core(transform: Transform) -> Transform:
    return _core(transform.operands[0]) if isinstance(transform, AsIs | Category) else transform


def _columns(transforms: Iterable[Transform]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(column.name for each in transforms for column in columns_of(each.expression)))


def is_accepted(transforms: Sequence[Transform], frame: Frame) -> Bools:
    """The rows for which each of the transforms has a value that a prediction would take."""
    refused = [*missing_values(frame, transforms), *term_problems(transforms, frame)[0]]
    accepted = ~problem_rows(refused, frame.rows)
    for transform in transforms:
        if not isinstance(transform, CategoryTransform):
            values = transform.evaluate(frame)
            accepted &= np.isfinite(transform.extreme(values) if isinstance(transform, BasisTransform) else values)
    return accepted


def stepped_axis(transform: Transform) -> Axis | None:
    """The axis of a variable that takes a few values: a category, a weight of evidence, or a condition on numbers."""
    core, columns = _core(transform), _columns([transform])
    if isinstance(transform, CategoryTransform):
        positions = np.array(list(transform.levels.values()))
        return Axis(
            transform.label, columns, list(transform.levels), transform.reference, transform.positions, positions
        )
    if isinstance(core, WeightOfEvidence):
        return _evidence_axis(core, columns)
    reads_levels = all(leaf.column.type == "category" for leaf in leaves_of(transform))
    if isinstance(core, ComparisonOperator | Logical | Membership) and not reads_levels:

        def place(frame: Frame) -> Ints:
            return np.nan_to_num(core.evaluate(frame), nan=-1).astype(np.intp)

        return Axis(transform.label, (), ["false", "true"], 0, place, np.arange(2.0))
    return None


def _evidence_axis(woe: WeightOfEvidence, columns: tuple[str, ...]) -> Axis:
    """It has no reference, since a weight of 0 already stands for the average risk."""
    names: list[str | None] = list(woe.category.levels)
    if None in woe.by_level or not woe.category.takes_missing:
        names.append(None)
    positions = {name: at for at, name in enumerate(names)}

    def place(frame: Frame) -> Ints:
        values = woe.category.evaluate(frame)
        return np.array([positions.get(name, -1) for name in (*values.names, None)])[values.codes]

    weights = np.array([woe.by_level.get(name, 0.0) for name in names])
    return Axis(woe.label, columns, [MISSING if name is None else name for name in names], None, place, weights)


def effect_axis(
    label: str, categories: Sequence[CategoryTransform], effects: Mapping[tuple[str, ...], float], *, is_open: bool
) -> Axis:
    """The levels of a group with their effects. If it `is_open`, any other level has an effect of 0."""
    sizes = [len(category.levels) + 1 for category in categories]
    listed = [[each.levels[name] + 1 for each, name in zip(categories, names, strict=True)] for names in effects]
    known = {int(cell): at for at, cell in enumerate(np.ravel_multi_index(tuple(np.transpose(listed)), sizes))}

    def place(frame: Frame) -> Ints:
        cells = np.ravel_multi_index([category.positions(frame) + 1 for category in categories], sizes)
        distinct, back = np.unique(cells, return_inverse=True)
        return np.array([known.get(cell, len(known) if is_open else -1) for cell in distinct.tolist()])[back]

    levels = [*map(":".join, effects), *[UNSEEN] * is_open]
    values = np.array([*effects.values(), *[0.0] * is_open])
    return Axis(label, _columns(categories), levels, None if is_open else 0, place, values)


def flattened(table: Mapping[str, Any], outer: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], float]]:
    """The values of nested mappings, each with the keys that lead to it."""
    for name, inner in table.items():
        yield from flattened(inner, (*outer, name)) if isinstance(inner, Mapping) else [((*outer, name), inner)]


def level_axis(
    name: str, levels: Sequence[str], readers: Sequence[Transform], reference: str | None, *, optional: bool
) -> Axis:
    """A column's own levels, then a new and a missing one, as far as the `readers` of this column accept them."""
    unseen = UNSEEN
    while unseen in levels:
        unseen = f"({unseen})"
    labels = [*levels, *[unseen] * bool(readers)]
    codes = np.array([*range(len(labels)), *[-1] * optional], dtype=np.int32)
    cells = Frame(len(codes), categories={name: Categorical(codes, labels)})
    cells = cells.take(np.flatnonzero(is_accepted(readers, cells)))
    listed = [MISSING if label is None else str(label) for label in cells.categories[name].values()]
    positions = level_positions(listed)

    def place(frame: Frame) -> Ints:
        values = in_known_case(frame.categories[name], set(levels))
        found = [positions.get(level, positions.get(unseen, -1)) for level in values.names]
        return np.array([*found, positions.get(MISSING, -1)])[values.codes]

    return Axis(name, (name,), listed, positions.get(reference or "", 0), place, cells=cells)


def round_values(low: float, high: float, *, whole: bool) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, in about 20 steps at most, that cover the range."""
    least = high / _MOST_STEPS - low / _MOST_STEPS
    if not least > 1e-12 * max(abs(low), abs(high), 1e-280):
        return np.unique([low, high])
    power = math.floor(math.log10(max(least, whole)))
    leading = next(each for each in (1, 2, 5, 10) if each * 10.0**power >= max(least, whole) * (1 - 1e-9))
    step = leading * 10.0**power
    multiples = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
    return np.array([float(f"{multiple * leading}e{power}") for multiple in multiples])


def value_axis(
    name: str, values: Floats, ends: Sequence[float], readers: Sequence[Transform], *, optional: bool
) -> Axis:
    """A number at those of the `values` that its `readers` accept. A row counts towards the nearest.

    Where the first or the last is refused, as 0 is by log(x), that one of the training range's `ends` stands in.
    """

    def accepted(numbers: Floats) -> Floats:
        return numbers[is_accepted(readers, Frame(len(numbers), {name: numbers}))]

    points = accepted(values)
    stand_ins = [end for end, last in zip(ends, values[[0, -1]], strict=False) if last not in points]
    rounded = np.array([float(f"{end:.2g}") for end in stand_ins])
    points = np.unique([*points, *accepted(rounded)])
    cells = np.append(points, accepted(np.full(int(optional), np.nan)))
    midpoints = points[:-1] / 2 + points[1:] / 2

    def place(frame: Frame) -> Ints:
        numbers = frame.numbers[name]
        return np.where(np.isnan(numbers), len(points), np.searchsorted(midpoints, numbers, side="right"))

    levels = [MISSING if math.isnan(value) else level_name(value) for value in cells.tolist()]
    reference = levels.index("0") if "0" in levels else len(points) // 2
    return Axis(name, (name,), levels, reference, place, cells=Frame(len(cells), {name: cells}))


def note_members(axis: Axis, transform: Transform, *, optional: bool) -> None:
    """Say which of a column's own levels each of the axis's levels stands for, where its name does not."""
    (leaf, *others) = leaves_of(transform)
    if others or leaf.column.type == "text" or not axis.columns:
        return
    name = leaf.column.name
    if isinstance(leaf, CategoryInput):
        own = level_axis(name, list(leaf.levels), [transform], None, optional=optional)
    else:
        own = value_axis(name, np.zeros(1), (), [transform], optional=optional)
    assert own.cells is not None
    for level, at in zip(own.levels, axis.place(own.cells).tolist(), strict=True):
        if at >= 0 and (level == MISSING or not own.is_smooth):
            axis.includes.setdefault(at, []).append(level)
    for at, names in list(axis.includes.items()):
        if [level.strip("()") for level in names] == [axis.levels[at].strip("()")]:
            del axis.includes[at]
