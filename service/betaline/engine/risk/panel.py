"""The returns of assets and of the market on one calendar."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.calendars import PERIODS_PER_YEAR, Frequency, iso, never_closes
from betaline.engine.risk.series import Series
from betaline.errors import Notice, invalid


@dataclass(frozen=True)
class Panel:
    """`assets` is (assets, dates). `history` is the factors' returns, from their first date to the panel's last.

    For Dimson's leads, it goes on for `ahead` more dates.
    """

    names: list[str]
    days: Ints
    assets: Floats
    history: Series
    frequency: Frequency
    market: Series  # as it was given, on its trading days
    end: int | None  # the last day that was asked for
    incomplete_periods: int = 0
    returns_compounded: int = 0
    notices: tuple[Notice, ...] = ()
    ahead: int = 0

    @property
    def dated(self) -> bool:
        return self.market.dated

    @property
    def dates(self) -> NDArray[np.datetime64] | Ints:
        return self.days.astype("datetime64[D]") if self.dated else self.days

    @property
    def factor_names(self) -> list[str]:
        return list(self.market.names)

    @property
    def in_history(self) -> slice:
        """Where the panel's dates are among those of its history."""
        stop = len(self.history.days) - self.ahead
        return slice(stop - len(self.days), stop)

    @property
    def factors(self) -> Floats:
        """The factors' returns on the panel's dates: (factors, dates)."""
        return self.history.values[:, self.in_history]

    @property
    def periods_per_year(self) -> int | None:
        if self.frequency == "daily" and self.dated and never_closes(self.market.days):
            return 365
        return PERIODS_PER_YEAR.get(self.frequency)

    def date(self, position: int) -> str | int:
        """As a response writes it: YYYY-MM-DD, or a row's number."""
        return iso(self.days[position]) if self.dated else int(self.days[position])

    def between(self, first: int | None, last: int | None, leads: int = 0) -> "Panel":
        """The returns dated from `first` to `last`, inclusive. The history keeps its start, and `leads` more dates."""
        start = 0 if first is None else int(np.searchsorted(self.days, first))
        stop = len(self.days) if last is None else int(np.searchsorted(self.days, last, side="right"))
        if start >= stop:
            detail = f"No return lies from `start` to `end`; they run from {self.date(0)} to {self.date(-1)}."
            raise invalid("no_overlap", detail, field="start")
        reached = self.in_history.start + stop
        history = self.history.during(slice(reached + leads))
        ahead = len(history.days) - reached
        return replace(
            self, days=self.days[start:stop], assets=self.assets[:, start:stop], history=history, ahead=ahead
        )
