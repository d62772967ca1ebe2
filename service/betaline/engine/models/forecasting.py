"""Forecasts: where a lagged target is missing, the model's own prediction stands in for it."""

from dataclasses import replace

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.transforms import NumberTransform
from betaline.engine.models.scoring import Scorer, Scores
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import Notice, invalid, quoted
from betaline.runtime.allowance import expect_seconds
from betaline.runtime.progress import checkpoint

MAX_STEPS = 20_000
_SECONDS_PER_STEP = 0.0002


def feed_back(scorer: Scorer, frame: Frame) -> tuple[Frame, Bools, list[Notice]]:
    """The frame with its gaps filled, and the rows whose predictions rest on a filled value."""
    encoding = scorer.model.encoding
    name = columns_of(encoding.specification.target)[0].name
    lags = [lag for column, lag in encoding.reads if column == name and lag]
    filled = np.zeros(frame.rows, dtype=bool)
    if not lags or name not in frame.numbers:
        return frame, filled, []
    values = frame.numbers[name].copy()
    awaited = frame.read_by(np.ones(frame.rows, dtype=bool), lags)
    gaps = np.flatnonzero(np.isnan(values) & awaited & frame.has_history(encoding.lags))
    # A step fills one period in every series at once.
    periods = gaps if frame.timeline is None else frame.timeline.periods[gaps]
    order = np.argsort(periods, kind="stable")
    starts = np.unique(periods[order], return_index=True)[1]
    if len(starts) > MAX_STEPS:
        raise invalid(
            "too_many_steps", f"A forecast may feed back at most {MAX_STEPS} periods.", field="data", column=name
        )
    expect_seconds(len(starts) * _SECONDS_PER_STEP)
    frame = replace(frame, numbers={**frame.numbers, name: values})
    for rows in np.split(gaps[order], starts)[1:]:
        checkpoint()
        recent, at = frame.with_history(rows, encoding.lags)
        scores = scorer.score(recent, refuse_invalid=False)
        if (valid := scores.valid[at]).any():
            values[rows[valid]] = _in_own_units(scores, at[valid])
            filled[rows[valid]] = True
    resting = np.logical_or.reduce([frame.lagged(filled, lag, False) for lag in lags])
    message = f"{resting.sum()} row(s) rest on the model's own predictions of {quoted(name)}, and have no interval."
    return frame, resting, [Notice("forecast", message)] if resting.any() else []


def _in_own_units(scores: Scores, rows: Ints) -> Floats:
    """These rows' predictions, as the target's column would hold them."""
    model = scores.model
    if model.classes is None or model.classes.shares:
        predicted = scores.means[rows]
    else:
        predicted = np.array(scores.classes(0.5).values(), dtype=float)[rows]
    target = model.encoding.target
    values = target.invert(predicted) if isinstance(target, NumberTransform) else predicted
    if values is None:
        detail = (
            "Predictions cannot be fed back, as the target's transform has no inverse. Give the target in every row."
        )
        raise invalid("missing_value", detail, field="data")
    return values
