"""A thin sample of rows, which a pass can take from each partition as it goes by."""

from collections.abc import Sequence

import numpy as np

from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.numerics.arrays import Bools, Ints

_LEAST_ROWS = 16_000
_LEAST_SAMPLED = 4000
_LEAST_TYPICAL = 255
_MOST_SAMPLED = 150_000
_MOST_CELLS = 4_000_000


def one_in_each(stride: int, rows: int) -> Ints:
    """One random position from every `stride` rows, so that neither sorted nor periodic rows bias them."""
    starts = np.arange(0, rows, stride)
    positions = starts + np.random.default_rng(0).integers(stride, size=len(starts))
    return positions[positions < rows]


def sampling_stride(rows: int, columns: int) -> int | None:
    """The n for which one row in every n of a streamed table is sampled. None if the table is too small to need it."""
    count = min(max(rows // 20, _LEAST_SAMPLED), _MOST_SAMPLED, _MOST_CELLS // columns)
    return -(-rows // count) if rows >= _LEAST_ROWS else None


def thinned(frame: Frame, used: Bools, stride: int) -> Frame:
    """One in every `stride` rows in use, with only the labels that those have."""
    rows = np.flatnonzero(used)
    taken = frame.take(rows[one_in_each(stride, len(rows))])
    categories = {name: Categorical.of(column.values()) for name, column in taken.categories.items()}
    return Frame(taken.rows, taken.numbers, categories)


def stacked(frames: Sequence[Frame]) -> Frame | None:
    """The rows of all the frames. None if they are too few to be typical, or differ in their columns' types."""
    layouts = {(frozenset(frame.numbers), frozenset(frame.categories)) for frame in frames}
    if len(layouts) != 1 or sum(frame.rows for frame in frames) < _LEAST_TYPICAL:
        return None
    first = frames[0]
    return Frame(
        sum(frame.rows for frame in frames),
        {name: np.concatenate([frame.numbers[name] for frame in frames]) for name in first.numbers},
        {
            name: Categorical.of(value for frame in frames for value in frame.categories[name].values())
            for name in first.categories
        },
    )
