"""Where each row stands: in which series, and at which period. Lags and Newey-West errors follow this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import ErrorLocation, InvalidInputError, invalid, listing, quoted


@dataclass(frozen=True)
class Ordering:
    """`time` names the column that orders the rows, and `panel` the columns that tell one series from another.

    Without a `time`, the rows of a series are in order as they stand. `panel` is None if it was not stated, and empty
    if there is known to be one series.
    """

    time: str | None = None
    panel: tuple[str, ...] | None = None

    @classmethod
    def of(cls, time: str | None, panel: str | Sequence[str] | None) -> "Ordering":
        """The ordering that a request's `time` and `panel` give."""
        ordering = cls(time, None if panel is None else (panel,) if isinstance(panel, str) else tuple(panel))
        if len(set(ordering.columns)) < len(ordering.columns):
            raise invalid("invalid_request", "`time` and `panel` must name different columns.", field="panel")
        return ordering

    def stated(self) -> dict[str, Any]:
        """The ordering as the fields of a request."""
        return {"time": self.time, "panel": None if self.panel is None else list(self.panel)}

    @property
    def columns(self) -> list[str]:
        return [*([] if self.time is None else [self.time]), *(self.panel or ())]

    def among(self, is_present: Callable[[str], object]) -> "Ordering":
        """With only the columns that a table has."""
        time = self.time if self.time is not None and is_present(self.time) else None
        return Ordering(time, self.panel and tuple(filter(is_present, self.panel)))


@dataclass(frozen=True)
class Timeline:
    """`times` are the values of the column `time`, with NaN if missing. `panel` holds codes, with -1 if missing.

    The periods are the distinct times of all the series together. If `counts_periods`, the times are their numbers.
    """

    rows: int
    time: str | None = None
    times: Floats | None = None
    panel: Mapping[str, Ints] = field(default_factory=dict)
    counts_periods: bool = False
    are_dates: bool = False  # whether the times are seconds since 1970
    _earlier: dict[int, Ints] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def missing(self) -> dict[str, Bools]:
        """The rows that lack a value, for each column in which some do."""
        found = {name: codes < 0 for name, codes in self.panel.items()}
        if self.time is not None and self.times is not None:
            found[self.time] = np.isnan(self.times)
        return {name: rows for name, rows in found.items() if rows.any()}

    @cached_property
    def placed(self) -> Bools:
        """The rows whose series and time are known."""
        return np.asarray(~np.any([np.zeros(self.rows, dtype=bool), *self.missing.values()], axis=0))

    @cached_property
    def series(self) -> Ints:
        """A number for each row's series, (rows,)."""
        series = np.zeros(self.rows, dtype=np.int64)
        for at, codes in enumerate(self.panel.values()):
            series = series * (int(codes.max(initial=0)) + 2) + codes + 1
            if at:
                series = np.unique(series, return_inverse=True)[1]
        return series

    @cached_property
    def periods(self) -> Ints:
        """The number of each row's period, from 0: (rows,)."""
        if self.times is not None and not self.counts_periods and (np.diff(self.times) > 0).all():
            return np.arange(self.rows)
        if self.times is not None:
            return self.times.astype(np.int64) if self.counts_periods else np.unique(self.times, return_inverse=True)[1]
        order = np.argsort(self.series, kind="stable")
        in_order = self.series[order]
        periods = np.empty(self.rows, dtype=np.int64)
        periods[order] = np.arange(self.rows) - np.searchsorted(in_order, in_order)
        return periods

    @cached_property
    def _slots(self) -> Ints:
        """One number for each row's series and period, which rises by 1 from a period to the next."""
        return self.series * (int(self.periods.max(initial=0)) + 1) + self.periods

    @cached_property
    def order(self) -> Ints:
        """The positions of the placed rows: series by series, and oldest first."""
        placed = np.flatnonzero(self.placed)
        return placed[np.argsort(self._slots[placed], kind="stable")]

    @cached_property
    def repeat(self) -> tuple[int, int] | None:
        """The positions of two rows that have the same series and time, if there are any."""
        same = np.flatnonzero(np.diff(self._slots[self.order]) == 0)
        return (int(self.order[same[0]]), int(self.order[same[0] + 1])) if len(same) else None

    def refuse_repeats(self, positions: Ints | None = None) -> None:
        """`positions` say where the rows stand in the caller's table, if they are only some of it."""
        if self.repeat is None:
            return
        first, second = (1 + (row if positions is None else int(positions[row])) for row in self.repeat)
        within = f" within one series of {listing(list(self.panel))}" if self.panel else ""
        detail = (
            f"Rows {first} and {second} have the same {quoted(self.time)}{within}, so neither is the earlier. If the "
            "table holds several series, name the columns that tell them apart in the fit's `panel`, and send them. "
            "Otherwise remove the repeat, or name a finer `time`."
        )
        raise InvalidInputError("repeated_time", detail, [ErrorLocation(detail, "panel", self.time, second)])

    def earlier(self, lag: int) -> Ints:
        """The position of the row of the same series `lag` periods before each row, or -1 if there is none: (rows,)."""
        if lag not in self._earlier:
            self.refuse_repeats()
            slots = self._slots[self.order]
            at = np.searchsorted(slots, slots - lag)
            found = (slots[at] == slots - lag) & (self.periods[self.order] >= lag)
            positions = np.full(self.rows, -1)
            positions[self.order[found]] = self.order[at[found]]
            self._earlier[lag] = positions
        return self._earlier[lag]

    def follow_a_gap(self, lags: Sequence[int]) -> Bools:
        """The rows whose series began long enough ago for each of the `lags`, but lacks the period of one of them."""
        series = self.series[self.order]
        periods = self.periods[self.order]
        is_late = np.zeros(self.rows, dtype=bool)
        is_late[self.order] = periods - periods[np.searchsorted(series, series)] >= max(lags)
        return np.asarray(is_late & np.any([self.earlier(lag) < 0 for lag in lags], axis=0))

    def steps(self, longest: int) -> Ints:
        """The periods from each row in `order` to the next, at most `longest`, which is also that between series."""
        within = np.minimum(np.diff(self.periods[self.order]), longest)
        return np.where(np.diff(self.series[self.order]) == 0, within, longest)

    def take(self, rows: Ints) -> "Timeline":
        """Some placed rows, each of which keeps its period."""
        panel = {name: codes[rows] for name, codes in self.panel.items()}
        return Timeline(len(rows), self.time, self.periods[rows].astype(float), panel, counts_periods=True)

    def among(self, rows: Ints) -> "Timeline":
        """The timeline of a table that has only these rows. A period that none of them has no longer counts."""
        panel = {name: codes[rows] for name, codes in self.panel.items()}
        return Timeline(len(rows), self.time, None if self.times is None else self.times[rows], panel)
