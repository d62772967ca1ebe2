"""Named arrays as a frame, for callers that have no table to read."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from betaline.engine.data.frame import Categorical, ColumnNeeds, Frame
from betaline.engine.numerics.arrays import Floats
from betaline.errors import invalid, listing, quoted

NamedArrays: TypeAlias = Mapping[str, ArrayLike]

_SECOND = np.timedelta64(1, "s")


def frame_of(arrays: NamedArrays, needs: ColumnNeeds) -> Frame:
    """None and NaN are missing. Where a formula leaves it open, a column of a numeric dtype is a number."""
    if absent := [name for name in needs.types if name not in arrays]:
        raise invalid("unknown_column", f"There is no column {listing(absent)}.", column=absent[0])
    columns = {name: np.asarray(arrays[name]) for name in needs.types or arrays}
    shapes = {values.shape for values in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        raise invalid("invalid_table", "The columns must have one dimension, and the same length.", field="data")
    numbers: dict[str, Floats] = {}
    categories: dict[str, Categorical] = {}
    times = None
    for name, types in needs.types.items():
        values = columns[name]
        if "time" in types:
            times = (values - np.datetime64(0, "s")) / _SECOND if values.dtype.kind == "M" else _numbers(name, values)
        if types == {"time"}:
            continue
        is_number = "number" in types or (None in types and values.dtype.kind in "iuf")
        if is_number:
            numbers[name] = _numbers(name, values)
        if not is_number or types & {"category", "text"}:
            categories[name] = Categorical.of(None if value != value else value for value in values.tolist())
    return Frame(shape[0], numbers, categories, timeline=needs.timeline(shape[0], times, categories))


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise invalid("not_a_number", f"{quoted(name)} must hold numbers.", column=name) from None
