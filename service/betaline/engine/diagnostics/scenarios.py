"""A model's average response over some rows when one input is changed, with its gradient for the delta method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.formula.design import ColumnPlan, Design
from betaline.engine.formula.encoding import CodedTerm, Encoding
from betaline.engine.formula.syntax import Symbol, Variable, columns_of
from betaline.engine.models.model import Model
from betaline.engine.models.row_checks import total_offset
from betaline.engine.models.scoring import probabilities_by_label
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex
from betaline.engine.numerics.matrix import Matrix
from betaline.runtime.threads import each

_BLOCK_CELLS = 2**20
_RELATIVE_STEP = 1e-4


@dataclass(frozen=True)
class Total:
    """Weighted sums over rows: of a figure for each response, (responses,), and of its gradient, (design columns,).

    A model has one response, its mean, unless it has several classes: then each class's probability is one, and the
    gradient is 0. `has_slope` says that some design column was found to change smoothly with the input.
    """

    weight: float
    values: Floats
    gradient: Floats
    has_slope: bool = False

    def __add__(self, other: "Total") -> "Total":
        return Total(
            self.weight + other.weight,
            self.values + other.values,
            self.gradient + other.gradient,
            self.has_slope or other.has_slope,
        )

    def __sub__(self, other: "Total") -> "Total":
        """Of the same rows."""
        return Total(self.weight, self.values - other.values, self.gradient - other.gradient)


@dataclass(frozen=True, kw_only=True)
class _SomeTerms(Encoding):
    """A few of a model's terms, coded as they are there."""

    chosen: tuple[CodedTerm, ...]

    @property
    def intercept(self) -> bool:
        return False

    @cached_property
    def terms(self) -> tuple[CodedTerm, ...]:
        starts = np.cumsum([0, *(term.width for term in self.chosen)]).tolist()
        return tuple(CodedTerm(term.parts, start) for term, start in zip(self.chosen, starts, strict=False))


@dataclass(frozen=True)
class _Fixed:
    """Design columns that have been built already."""

    columns: Floats

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        return Matrix(self.columns[:, rows])

    def exact_matrix(self, rows: RowIndex) -> compensated.Pair:
        return compensated.pair(self.columns[:, rows])


@dataclass(frozen=True)
class _Rows:
    """The rows `at` of a frame, which also holds those that their lags read. `scores` lack any offset."""

    model: Model
    positions: Ints  # in the sample's own frame
    frame: Frame
    at: Ints
    weights: Floats
    x: Matrix
    scores: Floats
    explained: Floats | None  # the part of `x` that absorbed effects take up, (width, rows)

    def net(self, gradient: Floats, rates: Floats) -> Floats:
        """A gradient that has the term X × `rates`, once absorbed effects move with the coefficients."""
        return gradient if self.explained is None else gradient - self.explained @ rates

    @cached_property
    def own_offset(self) -> Floats:
        return self.offset(self.frame)

    @cached_property
    def link_slopes(self) -> tuple[Floats, Floats]:
        """w μ′(η) and w μ″(η), each (rows,), of a model with one linear predictor."""
        assert self.model.predictor.glm is not None
        link = self.model.predictor.glm.link
        eta = self.scores[0] + self.own_offset
        return self.weights * link.derivative(eta), self.weights * link.second_derivative(eta)

    @cached_property
    def slope_by_score(self) -> Total:
        """Σ w μ′(η), with its gradient Σ w μ″(η) x. An input that is a term by itself has a multiple of it."""
        rates, bends = self.link_slopes
        return Total(
            float(self.weights.sum()), np.array([rates.sum()]), self.net(self.x.project(bends[None])[0], bends)
        )

    def offset(self, frame: Frame) -> Floats:
        """With the effects of groups, which no design column carries either."""
        encoding = self.model.encoding
        parts = [total_offset(frame, self.model.recipe.roles, encoding), *(e.evaluate(frame) for e in encoding.effects)]
        return sum((part[self.at] for part in parts if part is not None), np.zeros(len(self.at)))

    def scores_after(self, columns: Ints, change: Floats) -> Floats:
        """With `change`, (columns, rows), added to these design columns."""
        predictor = self.model.predictor
        if predictor.has_coefficients:
            return self.scores + predictor.effective[:, columns] @ change
        moved = self.x.to_dense().copy()
        moved[columns] += change
        return predictor.scores(_Fixed(moved), slice(None))

    def responses(self, scores: Floats) -> Floats:
        if self.model.predictor.glm is not None:
            return self.model.predictor.means(scores)[None]
        probabilities = probabilities_by_label(self.model, scores)
        assert probabilities is not None
        return probabilities


class Scenarios:
    """What if the input `name` were different in every row of a sample, and all else the same?

    Only the terms that use the input are built again. They are the design's `columns`. Responses are summed over
    the frame's rows at `positions`, which are by default all those in use.
    """

    def __init__(self, sample: Sample, name: str, positions: Ints | None = None) -> None:
        encoding = sample.model.encoding
        terms = tuple(term for term in encoding.terms if _uses(term, name))
        self.columns = np.concatenate([np.arange(term.start, term.start + term.width) for term in terms])
        self._sample = sample
        self._positions = sample.observations.positions if positions is None else positions
        self._name = name
        self._plan = ColumnPlan(_SomeTerms(encoding.specification, encoding.inputs, encoding.learnt, chosen=terms))
        self._moves_offset = name in _offset_columns(sample.model)
        own_parts = [[part.variable for part in term.parts if name in _names_in(part.variable)] for term in terms]
        self._is_linear = not (self._moves_offset or encoding.history) and all(
            parts == [Symbol(name)] for parts in own_parts
        )
        # Then the input's value decides its columns, whatever the row.
        self._stands_alone = not encoding.history and all(
            _names_in(part.variable) == {name} for term in terms for part in term.parts
        )
        predictor = sample.model.predictor
        # Only then is there a gradient, and an exact derivative of the response.
        self._link = (
            predictor.glm.link if predictor.glm and predictor.has_coefficients and predictor.outputs == 1 else None
        )

    def at_values(self, values: Floats) -> list[Total]:
        """Σ w μ with the input at each of these numbers. Its gradient is Σ w μ′(η) x."""
        return self._responses_under([partial(self._with_number, values=value) for value in values])

    def as_in_rows(self, donors: list[int]) -> list[Total]:
        """As `at_values`, with the value that the input has in each of these rows of the sample's frame."""
        return self._responses_under([partial(self._with_value_of, donor=donor) for donor in donors])

    def _responses_under(self, changes: list[Callable[[_Rows], Frame]]) -> list[Total]:
        """Over the rows that can be scored under every change. In ifelse(z > 0, x, 0), one that lacks x cannot."""

        def measure(rows: _Rows) -> list[Total]:
            totals = self._responses(rows, changes)
            if all(np.isfinite(total.values).all() for total in totals):
                return totals
            is_defined = np.ones(len(rows.at), dtype=bool)
            for change in changes:
                is_defined &= np.isfinite(self._own_columns(rows, change(rows)).dense).all(axis=0)
            if not is_defined.any():
                return [Total(0, np.zeros_like(total.values), np.zeros_like(total.gradient)) for total in totals]
            return self._responses(_rows_of(self._sample, rows.positions[is_defined]), changes)

        return _sweep(self._sample, self._positions, measure)

    def slope(self, rows: _Rows) -> Total:
        """Σ w ∂μ/∂input = Σ w μ′(η) dᵀb, over the rows that have a value, where d is the design row's derivative.

        Its gradient is Σ w (μ″(η) dᵀb x + μ′(η) d).
        """
        if self._link is not None and self._is_linear and self._stands_alone:
            shared = rows.slope_by_score
            coefficient = rows.model.coefficients[0, self.columns]
            gradient = coefficient * shared.gradient
            gradient[self.columns] += shared.values
            return Total(shared.weight, coefficient * shared.values, gradient, has_slope=True)
        least, spread = self._step_range
        steps: Floats = _RELATIVE_STEP * np.clip(np.abs(rows.frame.numbers[self._name]), least, spread)
        if rows.model.encoding.history:  # a row's lags must move as far as the row itself
            steps[:] = np.nanmin(steps)
        return self._slope(rows, steps)

    @cached_property
    def _step_range(self) -> tuple[float, float]:
        values = self._sample.frame.numbers[self._name]
        spread = float(np.nanstd(values)) or 1.0
        # A column of one sign may be under a logarithm, so its steps shrink with its values and never cross 0.
        has_one_sign = np.nanmin(values) > 0 or np.nanmax(values) < 0
        return 0.0 if has_one_sign else 0.1 * min(spread, 1.0), spread

    def _with_number(self, rows: _Rows, values: Floats | float) -> Frame:
        numbers = {**rows.frame.numbers, self._name: np.full(rows.frame.rows, values)}
        return replace(rows.frame, numbers=numbers)

    def _with_value_of(self, rows: _Rows, donor: int) -> Frame:
        name = self._name
        whole = self._sample.frame
        frame = self._with_number(rows, whole.numbers[name][donor]) if name in whole.numbers else rows.frame
        if name not in whole.categories:
            return frame
        code = whole.categories[name].codes[donor]
        labels = [] if code < 0 else [whole.categories[name].labels[code]]
        column = Categorical(np.full(frame.rows, len(labels) - 1), labels)
        return replace(frame, categories={**frame.categories, name: column})

    def _own_columns(self, rows: _Rows, frame: Frame) -> Matrix:
        return Design(self._plan, frame).matrix(rows.at)

    def _responses(self, rows: _Rows, changes: list[Callable[[_Rows], Frame]]) -> list[Total]:
        """Sparse columns stay sparse, unless the predictor is not linear in them."""
        predictor = rows.model.predictor
        coefficients = predictor.effective[:, self.columns]
        before = self._own_columns(rows, rows.frame)
        of_other_terms = rows.scores - before.times(coefficients)
        # One row can stand for all, where nothing else that varies is built again.
        is_uniform = self._stands_alone and predictor.has_coefficients and not self._moves_offset
        changed = _rows_of(self._sample, rows.positions[:1]) if is_uniform else rows
        totals = []
        for change in changes:
            frame = change(changed)
            after = self._own_columns(changed, frame)
            if predictor.has_coefficients:
                scores: Floats = of_other_terms + after.times(coefficients)
            else:
                scores = rows.scores_after(self.columns, after.to_dense() - before.to_dense())
            scores += rows.offset(frame) if self._moves_offset else rows.own_offset
            gradient: Floats = np.zeros(rows.x.width)
            if self._link is not None:
                rates: Floats = rows.weights * self._link.derivative(scores)
                gradient = rows.x.project(rates)[0]
                gradient[self.columns] = after.project(rates.sum(axis=1, keepdims=True) if is_uniform else rates)[0]
                gradient = rows.net(gradient, rates[0])
            totals.append(Total(float(rows.weights.sum()), rows.responses(scores) @ rows.weights, gradient))
        return totals

    def _slope(self, rows: _Rows, steps: Floats) -> Total:
        has_value = ~np.isnan(steps[rows.at])
        weights = rows.weights * has_value
        derivatives = np.where(has_value, self._derivatives(rows, steps), 0)
        of_columns = derivatives[:-1]
        of_offset = derivatives[-1]
        has_slope = bool((np.abs(derivatives) > 0).any())
        offset = rows.own_offset
        if self._link is None:
            step = np.where(has_value, steps[rows.at], 1)
            above, below = (
                rows.responses(rows.scores_after(self.columns, move * of_columns) + offset + move * of_offset)
                for move in (step, -step)
            )
            return Total(
                float(weights.sum()), (above - below) / (2 * step) @ weights, np.zeros(rows.x.width), has_slope
            )
        eta_slopes = rows.model.coefficients[0, self.columns] @ of_columns + of_offset
        rates, bends = rows.link_slopes  # a row without a value has no derivatives, and so adds nothing
        gradient = rows.net(rows.x.project((bends * eta_slopes)[None])[0], bends * eta_slopes)
        gradient[self.columns] += of_columns @ rates
        return Total(float(weights.sum()), np.array([rates @ eta_slopes]), gradient, has_slope)

    def _derivatives(self, rows: _Rows, steps: Floats) -> Floats:
        """Of the input's design columns and, last, of the offset: (columns + 1, rows).

        Where every term is linear in the input, they are its columns at an input of 1. Otherwise each is the median of
        the slopes between x − 2h, x − h, x + h and x + 2h. Of a smooth column that is the central difference, which is
        good to h². The jump at the edge of a band spoils only one of the three, and so drops out.
        """
        if self._is_linear:
            return np.vstack([self._own_columns(rows, self._with_number(rows, 1.0)).to_dense(), np.zeros(len(rows.at))])
        values = rows.frame.numbers[self._name]
        points = []
        for multiple in (-2, -1, 1, 2):
            moved = values + multiple * steps
            frame = self._with_number(rows, moved)
            columns = np.vstack([self._own_columns(rows, frame).to_dense(), rows.offset(frame)])
            distance = np.where(np.isnan(values), multiple * steps, moved - values)  # as it was rounded
            points.append((distance[rows.at], columns))
        left, middle, right = ((high - low) / (end - start) for (start, low), (end, high) in pairwise(points))
        return np.asarray(np.clip(middle, np.minimum(left, right), np.maximum(left, right)))


def slopes(sample: Sample, inputs: list[Scenarios]) -> list[Total | None]:
    """Each input's `slope`, from one pass over the rows. None for an input that acts only by steps."""
    used = sample.observations.positions
    totals = _sweep(sample, used, lambda rows: [scenarios.slope(rows) for scenarios in inputs]) if inputs else []
    return [total if total.has_slope else None for total in totals]


def _sweep(sample: Sample, positions: Ints, measure: Callable[[_Rows], list[Total]]) -> list[Total]:
    size = max(_BLOCK_CELLS // sample.model.encoding.width, 256)
    blocks = np.split(positions, range(size, len(positions), size))
    by_block = list(each(np.errstate(all="ignore")(lambda block: measure(_rows_of(sample, block))), blocks))
    return [sum(others, first) for first, *others in zip(*by_block, strict=True)]


def _rows_of(sample: Sample, positions: Ints) -> _Rows:
    model = sample.model
    design = sample.observations.design
    weights = sample.source.weights
    is_one_run = positions[-1] - positions[0] == len(positions) - 1
    rows = slice(int(positions[0]), int(positions[-1]) + 1) if is_one_run else positions  # a slice copies faster
    scores = model.predictor.scores(design, rows)
    absorbed = model.estimate.absorbed
    return _Rows(
        model,
        positions,
        *design.frame.with_history(positions, model.encoding.lags),
        np.ones(len(positions)) if weights is None else weights[rows],
        design.matrix(rows),
        scores if absorbed is None else scores + absorbed.total(design, rows),
        None if absorbed is None else absorbed.explained(design, rows),
    )


def _names_in(variable: Variable) -> set[str]:
    return {column.name for column in columns_of(variable)}


def _offset_columns(model: Model) -> set[str]:
    in_formula = (name for offset in model.encoding.offsets for name in _names_in(offset.call))
    return {*model.recipe.roles.offsets, *in_formula}


def _uses(term: CodedTerm, name: str) -> bool:
    return any(name in _names_in(part.variable) for part in term.parts)
