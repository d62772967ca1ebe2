"""Forecasts: where a lagged target is missing, the model's own prediction stands in for it."""

from dataclasses import replace

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.transforms import NumberTransform
from betaline.engine.models.model import Model
from betaline.engine.models.scoring import Scores, score
from betaline.engine.numerics.allowance import expect_seconds
from betaline.engine.numerics.arrays import Bools, lagged
from betaline.engine.numerics.progress import checkpoint
from betaline.errors import Notice, invalid, quoted

MAX_STEPS = 20_000
_SECONDS_PER_STEP = 0.0002


def feed_back(model: Model, frame: Frame) -> tuple[Frame, Bools, list[Notice]]:
    """The frame with its gaps filled, and the rows whose predictions rest on a filled value."""
    encoding = model.encoding
    name = columns_of(encoding.specification.target)[0].name
    lags = [lag for column, lag in encoding.reads if column == name and lag]
    filled = np.zeros(frame.rows, dtype=bool)
    if not lags or name not in frame.numbers:
        return frame, filled, []
    values = frame.numbers[name].copy()
    gaps = encoding.history + np.flatnonzero(np.isnan(values[encoding.history : max(frame.rows - min(lags), 0)]))
    if len(gaps) > MAX_STEPS:
        raise invalid(
            "too_many_steps", f"A forecast may feed back at most {MAX_STEPS} rows.", field="data", column=name
        )
    expect_seconds(len(gaps) * _SECONDS_PER_STEP)
    frame = replace(frame, numbers={**frame.numbers, name: values})
    for row in gaps.tolist():
        checkpoint()
        scores = score(model, frame.take(np.arange(row - encoding.history, row + 1)), refuse_invalid=False)
        if scores.valid[-1]:
            values[row] = _in_own_units(scores)
            filled[row] = True
    resting = np.logical_or.reduce([lagged(filled, lag, False) for lag in lags])
    message = f"{resting.sum()} row(s) rest on the model's own predictions of {quoted(name)}, and have no interval."
    return frame, resting, [Notice("forecast", message)] if resting.any() else []


def _in_own_units(scores: Scores) -> float:
    """The last row's prediction, as the target's column would hold it."""
    model = scores.model
    if model.classes is None or model.classes.shares:
        predicted = scores.means[-1:]
    else:
        predicted = np.array(scores.classes(0.5).values()[-1:], dtype=float)
    target = model.encoding.target
    values = target.invert(predicted) if isinstance(target, NumberTransform) else predicted
    if values is None:
        detail = (
            "Predictions cannot be fed back, as the target's transform has no inverse. Give the target in every row."
        )
        raise invalid("missing_value", detail, field="data")
    return float(values[0])
