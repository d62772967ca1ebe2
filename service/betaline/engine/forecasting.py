"""Forecasts: where a lagged target is missing, the model's own prediction stands in for it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from betaline.engine.arrays import Bools, Floats
from betaline.engine.design.expressions import lagged
from betaline.engine.design.frame import Frame
from betaline.engine.design.syntax import Call, Column, Expression, columns_of
from betaline.engine.model import Model
from betaline.engine.scoring import score
from betaline.errors import Notice, invalid, quoted

MAX_STEPS = 20_000

_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "sqrt": np.square,
    "C": np.asarray,
    "I": np.asarray,
}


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
    frame = replace(frame, numbers={**frame.numbers, name: values})
    for row in gaps.tolist():
        scores = score(model, frame.take(np.arange(row - encoding.history, row + 1)), refuse_invalid=False)
        if scores.valid[-1]:
            label = (
                model.classes.labels[scores.class_positions()[-1]]
                if model.classes and not model.classes.shares
                else None
            )
            predicted = scores.means[-1:] if label is None else np.array([label], dtype=float)
            values[row], filled[row] = _invert(encoding.specification.target, predicted, model)[0], True
    resting = np.logical_or.reduce([lagged(filled, lag, False) for lag in lags])
    message = f"{resting.sum()} row(s) rest on the model's own predictions of {quoted(name)}, and have no interval."
    return frame, resting, [Notice("forecast", message)] if resting.any() else []


def _invert(target: Expression, values: Floats, model: Model) -> Floats:
    """From the scale of the predictions to that of the target's column."""
    if isinstance(target, Column):
        return values
    if isinstance(target, Call) and target.function in _INVERSES:
        return _invert(target.operands[0], _INVERSES[target.function](values), model)
    if isinstance(target, Call) and target.function in ("center", "scale"):
        center, scale, _ = model.encoding.scalings[target.text]
        return _invert(target.operands[0], center + scale * values, model)
    detail = "Predictions cannot be fed back, as the target's transform has no inverse. Give the target in every row."
    raise invalid("missing_value", detail, field="data")
