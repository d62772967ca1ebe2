"""Warnings about rows that a model scores, but whose scores it cannot vouch for."""

import numpy as np

from betaline.engine.fitting.estimate import Estimate
from betaline.engine.fitting.overdispersion import excess_dispersion
from betaline.engine.formula.design import Design
from betaline.engine.models.estimability import centered
from betaline.engine.models.model import Model, row_spans
from betaline.engine.models.scoring import Scores
from betaline.engine.models.segments import rows_by_group
from betaline.engine.numerics.arrays import Bools
from betaline.engine.numerics.matrix import Matrix
from betaline.errors import Notice, RowCountNotice, quoted

# Separating directions have unit length among columns of unit size, so they move a row by far more, or not at all.
_LEAST_MOVEMENT = 1e-5


def extrapolated(scores: Scores) -> tuple[Bools, list[Notice]]:
    """Rows with a value outside the training range."""
    frame = scores.design.frame
    encoding = scores.model.encoding
    rows = np.zeros(frame.rows, dtype=bool)
    places = []
    for name, lag in encoding.reads if scores.unusual else ():
        if name not in scores.unusual or (column := encoding.input_named[name]).low is None or column.high is None:
            continue
        values = frame.numbers[name]
        outside = (values < column.low) | (values > column.high)
        outside = (frame.lagged(outside, lag, False) if lag else outside) & scores.valid
        if np.count_nonzero(outside):
            rows |= outside
            places.append(f"{quoted(column.name)} ({column.low:g} to {column.high:g})")
    if not places:
        return rows, []
    ranges = ", ".join(dict.fromkeys(places[:10]))
    message = f"{np.count_nonzero(rows)} row(s) lie outside the training range of {ranges}."
    return rows, [RowCountNotice("extrapolation", message)]


def separated(model: Model, design: Design, among: Bools) -> list[Notice]:
    """Rows whose scores would go on moving if the search for a separated fit went on."""
    if not model.is_separated:
        return []
    rows = np.flatnonzero(_moving(model, design) & among)
    if not len(rows):
        return []
    message = (
        f"{len(rows)} row(s), the first being row {rows[0] + 1 + design.frame.rows_before}, rest on terms that have "
        "no finite estimate, so their scores are only where the search stopped. Refit with a small `penalty`, or "
        "merge rare levels."
    )
    return [RowCountNotice("separation", message)]


def _moving(model: Model, design: Design) -> Bools:
    moving = np.zeros(design.frame.rows, dtype=bool)
    if (segments := model.segments) is not None:
        groups = segments.of(design.frame)
        for group, rows in rows_by_group(groups, np.flatnonzero(segments.is_separated[groups])):
            estimate = segments.singles[group]
            for span in row_spans(len(rows)):
                moving[rows[span]] = _moves(design.matrix(rows[span], estimate.center), estimate)
    elif model.estimate.separating_directions is not None:
        for span in row_spans(design.frame.rows):
            moving[span] = _moves(centered(model, design, span), model.estimate)
    return moving


def _moves(x: Matrix, estimate: Estimate) -> Bools:
    assert estimate.separating_directions is not None
    return np.asarray((np.abs(x.times(estimate.separating_directions)) > _LEAST_MOVEMENT).any(axis=0))


def overdispersed(model: Model, figures: str) -> list[Notice]:
    """Warns that the counts vary more than the model allows, so that the named `figures` are too narrow."""
    glm = model.predictor.glm
    if glm is None or not (glm.distribution.has_poisson_variance or glm.distribution.is_widened) or not model.rows:
        return []
    dispersion = excess_dispersion(model.estimate.statistics, model.rows.used)
    if dispersion is None:
        return []
    seen = f"The training counts varied {dispersion:.3g} times as much as a Poisson's would, so the {figures}"
    if glm.distribution.is_widened:
        return [Notice("overdispersion", f"{seen} allow for that, as under dispersion=estimated.")]
    message = (
        f"{seen} understate the uncertainty. The expected counts still hold. For these figures, refit without "
        "dispersion=fixed, or with family=negative_binomial."
    )
    return [Notice("overdispersion", message)]


def transformed_target(model: Model) -> list[Notice]:
    scale = model.prediction_scale
    if scale is None or model.classes is not None:
        return []
    return [Notice("transformed_target", f"The predictions are of {quoted(scale)}, not transformed back.")]
