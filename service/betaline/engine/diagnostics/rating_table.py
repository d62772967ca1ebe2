"""A score as a base plus one entry from each of a few tables, which is how tariffs and scorecards are signed."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics import table_axes
from betaline.engine.diagnostics.evaluation import outcomes_of
from betaline.engine.diagnostics.predictions import fitted_predictions
from betaline.engine.diagnostics.sample import Sample, observed, usable_rows
from betaline.engine.diagnostics.table_axes import Axis, leaves_of
from betaline.engine.fitting.absorbed import absorbed_names
from betaline.engine.formula.encoding import CodedTerm
from betaline.engine.formula.transforms import BasisTransform, CategoryTransform, SparseTransform, Transform
from betaline.engine.formula.transforms.leaves import CategoryInput, NumberInput
from betaline.engine.models.combination import parts_of
from betaline.engine.models.estimability import Dependencies
from betaline.engine.models.model import Model
from betaline.engine.models.observations import Completeness
from betaline.engine.models.reasons import score_coefficients
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import InvalidInputError, invalid, listing, quoted

MOST_CELLS = 200_000


def no_table(reason: str) -> InvalidInputError:
    return invalid("no_table", f"The model has no table: {reason}.")


@dataclass(frozen=True)
class Factor:
    """What one input, or one interaction, adds to the score. `scores` has a dimension for each of the `axes`.

    It is 0 wherever an axis is at its reference, and NaN in a cell that the model has no prediction for.
    """

    names: tuple[str, ...]
    axes: tuple[Axis, ...]
    scores: Floats

    @property
    def cells(self) -> list[tuple[str, ...]]:
        """The levels of each cell, in the order of the flattened scores."""
        return list(product(*(axis.levels for axis in self.axes)))


@dataclass(frozen=True)
class RatingTable:
    """η = base + Σ factor[the row's cell], for the linear predictor η without its offsets."""

    base: float
    factors: list[Factor]


@np.errstate(all="ignore")
def rating_table(
    model: Model, at: Mapping[str, Sequence[float]] | None = None, is_whole: Callable[[str], bool] = lambda _: False
) -> RatingTable:
    """A smooth input is listed `at` the values given, or else at round ones, which are whole if it `is_whole`."""
    parts = parts_of(model)
    for part in parts:
        _check(part)
    layout = _Layout(model, parts, at or {}, is_whole)
    sums: dict[tuple[Axis, ...], Floats] = {(): np.zeros(())}
    for part in parts:
        coefficients = score_coefficients(part)
        assert coefficients is not None
        sums[()] = sums[()] + coefficients[0] * part.encoding.intercept
        for term in part.encoding.terms:
            axes = layout.axes_of(term)
            sums[axes] = sums.get(axes, 0) + layout.term_values(term, axes, coefficients[None])[0]
    sums |= {(axis,): np.asarray(axis.values, dtype=float) for axis in layout.effects}
    _move_to_references(sums)
    base = float(sums.pop(()))
    names = _names(layout.axes)
    factors = []
    for axes in sorted(sums, key=lambda axes: (len(axes), [layout.axes.index(axis) for axis in axes])):
        scores = sums[axes] + sum(layout.gaps(part, axes) for part in parts)
        factors.append(Factor(tuple(names[axis] for axis in axes), axes, scores))
    return RatingTable(base, factors)


def _check(model: Model) -> None:
    if score_coefficients(model) is None or model.predictor.glm is None:
        raise no_table(f"this {model.recipe.family_name} model has no single score that is a sum of its terms")
    if model.encoding.lags:
        raise no_table("under lag(), a row's score depends on the rows before it")
    for transform in model.encoding.transforms.values():
        if isinstance(transform, SparseTransform):
            raise no_table(f"a row can have many of the columns of {quoted(transform.label)} at once")


def _move_to_references(sums: dict[tuple[Axis, ...], Floats]) -> None:
    """Hand each table's values at an axis's reference to the table without that axis. No row's total changes."""
    for size in range(max(map(len, sums)), 0, -1):
        for axes in [each for each in sums if len(each) == size]:
            for at, axis in enumerate(axes):
                rest = axes[:at] + axes[at + 1 :]
                found = sums[axes].take(axis.reference or 0, at)
                moved = np.where(np.isfinite(found) & (axis.reference is not None), found, 0)
                sums[axes] = sums[axes] - np.expand_dims(moved, at)
                sums[rest] = sums.get(rest, 0) + moved


def _names(axes: Sequence[Axis]) -> dict[Axis, str]:
    """An axis has the name of its column, unless it shares that with another."""
    readers = Counter(axis.columns for axis in axes)
    names: dict[Axis, str] = {}
    seen: Counter[str] = Counter()
    for axis in axes:
        name = axis.columns[0] if len(axis.columns) == 1 and readers[axis.columns] == 1 else axis.label
        seen[name] += 1
        names[axis] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


class _Layout:
    """The axes of a model's variables. Variables that read one column share an axis wherever they can."""

    def __init__(
        self, model: Model, parts: Sequence[Model], at: Mapping[str, Sequence[float]], is_whole: Callable[[str], bool]
    ) -> None:
        self._model, self._at, self._is_whole = model, at, is_whole
        self._inputs = [column for part in parts for column in part.encoding.inputs]
        variables = [each.transform for part in parts for term in part.encoding.terms for each in term.parts]
        self._variables = list({id(each): each for each in variables}.values())
        self._stepped = self._stepped_axes()
        self._of_columns: dict[tuple[str, type], Axis] = {}
        self._axes_by_variable = {id(each): self._variable_axes(each) for each in self._variables}
        self.effects = [axis for part in parts for axis in _effect_axes(part)]
        self.axes = [*dict.fromkeys(axis for axes in self._axes_by_variable.values() for axis in axes), *self.effects]
        smooth = [axis.label for axis in self.axes if axis.is_smooth]
        for name in at.keys() - set(smooth):
            detail = f"`at` names {quoted(name)}, which is not among the smooth inputs: {listing(smooth) or 'none'}."
            raise invalid("unknown_column", detail, field="at", column=name)
        crossed = {self.axes_of(term) for part in parts for term in part.encoding.terms}
        if (cells := sum(math.prod(len(axis.levels) for axis in axes) for axes in crossed)) > MOST_CELLS:
            raise no_table(f"it would have {cells:,} rows, and the most is {MOST_CELLS:,}")

    def _readers(self, leaf: CategoryInput | NumberInput) -> list[Transform]:
        """The variables that read this column, in this way, and no other."""
        wanted = [(leaf.column.name, type(leaf))]
        return [each for each in self._variables if [(of.column.name, type(of)) for of in leaves_of(each)] == wanted]

    def _stepped_axes(self) -> dict[int, Axis]:
        """A category that variables group in different ways is listed by its own levels instead."""
        shared: dict[tuple[Any, ...], Axis] = {}
        stepped: dict[int, Axis] = {}
        for variable in self._variables:
            if (axis := table_axes.stepped_axis(variable)) is not None:
                stepped[id(variable)] = shared.setdefault(table_axes.identity_of(variable, axis), axis)
                if stepped[id(variable)] is axis:
                    table_axes.note_members(axis, variable, optional=set(axis.columns) <= self._model.optional_inputs)
        kept = dict(stepped)
        for variable in self._variables:
            leaf, *others = leaves_of(variable)
            is_category = isinstance(leaf, CategoryInput) and not others
            if is_category and len({stepped.get(id(each)) for each in self._readers(leaf)}) > 1:
                kept.pop(id(variable), None)
        return kept

    def _variable_axes(self, variable: Transform) -> list[Axis]:
        if id(variable) in self._stepped:
            return [self._stepped[id(variable)]]
        for leaf in leaves_of(variable):
            if (key := (leaf.column.name, type(leaf))) not in self._of_columns:
                self._of_columns[key] = self._column_axis(leaf)
        return [self._of_columns[leaf.column.name, type(leaf)] for leaf in leaves_of(variable)]

    def _column_axis(self, leaf: CategoryInput | NumberInput) -> Axis:
        column = self._model.encoding.input_named[name := leaf.column.name]
        readers = [each for each in self._readers(leaf) if id(each) not in self._stepped]
        optional = name in self._model.optional_inputs
        if isinstance(leaf, CategoryInput):
            if column.levels is None:
                raise no_table(f"{quoted(name)} is read as text, which has no list of levels")
            references = (list(each.levels)[each.reference] for each in readers if isinstance(each, CategoryTransform))
            axis = table_axes.level_axis(
                name, list(column.positions), readers, next(references, None), optional=optional
            )
        elif name in self._at:
            axis = table_axes.value_axis(name, np.array(self._at[name], dtype=float), (), readers, optional=optional)
        elif column.low is None or column.high is None:
            raise no_table(f"it does not know the range of {quoted(name)}. Give the values to list in `at`")
        else:
            ends = [
                end for each in self._inputs if each.name == name for end in (each.low, each.high) if end is not None
            ]
            low, high = min(ends), max(ends)
            values = table_axes.round_values(low, high, whole=False)
            if (values % 1).any() and low % 1 == high % 1 == 0 and self._is_whole(name):
                values = table_axes.round_values(low, high, whole=True)
            axis = table_axes.value_axis(name, values, (low, high), readers, optional=optional)
        if axis.levels in ([], [table_axes.MISSING]):
            raise no_table(f"it has a prediction at none of the values of {quoted(name)}")
        return axis

    def axes_of(self, term: CodedTerm) -> tuple[Axis, ...]:
        own = {axis for part in term.parts for axis in self._axes_by_variable[id(part.transform)]}
        return tuple(axis for axis in self.axes if axis in own)

    def term_values(self, term: CodedTerm, axes: tuple[Axis, ...], coefficients: Floats) -> Floats:
        """The term's columns times each row of `coefficients` (k, width), in every cell: shape (k, *levels)."""
        shape = [len(axis.levels) for axis in axes]
        codes = dict(zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True))
        frames = [axis.cells.take(codes[axis]) for axis in axes if axis.cells is not None]
        frame = Frame(
            math.prod(shape),
            {name: values for each in frames for name, values in each.numbers.items()},
            {name: values for each in frames for name, values in each.categories.items()},
        )
        first, present, stride = np.full(frame.rows, term.start), np.ones(frame.rows), 1
        numeric: list[list[tuple[int, Floats]]] = []
        for part in term.parts:
            transform = part.transform
            if (axis := self._stepped.get(id(transform))) is not None:
                values = np.asarray(axis.values)[codes[axis]]
            else:
                evaluate = transform.positions if isinstance(transform, CategoryTransform) else transform.evaluate
                values = evaluate(frame)
                present[~table_axes.is_accepted([transform], frame)] = np.nan
            if isinstance(transform, CategoryTransform):
                column_of = np.full(len(transform.levels) + 1, -1)
                column_of[list(part.coded_levels)] = np.arange(len(part.coded_levels))
                present *= column_of[values] >= 0
                first += stride * column_of[values].clip(0)
            else:
                columns = (
                    transform.columns(np.nan_to_num(values)) if isinstance(transform, BasisTransform) else [values]
                )
                numeric.append([(stride * at, column) for at, column in enumerate(columns)])
            stride *= len(part.names)
        total = np.zeros((len(coefficients), frame.rows))
        for chosen in product(*numeric) if term.width else ():
            total += coefficients[:, first + sum(at for at, _ in chosen)] * math.prod(each for _, each in chosen)
        return (total * present).reshape(-1, *shape)

    def gaps(self, model: Model, axes: tuple[Axis, ...]) -> Floats | float:
        """NaN in the cells that break a dependency among this table's own terms, as an empty cell does; else 0."""
        patterns = model.estimate.dependencies
        terms = [term for term in model.encoding.terms if set(self.axes_of(term)) <= set(axes)]
        if patterns is None or model.estimate.absorbed is not None:
            return 0.0
        outside = np.arange(model.encoding.width) >= model.encoding.intercept
        for term in terms:
            outside[term.columns] = False
        own = np.abs(patterns[:, outside]).sum(axis=1) <= 1e-9 * np.abs(patterns).sum(axis=1)
        found = Dependencies.of(replace(model, estimate=replace(model.estimate, dependencies=patterns[own])))
        if found is None:
            return 0.0
        misses = (found.patterns[:, 0] * model.encoding.intercept - found.levels).reshape(-1, *[1] * len(axes))
        misses = misses + sum(self.term_values(term, axes, found.patterns) for term in terms)
        return np.where((np.abs(misses.T) > 10 * found.slacks).T.any(axis=0), np.nan, 0)


def _effect_axes(model: Model) -> Iterator[Axis]:
    encoding = model.encoding
    for group in encoding.credibility:
        effects = dict(zip(zip(*group.learnt["levels"], strict=True), group.learnt["effects"], strict=True))
        label = ":".join(each.label for each in group.categories) if len(group.categories) > 1 else group.label
        yield table_axes.effect_axis(label, group.categories, effects, is_open=True)
    if (absorbed := model.estimate.absorbed) is not None:
        tables = absorbed.tables(encoding, absorbed.values)
        for label, categories, table in zip(absorbed_names(encoding), encoding.absorbed, tables, strict=True):
            yield table_axes.effect_axis(label, categories, dict(table_axes.flattened(table)), is_open=False)


@dataclass(frozen=True)
class Experience:
    """Sums of weight × exposure, of the target and of its prediction. Those of partitions add up.

    `sums` are (3, 1 + cells): over all rows, and then in each cell of each factor in turn.
    """

    completeness: Completeness
    sums: Floats

    def __add__(self, other: "Experience") -> "Experience":
        return Experience(self.completeness + other.completeness, self.sums + other.sums)


@np.errstate(all="ignore")
def experience_of(model: Model, table: RatingTable, frame: Frame) -> Experience:
    selection = usable_rows(model, frame)
    if not selection.completeness.used:
        return Experience(selection.completeness, np.zeros((3, 1 + sum(each.scores.size for each in table.factors))))
    predictions = fitted_predictions(Sample(model, observed(model, frame, selection)))
    amounts = [predictions.sizes, *outcomes_of(model, predictions)]
    axes = {axis for factor in table.factors for axis in factor.axes}
    places = {axis: axis.place(frame)[predictions.positions] for axis in axes}
    sums = [np.sum(amounts, axis=1, keepdims=True)]
    for factor in table.factors:
        cells = _cells([places[axis] for axis in factor.axes], factor.scores.shape)
        sums.append(np.stack([np.bincount(cells, each, factor.scores.size + 1)[:-1] for each in amounts]))
    return Experience(selection.completeness, np.hstack(sums))


def _cells(places: Sequence[Ints], shape: tuple[int, ...]) -> Ints:
    """A row that is at no level goes in a cell after the last."""
    inside = np.all([(each >= 0) & (each < size) for each, size in zip(places, shape, strict=True)], axis=0)
    return np.where(inside, np.ravel_multi_index(tuple(places), shape, mode="clip"), math.prod(shape))
