"""Where a book's window will end, and whether that is recent enough."""

import numpy as np

from betaline.engine.risk.alignment import align
from betaline.engine.risk.as_of import is_stale, known_on, latest_day
from betaline.engine.risk.calendars import day_name, day_of
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import Series
from betaline.errors import invalid
from betaline.operations.risk.inputs import Inputs


def calendar_of(inputs: Inputs, options: RiskOptions) -> Panel:
    """The dates of the returns up to the window's end. One asset of each table is enough to tell them."""
    assets, market = [series.select([0]) for series in inputs.assets], inputs.market
    end = day_of(options.end, "end", dated=market.dated)
    if options.as_of not in (None, "latest"):
        end = day_of(options.as_of, "as_of", dated=market.dated)
        assets, market = known_on(end or 0, assets, market)
    return align(assets, market, options.frequency, options.return_type or options.usual_return_type, None, end)


def refuse_stale(calendar: Panel, held: list[Series], inputs: Inputs, options: RiskOptions, weekdays: int) -> None:
    """The window must end near `as_of` or, with neither that nor `end`, near the last price of what is `held`."""
    if options.end is not None or not held:
        return
    dated = calendar.dated
    end = int(calendar.days[-1])
    last_price = latest_day(held)
    if options.as_of is None:
        wanted, what = last_price, "the holdings' last price"
    elif options.as_of == "latest":
        wanted, what = max(last_price, latest_day([inputs.market])), "`as_of`"
    else:
        wanted, what = day_of(options.as_of, "as_of", dated=dated) or 0, "`as_of`"
    lagging = "the factors or the market"
    if last_price <= end and last_price >= calendar.days[0]:
        end, lagging = last_price, "the holdings' series"
    if end >= wanted:
        return
    late = int(np.busday_count(*np.array([end + 1, wanted + 1], dtype="datetime64[D]"))) if dated else wanted - end
    is_slower = dated and calendar.frequency != "daily"
    if late > weekdays and (not is_slower or is_stale(np.array([end]), wanted, calendar)[0]):
        detail = (
            f"The returns end at {day_name(end, dated=dated)}, where {lagging} stop. That is {late} "
            f"{'weekdays' if dated else 'rows'} before {what}, {day_name(wanted, dated=dated)}. Update the data, or "
            "set `end` for the earlier figure, or raise `max_staleness`."
        )
        raise invalid("stale_data", detail, field="max_staleness" if options.as_of is None else "as_of")
