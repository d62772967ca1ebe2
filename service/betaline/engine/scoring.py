"""Score new rows with a fitted model."""

from dataclasses import dataclass

import numpy as np

from betaline.caching import cached_property
from betaline.engine.arrays import Bools, Floats, Ints
from betaline.engine.design.builder import Design
from betaline.engine.design.frame import Frame
from betaline.engine.design.matrix import Matrix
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
)
from betaline.errors import Notice, quoted


@dataclass(frozen=True)
class Scores:
    """`eta` has shape (outputs, rows), and is NaN in the rows that are not `valid`."""

    model: Model
    design: Design
    offset: Floats | None
    eta: Floats
    valid: Bools
    notices: list[Notice]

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
    flaws = missing_values(frame, [*encoding.reads, *((name, 0) for name in roles.offsets)])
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
    notices = []
    if (invalid := scored & ~valid).any():
        if refuse_invalid:
            refuse(flaws, scored, "With on_invalid=null, such rows get null instead.")
        first = min((fault for flaw in flaws for fault in flaw.faults(scored)), key=lambda fault: fault.row or 0)
        cause = f"row {(first.row or 0) + frame.rows_before}, column {quoted(first.column)}: {first.message}"
        notices.append(Notice("invalid_rows", f"{invalid.sum()} row(s) got null. The first is {cause}."))
    valid &= scored
    eta[:, ~valid] = np.nan
    return Scores(model, design, offset, eta, valid, notices)
