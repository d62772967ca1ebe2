"""Windows over a calendar of returns, and sums over all of them at once."""

from dataclasses import dataclass, replace
from math import gcd

import numpy as np

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.calendars import Frequency, period_of
from betaline.engine.risk.options import RiskOptions
from betaline.errors import invalid

_FREQUENCY: dict[str, Frequency] = {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Windows:
    """`edges` cut the returns into segments. A window is `span` segments from one of `firsts`, or all up to there."""

    edges: Ints
    span: int
    firsts: Ints
    expanding: bool = False
    nominal_size: int | None = None  # where the windows' own sizes do not tell it

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def stops(self) -> Ints:
        """The position after each window's last return."""
        return self.edges[self.firsts + self.span]

    @cached_property
    def starts(self) -> Ints:
        """The position of each window's first return."""
        return self.edges[np.zeros_like(self.firsts) if self.expanding else self.firsts]

    @property
    def nominal_sizes(self) -> Ints:
        """What the fewest observations allowed is a share of. A calendar window cut short counts as a whole one."""
        if self.nominal_size is not None:
            return np.full(len(self), self.nominal_size)
        sizes = self.stops - self.edges[self.firsts]
        whole = int(np.median(sizes[1:-1])) if len(sizes) > 2 else sizes.max()
        sizes[[0, -1]] = np.maximum(sizes[[0, -1]], whole)
        return sizes

    def unused(self, returns: int) -> int:
        """How many of this many returns lie in no window."""
        marks = np.bincount(self.starts, minlength=returns + 1) - np.bincount(self.stops, minlength=returns + 1)
        return int((np.cumsum(marks)[:-1] == 0).sum())

    def sum(self, values: Floats) -> Floats:
        """Σvₜ over each window: from (…, dates) to (…, windows).

        Each sum adds its own window's values and no others. A difference of running totals would be simpler,
        but one wild value would then cost every later window its digits.
        """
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
    lead = values.shape[:-1]
    length = values.shape[-1]
    blocks = length // span
    whole = values[..., : blocks * span].reshape(*lead, blocks, span)
    sums = np.empty_like(whole)
    np.cumsum(whole[..., ::-1], axis=-1, out=sums[..., ::-1])
    sums[..., :-1, 1:] += np.cumsum(whole[..., 1:, :-1], axis=-1)
    rest = values[..., blocks * span :]
    sums[..., -1, 1 : 1 + rest.shape[-1]] += np.cumsum(rest, axis=-1)
    return sums.reshape(*lead, -1)[..., : length - span + 1]


def make_windows(days: Ints, options: RiskOptions, *, dated: bool = True) -> Windows:
    """The windows that `window`, `step`, `expanding` and `anchor` describe, over returns on these `days`."""
    window = options.window
    count = len(days)
    if not dated and (window in _MONTHS or options.step in _MONTHS):
        raise invalid("dates_missing", "Calendar windows need dated series.", field="window")
    if window == "all":
        if options.step is not None or options.expanding:
            raise invalid("invalid_request", "`step` and `expanding` need a `window` other than all.", field="window")
        return Windows(np.array([0, count]), 1, np.array([0]))
    step = options.step or window
    if isinstance(window, str):
        if isinstance(step, int) or _MONTHS[step] > _MONTHS[window]:
            detail = f"A window of a {window} moves by a calendar period no longer than itself, such as step=month."
            raise invalid("invalid_request", detail, field="step")
        edges = _period_edges(days, step)
        span = _MONTHS[window] // _MONTHS[step]
        if len(edges) <= span:
            raise invalid("too_little_data", f"The {count} returns do not fill a {window}.", field="window")
        return Windows(edges, span, np.arange(len(edges) - span), options.expanding)
    if count < window:
        detail = f"A window of {window} returns needs more data: there are {count}. Shorten `window`, or set it to all."
        raise invalid("too_little_data", detail, field="window")
    if isinstance(step, str):
        stops = _period_edges(days, step)
        return Windows(np.arange(count + 1), window, stops[stops >= window] - window, options.expanding)
    leftover = (count - window) % step
    segment = gcd(window, step)  # the longest that every window is a whole number of
    edges = np.arange(0, count - leftover + 1, segment) + (leftover if options.anchor == "end" else 0)
    span = window // segment
    return Windows(edges, span, np.arange(0, len(edges) - span, step // segment), options.expanding)


def last_window(days: Ints, options: RiskOptions, *, dated: bool) -> tuple[int, Windows]:
    """The position at which the window that ends on the last of `days` starts; and that window, counted from there."""
    every = make_windows(days, replace(options, anchor="end"), dated=dated)
    first = int(every.starts[-1])
    return first, Windows(np.array([0, len(days) - first]), 1, np.array([0]), False, int(every.nominal_sizes[-1]))


def min_observations(windows: Windows, options: RiskOptions, coefficients: int) -> Ints:
    """The returns that each window needs: by default ¾ of it, or ¼ on one side, and at least 3.

    They are always more than the coefficients.
    """
    share = 0 if options.window == "all" else 0.25 if options.side else 0.75
    needed: Ints = np.maximum(np.ceil(share * windows.nominal_sizes).astype(int), 3)
    if options.min_observations is not None:
        needed[:] = options.min_observations
    needed = np.maximum(needed, coefficients + 1)
    longest = int((windows.stops - windows.starts).max())
    if longest < needed.min():
        detail = f"A fit needs {needed.min()} returns, but the longest window has {longest}."
        if options.has_one_window and options.window in _MONTHS:
            detail += f" It is the {options.window} to date. Give `window` in returns, or lower `min_observations`."
        field = "window" if options.min_observations is None else "min_observations"
        raise invalid("too_little_data", detail, field=field)
    return needed


def _period_edges(days: Ints, period: str) -> Ints:
    return np.concatenate([[0], np.flatnonzero(np.diff(period_of(days, _FREQUENCY[period]))) + 1, [len(days)]])
