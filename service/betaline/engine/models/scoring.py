"""Score new rows with a fitted model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, NumberBlock
from betaline.engine.fitting.absorbed import absorbed_keys
from betaline.engine.formula.design import Design
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.short_design import ShortPlan
from betaline.engine.formula.syntax import Symbol
from betaline.engine.formula.transforms import CategoryTransform, Transform
from betaline.engine.formula.variables import is_plain
from betaline.engine.models.estimability import Dependencies, centered, not_estimable
from betaline.engine.models.invalid_rows import InvalidRows
from betaline.engine.models.model import Model
from betaline.engine.models.row_checks import (
    invalid_exposures,
    missing_values,
    occurring,
    problem_rows,
    refuse,
    term_problems,
    total_offset,
    undefined_terms,
    unplaced_rows,
    unreadable_cells,
    warnings_of,
)
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.numerics.matrix import Matrix
from betaline.errors import Notice

_LARGEST = np.finfo(float).max
_ALL_VALID = InvalidRows()


@dataclass
class Scores:
    """`values` are the predictor's scores with any offset, (outputs, rows), and NaN in rows that are not `valid`.

    Only the numeric inputs that are `unusual` may have a cell outside the training range.
    """

    model: Model
    design: Design
    offset: Floats | None
    values: Floats
    valid: Bools
    invalid: InvalidRows
    unusual: Collection[str]
    notices: tuple[Notice, ...] = ()
    is_complete: bool = False  # whether every row is known to be valid

    @cached_property
    def means(self) -> Floats:
        return self.model.predictor.means(self.values)

    @cached_property
    def probabilities(self) -> Floats | None:
        return probabilities_by_label(self.model, self.values)

    def classes(self, threshold: float) -> Categorical:
        assert self.model.classes is not None
        chosen = chosen_classes(self.model, self.values, self.probabilities, threshold)
        return Categorical(chosen if self.is_complete else np.where(self.valid, chosen, -1), self.model.classes.labels)

    def centered(self, rows: slice) -> Matrix:
        return centered(self.model, self.design, rows)


def probabilities_by_label(model: Model, scores: Floats) -> Floats | None:
    """(classes, rows), in the order of the labels; None for a model that gives none."""
    if model.classes is None or not model.predictor.has_probabilities:
        return None
    probabilities = model.predictor.probabilities(scores)
    return probabilities[::-1] if model.classes.positive == 0 else probabilities


def chosen_classes(model: Model, scores: Floats, probabilities: Floats | None, threshold: float) -> Ints:
    """Each row's class, as a position among the labels: the event from the threshold up, or else the best scored."""
    classes = model.classes
    assert classes is not None
    if classes.positive is not None and probabilities is not None:
        is_event = probabilities[classes.positive] >= threshold
        return np.asarray(is_event if classes.positive else ~is_event, dtype=np.intp)
    return np.asarray(model.predictor.class_scores(scores)[classes.order].argmax(axis=0))


def score(model: Model, frame: Frame, *, refuse_invalid: bool) -> Scores:
    """For a single use. A `Scorer` serves any number."""
    return Scorer(model).score(frame, refuse_invalid=refuse_invalid)


class Scorer:
    """What scoring needs to know of a model, worked out once. Threads may share it.

    One comparison of all the numeric inputs with their training ranges clears those that are terms as they stand, and
    the design clears such categories. Only the remaining variables are asked what is wrong with their rows.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.short = ShortPlan(model.plan)
        inputs = self.short.inputs
        self._names = list(self.short.places)
        self._low = np.array([-_LARGEST if each.low is None else each.low for each in inputs], dtype=float)[:, None]
        self._high = np.array([_LARGEST if each.high is None else each.high for each in inputs], dtype=float)[:, None]
        slot_of = {part.variable: slot for slot, part in enumerate(model.plan.parts)}
        # Each variable, with the input that it is, or else the slot of its levels, if either can clear it.
        self._variables: list[tuple[Transform, str | None, int | None]] = []
        # Absorbed columns are cleared by their keys.
        absorbed = {part for effect in model.encoding.specification.absorbed for part in effect if is_plain(part)}
        self._absorbed = [each for variable, each in model.encoding.transforms.items() if variable in absorbed]
        for variable, transform in model.encoding.transforms.items():
            if variable in absorbed:
                continue
            if isinstance(transform, CategoryTransform):
                self._variables.append((transform, None, slot_of.get(variable) if is_plain(variable) else None))
            else:
                self._variables.append((transform, variable.name if isinstance(variable, Symbol) else None, None))
        self._not_numbers = [each for each in self._variables if each[1] is None]
        self._offset_columns = list(model.recipe.roles.offsets)
        self._has_offset = model.recipe.has_offset
        self._dependencies = Dependencies.of(model)
        self._computes = bool(model.plan.computed_slots or model.encoding.offsets)

    def score(self, frame: Frame, *, refuse_invalid: bool) -> Scores:
        """Rows that only serve as history, or that a filter has left out, are not scored and are never an error."""
        model = self.model
        block = self.short.block_of(frame)
        design = self.short.design(frame, block)
        unusual, incomplete = self._screen(block)
        problems, doubtful = self._problems(design, incomplete)
        offset = total_offset(frame, model.recipe.roles, model.encoding) if self._has_offset else None
        eta = model.scores(design, offset)
        valid = model.predictor.in_range(eta)
        later = undefined_terms(design) if self._computes else []
        if self._dependencies or model.estimate.absorbed or model.segments:
            later += not_estimable(model, design, self._dependencies)
        is_complete = not (problems or later or model.encoding.lags) and frame.eligible is None
        is_complete = is_complete and np.count_nonzero(valid) == frame.rows
        invalid = _ALL_VALID
        if not is_complete:
            valid, invalid = _valid_rows(model, frame, problems, [*later, *_overflows(model, ~valid)], refuse_invalid)
            eta[:, ~valid] = np.nan
        notices = tuple(warnings_of(doubtful, valid, frame.rows_before)) if doubtful else ()
        return Scores(model, design, offset, eta, valid, invalid, unusual, notices, is_complete)

    def _screen(self, block: NumberBlock | None) -> tuple[Collection[str], Collection[str]]:
        """The numeric inputs that may have a cell outside the training range, and those that may have a missing one."""
        if block is None:
            return self.short.places, self.short.places
        inside = (block.cells >= self._low) & (block.cells <= self._high)
        if np.count_nonzero(inside) == inside.size:
            return (), ()
        missing = np.isnan(block.cells)
        return self._named(inside == missing), self._named(missing)

    def _named(self, cells: Bools) -> set[str]:
        return {self._names[at] for at in set(cells.nonzero()[0].tolist())}

    def _problems(self, design: Design, incomplete: Collection[str]) -> tuple[list[RowProblem], list[RowProblem]]:
        """What is refused in the rows' cells, and what is only warned of."""
        frame = design.frame
        problems: list[RowProblem] = []
        suspects = [
            transform
            for transform, name, slot in (self._variables if incomplete else self._not_numbers)
            if (name is None or name in incomplete) and (slot is None or np.count_nonzero(design.values[slot] < 0))
        ]
        if self._absorbed and any(np.count_nonzero(keys < 0) for keys in absorbed_keys(design)):
            suspects += self._absorbed
        if suspects or incomplete or frame.unreadable:
            columns = [name for name in self._offset_columns if name in incomplete]
            problems += _absent_values(self.model, frame, suspects, columns)
        if self._offset_columns:
            problems += occurring(invalid_exposures(frame, self.model.recipe.roles))
        if not suspects:
            return problems, []
        refused, doubtful = term_problems(suspects, frame)
        return problems + refused, doubtful


def _overflows(model: Model, rows: Bools) -> list[RowProblem]:
    cause = "the prediction overflows" if model.predictor.takes_any_score else "the link gives no valid mean here"
    return [RowProblem("out_of_range", column.name, rows, lambda _: cause) for column in model.encoding.inputs[:1]]


def _valid_rows(
    model: Model, frame: Frame, problems: list[RowProblem], later: list[RowProblem], refuse_invalid: bool
) -> tuple[Bools, InvalidRows]:
    """The rows that are scored, and the account of those that should have been."""
    valid = ~problem_rows(problems, frame.rows)
    for problem in later:  # name only a row's first cause, not what follows from it
        if np.count_nonzero(rows := problem.rows & valid):
            problems.append(replace(problem, rows=rows))
            valid &= ~rows
    scored = _rows_with_history(model, frame)
    if frame.eligible is not None:
        scored &= frame.eligible
    if not np.count_nonzero(scored & ~valid):
        return valid & scored, _ALL_VALID
    if refuse_invalid:
        refuse(
            [_advised(model, each) for each in problems], scored, "With on_invalid=null, such rows get null instead."
        )
    return valid & scored, InvalidRows.of(problems, scored, frame.rows_before)


def _advised(model: Model, problem: RowProblem) -> RowProblem:
    """No transform, such as lump(), can give a fit to a group that training never saw."""
    by = model.segments.columns if model.segments else ()
    if problem.code == "unknown_level" and any(column.name == problem.column for column in by):
        return replace(problem, advice="The model was fitted with `by`, so it scores only its `groups`.")
    return problem


def _rows_with_history(model: Model, frame: Frame) -> Bools:
    """A row whose series or time is unknown might be the history of any other, so nothing can be scored without it.

    That is not so of a row with no input at all, such as an erased one.
    """
    if model.encoding.lags and (unplaced := unplaced_rows(frame)):
        is_blank = np.all([frame.missing(column.name) for column in model.encoding.inputs], axis=0)
        refuse(unplaced, ~is_blank, "Under lag(), every row needs this column if any has it.")
    return frame.has_history(model.encoding.lags)


def _absent_values(
    model: Model, frame: Frame, transforms: Iterable[Transform], columns: Iterable[str]
) -> list[RowProblem]:
    """A cell that is no number has no value either, but is not called missing."""
    unreadable = {column: unreadable_cells(frame, column) for column in frame.unreadable}
    missing = [
        replace(problem, rows=problem.rows & ~unreadable[problem.column].rows)
        if problem.column in unreadable
        else problem
        for problem in missing_values(frame, transforms, columns)
    ]
    return [*missing, *(problem for column, problem in unreadable.items() if column in model.encoding.input_named)]
