"""Learn from training rows what an encoding needs: each input's type, levels and range, and what transforms keep."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from betaline.engine.data.frame import Input, merged_levels
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.syntax import Variable
from betaline.engine.formula.transforms import Learner, TrainingRows, Transform
from betaline.engine.formula.variables import ColumnUse


def learn_inputs(uses: Sequence[ColumnUse], rows: TrainingRows) -> tuple[Input, ...]:
    """Each input's type, levels and range in one partition, which must have a row in use."""
    by_column: dict[str, list[ColumnUse]] = {}
    for use in uses:
        by_column.setdefault(use.name, []).append(use)
    every_row = bool(rows.used.all())
    return tuple(_learn_input(name, its_uses, rows, every_row) for name, its_uses in by_column.items())


def _learn_input(name: str, uses: list[ColumnUse], rows: TrainingRows, every_row: bool) -> Input:
    frame = rows.frame
    is_number = name in frame.numbers and any(use.type in (None, "number") for use in uses)
    as_category = [use for use in uses if use.type == "category" or (use.type is None and not is_number)]
    levels = as_category[-1].levels if as_category else None
    if any(use.levels is None for use in as_category):
        lags = {use.lag for use in as_category}
        levels = frame.categories[name].levels(rows.used if 0 in lags else frame.read_by(rows.used, lags))
    if not is_number:
        return Input(name, "text" if levels is None else "category", levels)
    if every_row and not np.isnan(frame.bounds[name][0]):
        return Input(name, "number", levels, *frame.bounds[name])
    read = frame.read_by(rows.used, {use.lag for use in uses})
    values = frame.numbers[name] if every_row else frame.numbers[name][read]
    low = float(np.fmin.reduce(values))
    if np.isnan(low):  # every value is missing
        return Input(name, "number", levels)
    return Input(name, "number", levels, low, float(np.fmax.reduce(values)))


def merge_inputs(first: Input, second: Input) -> Input:
    """One column's levels and range over two partitions."""
    if first.levels is not None and second.levels is not None and first.levels != second.levels:
        first = replace(first, levels=merged_levels(first.levels, second.levels))
    if second.low is None or second.high is None:
        return first
    if first.low is None or first.high is None:
        return replace(first, low=second.low, high=second.high)
    return replace(first, low=min(first.low, second.low), high=max(first.high, second.high))


def learn_transforms(
    encoding: Encoding, variables: Sequence[Variable], summarize: Callable[[list[Learner]], list[Any]]
) -> Encoding:
    """Learns in rounds, as a transform inside another must be learnt first. `summarize` is one pass over the rows."""
    while ready := {each.call.text: each for variable in variables for each in _ready(encoding.transform(variable))}:
        summaries = summarize(list(ready.values()))
        learnt = {text: each.conclude(summary) for (text, each), summary in zip(ready.items(), summaries, strict=True)}
        encoding = replace(encoding, learnt={**encoding.learnt, **learnt})
    return encoding


def _ready(transform: Transform) -> Iterator[Learner]:
    """The transforms in this tree that have yet to learn, but whose operands have finished learning."""
    inner = [each for operand in transform.operands for each in _ready(operand)]
    yield from inner
    if not inner and isinstance(transform, Learner) and not transform.is_learnt:
        yield transform
