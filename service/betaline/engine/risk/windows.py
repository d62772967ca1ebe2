"""Windows over a calendar of returns, and sums over all of them at once."""

from dataclasses import dataclass
from math import gcd
from typing import Literal

import numpy as np

from betaline.caching import cached_property
from betaline.engine.arrays import Floats, Ints
from betaline.engine.risk.calendars import Frequency, period_of
from betaline.errors import invalid

Period = Literal["month", "quarter", "year"]

_FREQUENCY: dict[str, Frequency] = {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Windows:
    """`edges` cut the returns into segments. A window is `span` segments from one of `firsts`, or all up to there."""

    edges: Ints
    span: int
    firsts: Ints
    expanding: bool = False

    @cached_property
    def stops(self) -> Ints:
        return self.edges[self.firsts + self.span]

    @cached_property
    def starts(self) -> Ints:
        return self.edges[np.zeros_like(self.firsts) if self.expanding else self.firsts]

    @property
    def nominal_sizes(self) -> Ints:
        """What the fewest observations allowed is a share of. A calendar window cut short counts as a whole one."""
        sizes = self.stops - self.edges[self.firsts]
        whole = int(np.median(sizes[1:-1])) if len(sizes) > 2 else sizes.max()
        sizes[[0, -1]] = np.maximum(sizes[[0, -1]], whole)
        return sizes

    def unused(self, returns: int) -> int:
        marks = np.bincount(self.starts, minlength=returns + 1) - np.bincount(self.stops, minlength=returns + 1)
        return int((np.cumsum(marks)[:-1] == 0).sum())

    def sum(self, values: Floats) -> Floats:
        """Along the last axis. Each sum adds its own window's values and no others, so a wild one spoils no more."""
        values = values[..., self.edges[0] : self.edges[-1]]
        if values.shape[-1] > len(self.edges) - 1:
            values = np.add.reduceat(values, self.edges[:-1] - self.edges[0], axis=-1)
        if self.expanding:
            sums = np.cumsum(values, axis=-1)[..., self.span - 1 :]
        else:
            sums = values if self.span == 1 else _sliding_sums(values, self.span)
        return sums if sums.shape[-1] == len(self.firsts) else sums[..., self.firsts]


def _sliding_sums(values: Floats, span: int) -> Floats:
    """Cut into blocks of one span: any window is then the tail of one block and the head of the next."""
    *lead, length = values.shape
    blocks = length // span
    whole = values[..., : blocks * span].reshape(*lead, blocks, span)
    sums = np.empty_like(whole)
    np.cumsum(whole[..., ::-1], axis=-1, out=sums[..., ::-1])
    sums[..., :-1, 1:] += np.cumsum(whole[..., 1:, :-1], axis=-1)
    rest = values[..., blocks * span :]
    sums[..., -1, 1 : 1 + rest.shape[-1]] += np.cumsum(rest, axis=-1)
    return sums.reshape(*lead, -1)[..., : length - span + 1]


def make_windows(
    days: Ints,
    window: int | Period | Literal["all"],
    step: int | Period | None,
    *,
    expanding: bool,
    anchor: Literal["start", "end"],
) -> Windows:
    count = len(days)
    if window == "all":
        if step is not None or expanding:
            raise invalid("invalid_request", "`step` and `expanding` need a `window` other than all.", field="window")
        return Windows(np.array([0, count]), 1, np.array([0]))
    step = window if step is None else step
    if isinstance(window, str):
        if isinstance(step, int) or _MONTHS[step] > _MONTHS[window]:
            detail = f"A window of a {window} moves by a calendar period no longer than itself, such as step=month."
            raise invalid("invalid_request", detail, field="step")
        edges, span = _period_edges(days, step), _MONTHS[window] // _MONTHS[step]
        if len(edges) <= span:
            raise invalid("too_little_data", f"The {count} returns do not fill a {window}.", field="window")
        return Windows(edges, span, np.arange(len(edges) - span), expanding)
    if count < window:
        detail = f"A window of {window} returns needs more data: there are {count}. Shorten `window`, or set it to all."
        raise invalid("too_little_data", detail, field="window")
    if isinstance(step, str):
        stops = _period_edges(days, step)
        return Windows(np.arange(count + 1), window, stops[stops >= window] - window, expanding)
    leftover, size = (count - window) % step, gcd(window, step)
    edges = np.arange(0, count - leftover + 1, size) + (leftover if anchor == "end" else 0)
    return Windows(edges, window // size, np.arange(0, len(edges) - window // size, step // size), expanding)


def _period_edges(days: Ints, period: str) -> Ints:
    return np.concatenate([[0], np.flatnonzero(np.diff(period_of(days, _FREQUENCY[period]))) + 1, [len(days)]])
