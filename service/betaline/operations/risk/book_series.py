"""What the routes about a book share: the series that it needs, and which of them each position follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.book_sample import DEFAULT_WINDOW, Market, has_enough_returns
from betaline.engine.risk.estimation import Estimates, fit_sample
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.samples import ReturnSample
from betaline.errors import invalid
from betaline.operations.risk.books import Books
from betaline.operations.risk.inputs import Inputs
from betaline.operations.risk.one_window import conventions_of
from betaline.operations.services import Services
from betaline.schemas.risk import PortfolioRequest


@dataclass(frozen=True)
class Placement:
    """Position i follows the sample's series `rows[i]`, its own or a proxy's. Cash follows none, and has −1."""

    rows: Ints
    own_rows: Ints
    series: int
    stand_ins: Ints  # (series,): the row of each one's proxy, or −1
    proxies: dict[str, str]  # those that were needed

    @property
    def is_risky(self) -> Bools:
        return self.rows >= 0

    @property
    def matrix(self) -> "scipy.sparse.csr_array":
        """(positions, series), with a 1 where the position follows the series."""
        risky = np.flatnonzero(self.is_risky)
        return scipy.sparse.csr_array((np.ones(len(risky)), (risky, self.rows[risky])), (len(self.rows), self.series))

    def by_series(self, values: Floats) -> Floats:
        """From values (…, positions) to their sums (…, series)."""
        if np.array_equal(self.rows, np.arange(self.series)):
            return values
        return np.asarray(values @ self.matrix)

    def by_position(self, figures: Floats | Ints) -> Floats:
        """From a figure for each series to one for each position, with 0 for cash."""
        return np.where(self.is_risky, figures[self.rows], 0)


def market_of(inputs: Inputs, options: RiskOptions) -> Market:
    return Market(inputs.assets, inputs.market, inputs.rate, options, inputs.stand_ins)


def place_book(assets: Sequence[str], is_cash: Bools, sample: ReturnSample, inputs: Inputs) -> Placement:
    """A proxy stands in only while its asset has too few returns, so one list can serve every night."""
    row_of = {name: row for row, name in enumerate(sample.panel.names)}
    own_rows = np.array([-1 if cash else row_of[name] for name, cash in zip(assets, is_cash.tolist(), strict=True)])
    stand_ins = np.full(len(row_of), -1)
    followed = np.arange(len(row_of))
    used = {}
    for name, proxy in inputs.stand_ins.items():
        stand_ins[row_of[name]] = row_of[proxy]
        if not has_enough_returns(sample, row_of[name]):
            followed[row_of[name]] = row_of[proxy]
            used[name] = proxy
    return Placement(np.where(own_rows >= 0, followed[own_rows], -1), own_rows, len(row_of), stand_ins, used)


def fit(services: Services, sample: ReturnSample) -> Estimates:
    run = services.run if services.cluster is not None else None
    return fit_sample(sample, run, services.settings.dask_from_returns)


def eves_of(panel: Panel, positions: Ints) -> Ints:
    """For each of these returns, the last date whose book earns it. A book dated on a Sunday earns Monday's."""
    return panel.days[positions] - 1 if panel.frequency == "daily" else panel.days[positions - 1]


def require_book(books: Books, panel: Panel, position: int, field: str) -> None:
    """Refuse if nothing is held on the day at this `position`."""
    if books.first_day is not None and eves_of(panel, np.array([position]))[0] < books.first_day:
        detail = (
            f"Holdings apply from the day after their date, and the first is {np.datetime64(books.first_day, 'D')}, so "
            f"nothing is held on {panel.date(position)}. To hold a single day's book throughout, name its column of "
            "dates in `holdings_ignore`."
        )
        raise invalid("no_overlap", detail, field=field)


def book_conventions(
    request: PortfolioRequest, stated: dict[str, object], placement: Placement, *used: str
) -> dict[str, object]:
    """The `stated` conventions and the fields that this route `used`, with a list of any that it was sent in vain."""
    optional = ("level", "decay", "horizon", "by", "scenarios", "hedge_with")
    fields = type(request).model_fields
    unused = [name for name in optional if name not in used and getattr(request, name) != fields[name].default]
    conventions = conventions_of(request, stated) | {"window": request.window or DEFAULT_WINDOW}
    conventions |= {name: getattr(request, name) for name in used if name not in ("scenarios", "hedge_with")}
    return conventions | {"proxies": placement.proxies} | ({"fields_unused": unused} if unused else {})
