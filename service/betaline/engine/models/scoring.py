"""Score new rows with a fitted model."""

from dataclasses import dataclass, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.formula.design import Design
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.models.estimability import not_estimable
from betaline.engine.models.invalid_rows import InvalidRows
from betaline.engine.models.model import Model
from betaline.engine.models.row_checks import (
    invalid_exposures,
    missing_values,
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


@dataclass(frozen=True)
class Scores:
    """`values` are the predictor's scores with any offset, (outputs, rows), and NaN in rows that are not `valid`."""

    model: Model
    design: Design
    offset: Floats | None
    values: Floats
    valid: Bools
    invalid: InvalidRows
    notices: tuple[Notice, ...] = ()

    @cached_property
    def means(self) -> Floats:
        return self.model.predictor.means(self.values)

    @cached_property
    def probabilities(self) -> Floats | None:
        return probabilities_by_label(self.model, self.values)

    def classes(self, threshold: float) -> Categorical:
        assert self.model.classes is not None
        chosen = chosen_classes(self.model, self.values, self.probabilities, threshold)
        return Categorical(np.where(self.valid, chosen, -1), self.model.classes.labels)

    def centered(self, rows: slice) -> Matrix:
        return self.design.matrix(rows, self.model.estimate.center)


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
        return np.where(probabilities[classes.positive] >= threshold, classes.positive, 1 - classes.positive)
    return np.asarray(model.predictor.class_scores(scores)[classes.order].argmax(axis=0))


def score(model: Model, frame: Frame, *, refuse_invalid: bool) -> Scores:
    """Rows that only serve as history, or that a filter has left out, are not scored and are never an error."""
    encoding = model.encoding
    roles = model.recipe.roles
    problems = _absent_values(model, frame)
    problems += invalid_exposures(frame, roles)
    refused, doubtful = term_problems(encoding, frame)
    problems += refused
    design = Design(model.plan, frame)
    offset = total_offset(frame, roles, encoding)
    eta = model.scores(design, offset)
    overflows = ~model.predictor.in_range(eta)
    later = undefined_terms(design) + not_estimable(model, design)
    if encoding.inputs:
        cause = "the prediction overflows" if model.predictor.takes_any_score else "the link gives no valid mean here"
        later.append(RowProblem("out_of_range", encoding.inputs[0].name, overflows, lambda _: cause))
    valid = ~problem_rows(problems, frame.rows)
    for problem in later:  # name only a row's first cause, not what follows from it
        if (rows := problem.rows & valid).any():
            problems.append(replace(problem, rows=rows))
            valid &= ~rows
    scored = _rows_with_history(model, frame)
    if frame.eligible is not None:
        scored &= frame.eligible
    invalid = InvalidRows()
    if (scored & ~valid).any():
        if refuse_invalid:
            refuse(problems, scored, "With on_invalid=null, such rows get null instead.")
        invalid = InvalidRows.of(problems, scored, frame.rows_before)
    valid &= scored
    eta[:, ~valid] = np.nan
    return Scores(model, design, offset, eta, valid, invalid, tuple(warnings_of(doubtful, valid, frame.rows_before)))


def _rows_with_history(model: Model, frame: Frame) -> Bools:
    """A row whose series or time is unknown might be the history of any other, so nothing can be scored without it.

    That is not so of a row with no input at all, such as an erased one.
    """
    if model.encoding.lags and (unplaced := unplaced_rows(frame)):
        is_blank = np.all([frame.missing(column.name) for column in model.encoding.inputs], axis=0)
        refuse(unplaced, ~is_blank, "Under lag(), every row needs this column if any has it.")
    return frame.has_history(model.encoding.lags)


def _absent_values(model: Model, frame: Frame) -> list[RowProblem]:
    """A cell that is no number has no value either, but is not called missing."""
    unreadable = {column: unreadable_cells(frame, column) for column in frame.unreadable}
    missing = [
        replace(problem, rows=problem.rows & ~unreadable[problem.column].rows)
        if problem.column in unreadable
        else problem
        for problem in missing_values(frame, model.encoding.transforms.values(), model.recipe.roles.offsets)
    ]
    return [*missing, *(problem for column, problem in unreadable.items() if column in model.encoding.input_named)]
