"""Score new rows with a fitted model."""

from dataclasses import dataclass, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.arrays import Bools, Floats, Ints
from betaline.engine.design.builder import Design
from betaline.engine.design.frame import Frame
from betaline.engine.design.matrix import Matrix
from betaline.engine.invalid_rows import InvalidRows
from betaline.engine.links import class_scores, expected, probabilities
from betaline.engine.model import Model
from betaline.engine.screening import (
    Flaw,
    flawed_rows,
    invalid_exposures,
    missing_values,
    refuse,
    total_offset,
    undefined_terms,
    unknown_levels,
    unreadable_cells,
)


@dataclass(frozen=True)
class Scores:
    """`eta` has shape (outputs, rows), and is NaN in the rows that are not `valid`."""

    model: Model
    design: Design
    offset: Floats | None
    eta: Floats
    valid: Bools
    invalid: InvalidRows

    @cached_property
    def means(self) -> Floats:
        return expected(self.model.estimate.link, self.eta[0])

    @cached_property
    def probabilities(self) -> Floats | None:
        """Shape (classes, rows), in the order of the labels."""
        model = self.model
        if model.classes is None or model.estimate.link == "vote":
            return None
        return probabilities(model.estimate.link, self.eta, model.class_count)[model.classes.order]

    def class_positions(self, threshold: float = 0.5) -> Ints:
        """Each row's predicted class, as a position among the labels; -1 where it is not valid."""
        classes = self.model.classes
        assert classes is not None
        if classes.positive is not None and self.probabilities is not None:
            chosen = np.where(self.probabilities[classes.positive] >= threshold, classes.positive, 1 - classes.positive)
        else:
            scores = class_scores(self.model.estimate.link, self.eta, len(classes.labels))
            chosen = scores[classes.order].argmax(axis=0)
        return np.where(self.valid, chosen, -1)

    def centered(self, rows: slice) -> Matrix:
        return self.design.matrix(rows, self.model.estimate.center)


def score(model: Model, frame: Frame, *, refuse_invalid: bool) -> Scores:
    """Rows that only serve as history are never an error."""
    encoding, roles = model.encoding, model.recipe.roles
    flaws = _absent_values(frame, list(dict.fromkeys([*encoding.reads, *((name, 0) for name in roles.offsets)])))
    flaws += invalid_exposures(frame, roles)
    flaws += [unknown_levels(frame, column.name, column.levels) for column in encoding.inputs if column.levels]
    design = Design(model.layout, frame)
    offset = total_offset(frame, roles)
    eta = model.linear_predictor(design, offset)
    overflows = ~np.asarray(np.isfinite(np.exp(eta) if model.estimate.link == "log" else eta).all(axis=0))
    later = undefined_terms(design)
    if encoding.inputs:
        later.append(Flaw("out_of_range", encoding.inputs[0].name, overflows, lambda _: "the prediction overflows"))
    valid = ~flawed_rows(flaws, frame.rows)
    for flaw in later:  # name only a row's first cause, not what follows from it
        if (rows := flaw.rows & valid).any():
            flaws.append(Flaw(flaw.code, flaw.column, rows, flaw.describe))
            valid &= ~rows
    scored = np.arange(frame.rows) >= encoding.history
    invalid = InvalidRows()
    if (scored & ~valid).any():
        if refuse_invalid:
            refuse(flaws, scored, "With on_invalid=null, such rows get null instead.")
        invalid = InvalidRows.of(flaws, scored, frame.rows_before)
    valid &= scored
    eta[:, ~valid] = np.nan
    return Scores(model, design, offset, eta, valid, invalid)


def _absent_values(frame: Frame, reads: list[tuple[str, int]]) -> list[Flaw]:
    """A cell that is no number has no value either, but is not called missing."""
    unreadable = {column: unreadable_cells(frame, column) for column in frame.unreadable}
    missing = [
        replace(flaw, rows=flaw.rows & ~unreadable[flaw.column].rows) if flaw.column in unreadable else flaw
        for flaw in missing_values(frame, reads)
    ]
    return [*missing, *(unreadable[column] for column, _ in reads if column in unreadable)]
